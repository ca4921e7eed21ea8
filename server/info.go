package server

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/server/web"
)

var infoCommands = []command{
	on(engine.Command{Name: "info", Arity: -1, Flags: loadingOK, Categories: engine.InDangerous,
		Tips:   varies + " request_policy:all_shards response_policy:special",
		Syntax: "[section ...]", Summary: "Reports the node's state and counters."}, (*client).info),
}

// infoSection writes one part of INFO.
type infoSection struct {
	title string
	write func(*report)
}

func (s infoSection) isLong() bool { return s.title == "Commandstats" || s.title == "Latencystats" }

var infoSections = []infoSection{
	{"Server", (*report).server},
	{"Clients", (*report).clients},
	{"Memory", (*report).memory},
	{"Persistence", (*report).persistence},
	{"Stats", (*report).counts},
	{"Replication", (*report).links},
	{"CPU", (*report).cpu},
	{"Hotkeys", (*report).hotKeySearch},
	{"Modules", (*report).modules},
	{"Commandstats", (*report).commandStats},
	{"Errorstats", (*report).errorStats},
	{"Latencystats", (*report).latencyStats},
	{"Cluster", (*report).clusterMode},
	{"Keyspace", (*report).databases},
}

// infoSections adds those of the modules.
func (s *Server) infoSections() []infoSection {
	sections := slices.Clip(infoSections)
	for module, reporter := range s.keyspace.Extensions().Reporters {
		sections = append(sections, infoSection{strings.ToUpper(module[:1]) + module[1:], func(r *report) { reporter.Info(s.keyspace.VisitLanes, r.text) }})
	}
	return sections
}

const usualInfoBytes = 6 << 10

func (c *client) info(args [][]byte) error {
	asked := func(name string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool { return engine.Is(arg, name) })
	}
	all, usual := asked("all") || asked("everything"), len(args) == 1 || asked("default")
	c.showLatest()
	r := newReport(c.server)
	text := make([]byte, 0, usualInfoBytes)
	for _, section := range c.server.infoSections() {
		if all || usual && !section.isLong() || len(args) > 1 && asked(strings.ToLower(section.title)) {
			if len(text) > 0 {
				text = append(text, "\r\n"...)
			}
			r.fields = r.fields[:0]
			section.write(r)
			text = r.appendLines(append(append(append(text, "# "...), section.title...), "\r\n"...))
		}
	}
	c.reply.Verbatim(string(text))
	return nil
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// appendLines adds the fields to text, as INFO's lines.
func (r *report) appendLines(text []byte) []byte {
	for _, field := range r.fields {
		text = append(append(text, field.Name...), ':')
		text = append(append(text, lineBreaks.Replace(field.Value)...), "\r\n"...)
	}
	return text
}

// put adds a field. One with a number is a metric too, and kind shapes its name.
func (r *report) put(kind web.Kind, name, value string) {
	r.fields = append(r.fields, web.Field{Name: name, Value: value, Kind: kind})
}

func (r *report) text(name, value string) { r.put(web.Plain, name, value) }
func (r *report) total(name string, value int64) {
	r.put(web.Total, name, strconv.FormatInt(value, 10))
}
func (r *report) bytes(name string, value int64) {
	r.put(web.Bytes, name, strconv.FormatInt(value, 10))
}
func (r *report) textf(name, format string, args ...any) { r.text(name, fmt.Sprintf(format, args...)) }
func (r *report) count(name string, value int)           { r.number(name, int64(value)) }
func (r *report) number(name string, value int64)        { r.text(name, strconv.FormatInt(value, 10)) }
func (r *report) flag(name string, set bool)             { r.count(name, bit(set)) }

func (r *report) status(name string, err error) { r.text(name, []string{"ok", "err"}[bit(err != nil)]) }

// size writes a number of bytes, and beside it the same for people.
func (r *report) size(name string, bytes int64) {
	r.bytes(name, bytes)
	scaled, unit := float64(bytes), 0
	for ; scaled >= 1024; unit++ {
		scaled /= 1024
	}
	r.textf(name+"_human", "%.*f%c", min(unit, 1)*2, scaled, "BKMGTPE"[unit])
}
