package server

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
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

func (c *client) info(args [][]byte) error {
	asked := func(name string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool { return engine.Is(arg, name) })
	}
	all, usual := asked("all") || asked("everything"), len(args) == 1 || asked("default")
	c.showLatest()
	r := newReport(c.server)
	for _, section := range c.server.infoSections() {
		long := section.title == "Commandstats" || section.title == "Latencystats"
		if !all && (!usual || long) && !asked(strings.ToLower(section.title)) {
			continue
		}
		if r.out.Len() > 0 {
			r.out.WriteString("\r\n")
		}
		fmt.Fprintf(&r.out, "# %s\r\n", section.title)
		section.write(r)
	}
	c.reply.Verbatim(r.out.String())
	return nil
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

func (r *report) text(name, value string) {
	fmt.Fprintf(&r.out, "%s:%s\r\n", name, lineBreaks.Replace(value))
}

func (r *report) textf(name, format string, args ...any) { r.text(name, fmt.Sprintf(format, args...)) }
func (r *report) count(name string, value int)           { r.number(name, int64(value)) }
func (r *report) number(name string, value int64)        { r.textf(name, "%d", value) }
func (r *report) flag(name string, set bool)             { r.count(name, bit(set)) }

func (r *report) status(name string, err error) { r.text(name, []string{"ok", "err"}[bit(err != nil)]) }

// size writes a number of bytes, and beside it the same for people.
func (r *report) size(name string, bytes int64) {
	r.number(name, bytes)
	scaled, unit := float64(bytes), 0
	for ; scaled >= 1024; unit++ {
		scaled /= 1024
	}
	r.textf(name+"_human", "%.*f%c", min(unit, 1)*2, scaled, "BKMGTPE"[unit])
}
