package search

import (
	"math"
	"strconv"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/index"
)

const maxDialect = 4

// setting is one that FT.CONFIG knows, under its older name.
type setting struct {
	name, summary string
	text          func(*engine.Call) string
	set           func(*engine.Call, string) error
}

var settings []setting

func newSetting[T any](name, oldName string, initial T, values extension.Values[T], summary string) *extension.Setting[T] {
	s := extension.NewSetting("search-"+name, initial, values, summary)
	settings = append(settings, setting{oldName, summary, s.Text, s.Set})
	return s
}

var (
	timeoutMillis = newSetting("timeout", "TIMEOUT", 500, extension.Range(0, math.MaxInt32),
		"Milliseconds after which a search stops with an error, unless it has its own TIMEOUT. 0 means never.")
	_ = newSetting("on-timeout", "ON_TIMEOUT", "fail", extension.Words("fail"),
		"What a search does at its timeout. It never returns part of an answer.")
	defaultDialect = newSetting("default-dialect", "DEFAULT_DIALECT", 1, extension.Range(1, maxDialect),
		"The dialect of a query that names none.")
	defaultScorer = newSetting("default-scorer", "DEFAULT_SCORER", "bm25std", extension.Words(index.ScorerNames[1:]...),
		"The scorer of a query that names none.")
	tanhFactor = newSetting("bm25std-tanh-factor", "BM25STD_TANH_FACTOR", 4, extension.Range(1, maxTanhFactor),
		"What BM25STD.TANH divides a score by.")
	minPrefix = newSetting("min-prefix", "MINPREFIX", 2, extension.Range(1, math.MaxInt32),
		"The bytes that a prefix, suffix or infix needs to match anything.")
	maxExpansions = newSetting("max-prefix-expansions", "MAXPREFIXEXPANSIONS", 100_000, extension.Range(1, math.MaxInt32),
		"The words that one prefix, fuzzy or wildcard term may stand for. A query with more is refused.")
	maxResults = newSetting("max-search-results", "MAXSEARCHRESULTS", 1_000_000, extension.Range(0, math.MaxInt32),
		"The largest offset and count of FT.SEARCH's LIMIT.")
	maxResultBytes = newSetting("max-result-bytes", "MAXRESULTBYTES", 512<<20, extension.Range(1024, 1<<40),
		"The memory that one query's results and groups may take on a node. A query with more is refused.")
)

const (
	maxTanhFactor              = 10_000
	errNoSetting  engine.Error = "SEARCH_OPTION_INVALID Invalid option"
)

func settingsNamed(name []byte) (found []setting) {
	if engine.Is(name, "maxexpansions") {
		name = []byte("MAXPREFIXEXPANSIONS")
	}
	for _, s := range settings {
		if string(name) == "*" || strings.EqualFold(string(name), s.name) {
			found = append(found, s)
		}
	}
	return found
}

// replySettings writes each name with what describe writes, which is count more replies.
func replySettings(c *engine.Call, count int, describe func(setting)) error {
	found := settingsNamed(c.Args[2])
	if c.Reply.RESP3 {
		c.Reply.Map(len(found))
	} else {
		c.Reply.Array(len(found))
	}
	for _, s := range found {
		if !c.Reply.RESP3 {
			c.Reply.Array(1 + count)
		}
		c.Reply.Status(s.name)
		describe(s)
	}
	return nil
}

func cmdConfigGet(c *engine.Call) error {
	return replySettings(c, 1, func(s setting) { c.Reply.BulkString(s.text(c)) })
}

func cmdConfigHelp(c *engine.Call) error {
	return replySettings(c, 4, func(s setting) {
		if c.Reply.RESP3 {
			c.Reply.Map(2)
		}
		c.Reply.Status("Description")
		c.Reply.Status(s.summary)
		c.Reply.Status("Value")
		c.Reply.BulkString(s.text(c))
	})
}

func cmdConfigSet(c *engine.Call) error {
	found := settingsNamed(c.Args[2])
	if len(found) != 1 {
		return errNoSetting
	}
	value := string(c.Args[3])
	if value == "-1" && found[0].name == "MAXSEARCHRESULTS" { // No limit.
		value = strconv.Itoa(math.MaxInt32)
	}
	if err := found[0].set(c, value); err != nil {
		return engine.Error("SEARCH_PARSE_ARGS " + err.Error())
	}
	c.Reply.OK()
	return nil
}
