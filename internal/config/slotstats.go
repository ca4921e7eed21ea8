package config

import (
	"errors"
	"slices"
	"strings"
)

// SlotStats is the figures that CLUSTER SLOT-STATS adds to each slot's key count.
type SlotStats uint8

// The figures.
const (
	SlotCPU SlotStats = 1 << iota
	SlotNet
	SlotMemory

	allSlotStats = SlotCPU | SlotNet | SlotMemory
)

var slotStatsWords = []string{"cpu", "net", "mem"}

var slotStats = kind{
	values: "yes, no, or any of cpu, net and mem", takesList: true,
	set: func(c *Config, words []string) error {
		var chosen SlotStats
		known := len(words) > 0
		for _, word := range words {
			word = strings.ToLower(word)
			switch i := slices.Index(slotStatsWords, word); {
			case i >= 0:
				chosen |= 1 << i
			case word == "yes":
				chosen = allSlotStats
			case word != "no":
				known = false
			}
		}
		if !known {
			return errors.New("argument(s) must be one of the following: no, yes, cpu, net, mem")
		}
		c.ClusterSlotStats = chosen
		return nil
	},
	get: func(c *Config) string {
		var words []string
		for i, word := range slotStatsWords {
			if c.ClusterSlotStats>>i&1 != 0 {
				words = append(words, word)
			}
		}
		if len(words) == 0 || c.ClusterSlotStats == allSlotStats {
			return formatBool(len(words) > 0)
		}
		return strings.Join(words, " ")
	},
}
