package server

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/lua"
	"github.com/shoal/shoal/server/acl"
	"github.com/shoal/shoal/shard"
	"github.com/shoal/shoal/shard/script"
)

// scriptHost is a client as its script sees it.
type scriptHost client

// scriptState is what a client keeps for its script.
type scriptState struct {
	request shard.Request
	// mark is where the script's reply will start. Its commands' replies pass there first.
	mark int
	// now is what TIME has answered, since time stands still in a script.
	now int64
}

func (c *client) host(p *script.Program, args [][]byte, keyCount int) error {
	maxBytes := c.reply.MaxBytes
	c.scripting, c.reply.MaxBytes, c.script.mark = true, 0, c.reply.Mark()
	err := c.server.keyspace.Scripts().Run(p, args, keyCount, (*scriptHost)(c), &c.reply)
	c.scripting, c.reply.MaxBytes, c.script = false, maxBytes, scriptState{}
	return err
}

// Call is the one way from a script to a command.
func (h *scriptHost) Call(args [][]byte, resp3 bool) (reply []byte, took time.Duration, err error) {
	c := (*client)(h)
	r := &c.script.request
	r.Args = args
	if r.Command, err = c.server.commands.Resolve(args); r.Command == nil {
		err = engine.Error("ERR Unknown Redis command called from script")
	} else if err != nil {
		err = engine.Error("ERR Wrong number of args calling Redis command from script")
	} else {
		err = c.admitFromScript(r)
	}
	if err != nil {
		c.countRejection(r.Command, err)
		return nil, 0, err
	}
	defer c.server.dieOfPanic()
	resp3, c.reply.RESP3 = c.reply.RESP3, resp3
	const framingBytes = 32 // A string of just the limit's size has a header too.
	room := min(c.server.keyspace.Scripts().MemoryBytes.Load(), math.MaxInt64/2) + framingBytes
	if !c.reply.Within(int64(c.script.mark)+room, func() { c.runFromScript(r) }) {
		r.Err = lua.ErrMemory
	}
	c.record(*r)
	reply = c.reply.Buf[c.script.mark:]
	c.reply.Buf, c.reply.RESP3 = c.reply.Buf[:c.script.mark], resp3
	return reply, r.Took, r.Err
}

func (c *client) runFromScript(r *shard.Request) {
	switch {
	case r.Command.Run != nil:
		c.session.RunFromScript(r)
	case runsUnderLanes(r.Command):
		c.handle(r)
	default:
		c.session.Aside(func() { c.handle(r) })
	}
}

// dieOfPanic keeps a broken invariant from passing for an error in a script,
// which is what the Lua machine would make of it.
func (s *Server) dieOfPanic() {
	if cause := recover(); cause != nil {
		s.log.Fatal("panic in a script's command", zap.String("cause", fmt.Sprint(cause)), zap.Stack("stack"))
	}
}

func (c *client) admitFromScript(r *shard.Request) error {
	if !c.server.suitsScripts(r.Command) {
		return errUnderLanes
	}
	if err := c.permit(r.Command, r.Args); err != nil {
		if denied, ok := errors.AsType[*refusal](err); ok && denied.Reason == acl.Command {
			return engine.Error("ERR ACL failure in script: " + denied.details())
		}
		_, text, _ := strings.Cut(err.Error(), " ")
		return engine.Error("ERR ACL failure in script: " + text)
	}
	return c.session.AdmitFromScript(r)
}

// suitsScripts keeps out, whatever DEBUG has allowed, all that could wait for
// the script's own lanes.
func (s *Server) suitsScripts(command *engine.Command) bool {
	if command.Flags&engine.NoScript == 0 {
		return true
	}
	return s.allowsAllInScripts.Load() && (command.Name == "debug" || command.Name == "client|list")
}

func (h *scriptHost) Permits(args [][]byte) (bool, error) {
	command, err := h.server.commands.Resolve(args)
	if command == nil {
		return false, engine.Error("ERR Invalid command passed to redis.acl_check_cmd()")
	} else if err != nil {
		return false, engine.Error("ERR Wrong number of args for redis.acl_check_cmd()")
	}
	return check(h.user, command, args) == nil, nil
}

func (h *scriptHost) Watch() error {
	s := h.server
	becameBusy, err := h.session.WatchScript(s.config.Load().BusyReplyThreshold)
	if becameBusy {
		s.log.Warn("a script is past busy-reply-threshold, so other clients get BUSY", zap.String("script", s.keyspace.Busy(false).Name))
	}
	return err
}

func (s *Server) logFromScript(level int, message string) {
	s.log.Log([]zapcore.Level{zap.DebugLevel, zap.DebugLevel, zap.InfoLevel, zap.WarnLevel}[level], "a script says", zap.String("message", message))
}

func (r *report) scripts() {
	cache := r.keyspace.Scripts().CacheStats()
	libraries, functions, libraryBytes := r.keyspace.Scripts().LibraryStats()
	r.size("used_memory_lua", cache.Bytes)
	r.number("used_memory_vm_eval", cache.Bytes)
	r.number("used_memory_scripts_eval", cache.Bytes)
	r.count("number_of_cached_scripts", cache.Scripts)
	r.count("number_of_functions", functions)
	r.count("number_of_libraries", libraries)
	r.number("used_memory_vm_functions", libraryBytes)
	r.size("used_memory_vm_total", cache.Bytes+libraryBytes)
	r.number("used_memory_functions", libraryBytes)
	r.size("used_memory_scripts", cache.Bytes+libraryBytes)
}
