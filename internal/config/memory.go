package config

import (
	"errors"
	"strings"
)

var evictionPolicy = enum("volatile-lru volatile-lfu volatile-random volatile-ttl volatile-lrm "+
	"allkeys-lru allkeys-lfu allkeys-random allkeys-lrm allkeys-adaptive noeviction", func(c *Config) *string { return &c.MaxMemoryPolicy })

// Portion is a number of bytes or, if Percent is not 0, a share of something.
type Portion struct{ Bytes, Percent int64 }

// Of returns the portion in bytes.
func (p Portion) Of(whole int64) int64 {
	return p.Bytes + whole/100*p.Percent + whole%100*p.Percent/100
}

func portion(field func(*Config) *Portion) kind {
	return scalar("size, or percentage", field, parsePortion, func(p Portion) string {
		if p.Percent != 0 {
			return formatInt(p.Percent) + "%"
		}
		return formatInt(p.Bytes)
	})
}

func parsePortion(word string) (p Portion, err error) {
	if number, isPercent := strings.CutSuffix(word, "%"); isPercent {
		p.Percent, err = parseInteger(number, 0, unbounded)
	} else {
		p.Bytes, err = parseSize(word, 0)
	}
	switch {
	case err != nil:
		return p, errors.New("argument must be a memory or percent value")
	case p.Percent > 100:
		return p, errors.New("percentage argument must be less or equal to 100")
	}
	return p, nil
}
