package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/internal/num"

	"github.com/shoal/shoal/internal/notify"
)

// This file holds the kinds that have a grammar of their own. Each replaces a
// slice and never edits one, since copies of a Config share them.

const (
	maxBindAddresses = 16
	maxHostBytes     = 255
)

var errArgumentCount = errors.New("wrong number of arguments")

var eventFlags = scalar("letters", func(c *Config) *notify.Flags { return &c.NotifyKeyspaceEvents }, notify.Parse, notify.Flags.String)

var directory = kind{
	values: "path",
	get:    func(c *Config) string { return c.Dir },
	set: func(c *Config, words []string) error {
		if words[0] == "" {
			return errors.New("dir can't be empty")
		}
		// Abs fails only if the working directory is gone; using the folder will then say so.
		c.Dir = c.Path(words[0])
		if absolute, err := filepath.Abs(c.Dir); err == nil {
			c.Dir = absolute
		}
		return nil
	},
}

func checkFileName(name string) error {
	if name == "" || strings.ContainsAny(name, `/\`) {
		return errors.New("dbfilename can't be a path, just a filename")
	}
	return nil
}

func checkHost(host string) error {
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return nil
	}
	if len(host) > maxHostBytes {
		return refusal("Hostnames must be less than 256 characters")
	}
	// Container names, which resolve as hosts, may hold underscores.
	if strings.Trim(strings.ToLower(host), "abcdefghijklmnopqrstuvwxyz0123456789-._") != "" {
		return refusal("Hostnames may only contain alphanumeric characters, hyphens or dots")
	}
	return nil
}

var bindList = kind{
	values:    "addresses",
	takesList: true,
	get:       func(c *Config) string { return strings.Join(c.Bind, " ") },
	set: func(c *Config, words []string) error {
		if len(words) > maxBindAddresses {
			return refusal("Too many bind addresses specified.")
		}
		c.Bind = strings.Fields(strings.Join(words, " "))
		return nil
	},
}

var savePoints = kind{
	values:    "seconds changes ...",
	takesList: true,
	get: func(c *Config) string {
		var words []string
		for _, point := range c.Save {
			words = append(words, formatInt(int64(point.After/time.Second)), formatInt(point.Changes))
		}
		return strings.Join(words, " ")
	},
	set: func(c *Config, words []string) error {
		const invalid = refusal("Invalid save parameters")
		if len(words)%2 != 0 {
			return invalid
		}
		var points []SavePoint
		for pair := range slices.Chunk(words, 2) {
			seconds, secondsErr := parseInteger(pair[0], 1, maxInt32)
			changes, changesErr := parseInteger(pair[1], 0, unbounded)
			if secondsErr != nil || changesErr != nil {
				return invalid
			}
			points = append(points, SavePoint{time.Duration(seconds) * time.Second, changes})
		}
		c.Save = points
		return nil
	},
}

var percentiles = kind{
	values:    "numbers from 0 to 100",
	takesList: true,
	get: func(c *Config) string {
		var words []string
		for _, percent := range c.LatencyPercentiles {
			words = append(words, strconv.FormatFloat(percent, 'f', -1, 64))
		}
		return strings.Join(words, " ")
	},
	set: func(c *Config, words []string) error {
		var list []float64
		for _, word := range words {
			percent, ok := num.ParseFloat([]byte(word))
			if !ok {
				return refusal("Invalid latency-tracking-info-percentiles parameters")
			}
			if percent < 0 || percent > 100 {
				return refusal("latency-tracking-info-percentiles parameters should sit between [0.0,100.0]")
			}
			list = append(list, percent)
		}
		c.LatencyPercentiles = list
		return nil
	},
}

var outputLimits = kind{
	values:    "class hard soft seconds ...",
	takesList: true,
	get: func(c *Config) string {
		format := func(l OutputLimit) string {
			return fmt.Sprintf("%d %d %d", l.HardBytes, l.SoftBytes, l.SoftFor/time.Second)
		}
		limits := c.OutputLimits
		return fmt.Sprintf("normal %s slave %s pubsub %s", format(limits.Normal), format(limits.Replica), format(limits.PubSub))
	},
	set: func(c *Config, words []string) error {
		if len(words) == 0 || len(words)%4 != 0 {
			return refusal("Wrong number of arguments in buffer limit configuration.")
		}
		limits := &c.OutputLimits
		classes := map[string]*OutputLimit{
			"normal": &limits.Normal, "replica": &limits.Replica, "slave": &limits.Replica, "pubsub": &limits.PubSub,
		}
		for group := range slices.Chunk(words, 4) {
			limit := classes[strings.ToLower(group[0])]
			if limit == nil {
				return refusal("Invalid client class specified in buffer limit configuration.")
			}
			hard, hardErr := parseSize(group[1], 0)
			soft, softErr := parseSize(group[2], 0)
			seconds, secondsErr := parseInteger(group[3], 0, maxInt32)
			if errors.Join(hardErr, softErr, secondsErr) != nil {
				return refusal("Error in hard, soft or soft_seconds setting in buffer limit configuration.")
			}
			*limit = OutputLimit{hard, soft, time.Duration(seconds) * time.Second}
		}
		return nil
	},
}

var primaryAddress = kind{
	values:    "host port",
	takesList: true,
	get: func(c *Config) string {
		if c.ReplicaOf == (Endpoint{}) {
			return ""
		}
		return c.ReplicaOf.Host + " " + strconv.Itoa(c.ReplicaOf.Port)
	},
	set: func(c *Config, words []string) error {
		if len(words) == 0 || strings.EqualFold(strings.Join(words, " "), "no one") {
			c.ReplicaOf = Endpoint{}
			return nil
		}
		if len(words) != 2 || words[0] == "" {
			return errArgumentCount
		}
		port, err := parseInteger(words[1], 1, maxPort)
		if err != nil {
			return refusal("Invalid master port")
		}
		c.ReplicaOf = Endpoint{words[0], int(port)}
		return checkHost(words[0])
	},
}

var seedList = kind{
	values:    "host:port[@busport], ...",
	takesList: true,
	get: func(c *Config) string {
		var items []string
		for _, seed := range c.ClusterSeeds {
			item := seed.Addr()
			if seed.BusPort != seed.Port+BusPortOffset {
				item += "@" + strconv.Itoa(seed.BusPort)
			}
			items = append(items, item)
		}
		return strings.Join(items, ",")
	},
	set: func(c *Config, words []string) error {
		var seeds []Seed
		seen := map[string]bool{}
		for item := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(words, " "), ",", " ")) {
			seed, err := parseSeed(item)
			if err != nil {
				return fmt.Errorf("seed %q: %w", item, err)
			}
			if seen[seed.Addr()] {
				return fmt.Errorf("seed %q is listed twice", item)
			}
			seen[seed.Addr()] = true
			seeds = append(seeds, seed)
		}
		c.ClusterSeeds = seeds
		return nil
	},
}

func parseSeed(item string) (Seed, error) {
	address, busText, hasBus := strings.Cut(item, "@")
	host, portText, err := net.SplitHostPort(address)
	if err != nil || host == "" {
		return Seed{}, errors.New("write it as host:port or host:port@busport")
	}
	port, err := parseInteger(portText, 1, maxPort)
	if err != nil {
		return Seed{}, fmt.Errorf("port: %w", err)
	}
	if !hasBus {
		busText = formatInt(port + BusPortOffset)
	}
	busPort, err := parseInteger(busText, 1, maxPort)
	if err != nil {
		return Seed{}, fmt.Errorf("bus port %s: %w", busText, err)
	}
	return Seed{Endpoint{host, int(port)}, int(busPort)}, checkHost(host)
}
