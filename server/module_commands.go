package server

import (
	"math/rand/v2"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/version"
)

const loadsCode = engine.Admin | engine.NoScript | engine.NoAsyncLoading

var moduleCommands = []command{group(
	on(engine.Command{Name: "module", Arity: -2, Summary: "Lists modules."}, nil),
	on(engine.Command{Name: "module|list", Arity: 2, Flags: engine.Admin | engine.NoScript, Tips: anyOrder,
		Summary: "Names the extensions that are compiled in."}, (*client).moduleList),
	on(engine.Command{Name: "module|load", Arity: -3, Flags: loadsCode,
		Syntax: "path [arg ...]", Summary: "Always refused: Shoal loads no C modules."}, refuseModule),
	on(engine.Command{Name: "module|loadex", Arity: -3, Flags: loadsCode,
		Syntax: "path [CONFIG name value ...] [ARGS arg ...]", Summary: "Always refused, like LOAD."}, refuseModule),
	on(engine.Command{Name: "module|unload", Arity: 3, Flags: loadsCode,
		Syntax: "name", Summary: "Always refused, like LOAD."}, refuseModule),
), on(engine.Command{Name: "lolwut", Arity: -1, Flags: engine.ReadOnly | engine.Fast | engine.NoData,
	Syntax: "[VERSION version]", Summary: "Draws some fish, and gives the version."}, (*client).lolwut)}

func (c *client) moduleList([][]byte) error {
	c.reply.Array(len(engine.Modules()))
	for _, module := range engine.Modules() {
		c.reply.Map(4)
		c.replyField("name", module.Name)
		c.replyIntField("ver", int64(module.Version))
		c.replyField("path", "")
		c.reply.BulkString("args")
		c.reply.Array(0)
	}
	return nil
}

func (r *report) modules() {
	for _, module := range engine.Modules() {
		r.textf("module", "name=%s,ver=%d,api=1,filters=0,usedby=[],using=[],options=[]", module.Name, module.Version)
	}
}

func refuseModule(*client, [][]byte) error {
	return engine.Error("ERR MODULE command not allowed. Shoal loads no C modules: extensions are written in Go and compiled in. See docs/extensions.md")
}

func (c *client) lolwut(args [][]byte) error {
	if len(args) > 2 && engine.Is(args[1], "version") {
		if _, err := engine.Int(args[2]); err != nil {
			return err
		}
	}
	var out strings.Builder
	for range 6 {
		for range 4 {
			out.WriteString(strings.Repeat(" ", 1+rand.IntN(12)) + "><>")
		}
		out.WriteString("\n")
	}
	c.reply.Verbatim(out.String() + "\nShoal " + version.Shoal + ". Redis ver. " + version.Redis + "\n")
	return nil
}
