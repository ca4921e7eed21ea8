package server

import (
	"fmt"
	"slices"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/internal/words"
	"github.com/shoal/shoal/shard"
)

var monitorCommand = on(engine.Command{Name: "monitor", Arity: 1, Flags: anyTime | engine.Admin,
	Summary: "Streams every command that the node runs to this connection."}, (*client).monitor)

func (c *client) monitor([][]byte) error {
	if c.transaction != nil {
		return engine.Error("ERR MONITOR isn't allowed for DENY BLOCKING client")
	}
	if !c.monitoring {
		c.setMonitoring(true)
		c.reply.OK()
	}
	return nil
}

func (c *client) setMonitoring(on bool) {
	if on == c.monitoring {
		return
	}
	s := c.server
	s.clientsMu.Lock()
	defer s.clientsMu.Unlock()
	var monitors []*client
	if old := s.monitors.Load(); old != nil {
		monitors = slices.DeleteFunc(slices.Clone(*old), func(other *client) bool { return other == c })
	}
	if c.monitoring = on; on {
		monitors = append(monitors, c)
	}
	if len(monitors) == 0 {
		s.monitors.Store(nil)
	} else {
		s.monitors.Store(&monitors)
	}
}

// monitorLine is a whole reply, the same in either protocol.
type monitorLine []byte

func (l monitorLine) Bytes() int           { return len(l) }
func (l monitorLine) Write(w *resp.Writer) { w.Buf = append(w.Buf, l...) }

func (c *client) showMonitors(r *shard.Request) {
	monitors := c.server.monitors.Load()
	if monitors == nil || r.Command.Flags&engine.Admin != 0 {
		return
	}
	now, source := time.Now().UnixMicro(), c.address
	if c.scripting {
		source = "lua"
	}
	line := fmt.Appendf(nil, "+%d.%06d [%d %s]", now/1e6, now%1e6, r.DB, source)
	for _, arg := range redacted(r.Command, r.Args) {
		line = words.AppendQuoted(append(line, ' '), arg)
	}
	line = append(line, "\r\n"...)
	for _, monitor := range *monitors {
		if monitor.deliver(monitorLine(line)) {
			monitor.alert()
		}
	}
}

// redacted returns a request without its secrets.
func redacted(command *engine.Command, args [][]byte) [][]byte {
	var isSecret func(i int) bool
	after := func(i, back int, word string) bool { return i > back && engine.Is(args[i-back], word) }
	switch command.Name {
	case "auth":
		isSecret = func(i int) bool { return i > 0 }
	case "acl|setuser", "acl|getuser", "acl|deluser", "acl|dryrun":
		isSecret = func(i int) bool { return i > 1 }
	case "hello":
		isSecret = func(i int) bool { return after(i, 1, "auth") || after(i, 2, "auth") }
	case "migrate":
		isSecret = func(i int) bool {
			return i > 6 && (after(i, 1, "auth") || after(i, 1, "auth2") || after(i, 2, "auth2"))
		}
	case "config|set", "config|cluster-set":
		isSecret = func(i int) bool { return i > 2 && config.IsSecret(string(args[i-1])) }
	default:
		return args
	}
	shown := slices.Clone(args)
	for i := range shown {
		if isSecret(i) {
			shown[i] = []byte("(redacted)")
		}
	}
	return shown
}
