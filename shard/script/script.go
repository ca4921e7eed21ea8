// Package script is Redis's scripting on top of Lua: the redis table, the cache
// of scripts, and the libraries of functions.
//
// Whatever runs Lua, which is Run and every change to the libraries, needs all
// of the keyspace's lanes. The rest may be called at any time.
//
// It imports engine for its errors, and reaches the data only through a Host.
package script

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/lua"
	"github.com/shoal/shoal/internal/lua/stdlib"
	"github.com/shoal/shoal/internal/resp"
)

// Host is the node, as one run of a script sees it.
type Host interface {
	// Call runs a command. It returns the reply, valid until the next call, or
	// the error, which it has counted.
	Call(args [][]byte, resp3 bool) (reply []byte, took time.Duration, err error)
	// Permits reports whether the caller's ACLs allow a command.
	Permits(args [][]byte) (bool, error)
	// Watch is called often while the script runs long. Its error ends the script.
	Watch() error
}

// Program is a script or a function, ready to run.
type Program struct {
	// Name is a script's SHA-1 in hexadecimal, or a function's name.
	Name  string
	Flags Flags
	// Library is nil for a script.
	Library *Library
	// Description may be nil.
	Description *string

	body *lua.Function
	// loggedTerm is under all lanes.
	loggedTerm uint64
}

// Counted is an error reply that a script passed on from a command, and so has
// been counted once.
type Counted string

func (e Counted) Error() string { return string(e) }

// DefaultMemoryBytes is the usual bound on a run.
const DefaultMemoryBytes = 512 << 20

// Engine is one node's. It is ready once it has MemoryBytes.
type Engine struct {
	// Log takes the messages of redis.log, whose levels go from 0 to 3.
	Log func(level int, message string)
	// MemoryBytes bounds each run.
	MemoryBytes atomic.Int64

	started sync.Once
	vm      *machine

	cache     cache
	libraries libraries
	// These are under all lanes.
	term     uint64
	governed bool
	// PassedOver, if set, hears of a library in a file that a governed engine lacks.
	PassedOver func(name string)
}

// machine is made on first use, since most nodes run no scripts.
func (e *Engine) machine() *machine {
	e.started.Do(func() { e.vm = newMachine(e) })
	return e.vm
}

// machine is the Lua state, and the run that it is in.
type machine struct {
	engine *Engine
	state  *lua.State
	stdlib *stdlib.Libraries
	entry  func(lua.Call)
	watch  func() error

	// A script's KEYS and ARGV are these two, emptied after each run. Nothing
	// that it could keep them in outlives it.
	keys, argv recycled
	scriptEnv  lua.Environment
	// libraryEnv's globals are a copy of one of the two that follow.
	libraryEnv                   lua.Environment
	loadGlobals, functionGlobals *lua.Table

	run
	// ballast is never touched. Scripts make garbage, and a node's heap is so
	// small that without it Go would collect many times as often.
	ballast []byte
	// loading is the library that is registering its functions, if any.
	loading *Library

	command  [][]byte
	argBytes []byte
}

type run struct {
	host    Host
	program *Program
	args    [][]byte
	// keyCount of the args are keys.
	keyCount int
	out      *resp.Writer
	resp3    bool
	// hasOK is set once the script has been given the spare status reply.
	hasOK bool
	// failure is the error reply that the script returned, if it did.
	failure error
}

// Run runs a program on keys and then other arguments. It writes the reply, or
// returns the error having written part of one.
func (e *Engine) Run(p *Program, args [][]byte, keyCount int, host Host, out *resp.Writer) error {
	m := e.machine()
	m.run = run{host: host, program: p, args: args, keyCount: keyCount, out: out}
	ended := m.state.Run(lua.Guard{Watch: m.watch, MemoryBytes: e.MemoryBytes.Load()}, m.entry)
	err := m.failure
	if ended != nil {
		err = describe(ended, p.Name)
	}
	m.tidy()
	return err
}

func (m *machine) tidy() {
	const keepBytes, keepArgs = 1 << 20, 1 << 14
	m.run = run{}
	m.keys.empty()
	m.argv.empty()
	if m.stdlib.Reset(); cap(m.argBytes) > keepBytes || cap(m.command) > keepArgs {
		m.argBytes, m.command = nil, nil
	}
}

func (m *machine) enter(c lua.Call) {
	keys, argv := &m.keys.Table, &m.argv.Table
	if m.program.Library != nil {
		keys, argv = lua.NewTable(m.keyCount, 0), lua.NewTable(len(m.args)-m.keyCount, 0)
	}
	for i, arg := range m.args {
		if text := lua.String(c.Copy(arg)); i < m.keyCount {
			keys.RawSetInt(i+1, text)
		} else {
			argv.RawSetInt(i+1-m.keyCount, text)
		}
	}
	if m.program.Library != nil {
		m.reply(c, c.Invoke(m.program.body, keys, argv))
	} else {
		m.reply(c, c.Invoke(m.program.body))
	}
}

// recycled is a list that keeps its place in memory, and its first array.
type recycled struct {
	lua.Table
	blank lua.Table
}

func newRecycled() recycled {
	const positions = 32
	blank := *lua.NewTable(positions, 0)
	return recycled{blank, blank}
}

func (r *recycled) empty() {
	// The array must let go of its strings, which may be huge.
	if r.Len() > 16 {
		*r = newRecycled()
		return
	}
	for i := r.Len(); i > 0; i-- {
		r.RawSetInt(i, lua.Nil)
	}
	r.Table = r.blank
}

// countedField marks an error's table as one that came from a command.
const countedField = "ignore_error_stats_update"

// describe makes the reply to a script that raised an error.
func describe(ended *lua.Error, name string) error {
	message, counted := errorText(ended.Value)
	if ended.Source != "" {
		message = fmt.Sprintf("%s script: %s, on %s:%d.", message, name, ended.Source, ended.Line)
	}
	return errorReply(message, counted)
}

func errorText(value lua.Value) (message string, counted bool) {
	t, isTable := value.(*lua.Table)
	if !isTable {
		return "ERR " + stdlib.Describe(lua.Call{}, value).String(), false
	}
	message, ok := lua.ToText(t.RawGetString("err"))
	if !ok {
		message = "ERR unknown error"
	}
	return message, t.RawGetString(countedField) == lua.Bool(true)
}

func errorReply(message string, counted bool) error {
	message, _, _ = strings.Cut(message, "\x00")
	if message = strings.TrimRight(message, "\r\n"); counted {
		return Counted(message)
	}
	return engine.Error(message)
}
