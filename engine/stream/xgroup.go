package stream

import "github.com/shoal/shoal/engine"

func secondKey(flags engine.KeyFlags) []engine.KeySpec {
	return []engine.KeySpec{engine.KeyAt(2, flags)}
}

var groupCommands = []engine.Command{engine.WithHelp(engine.Command{
	Name: "xgroup", Arity: -2, Categories: engine.InStream, Summary: "Manages a stream's consumer groups.",
	Subcommands: []engine.Command{
		{
			Name: "xgroup|create", Arity: -5, Flags: engine.Write | engine.DenyOOM, Keys: secondKey(engine.RW | engine.Insert),
			Syntax: "key group id|$ [MKSTREAM] [ENTRIESREAD count]", Summary: "Makes a group that reads on from an id.", Run: cmdCreate,
		},
		{
			Name: "xgroup|setid", Arity: -5, Flags: engine.Write, Keys: secondKey(engine.RW | engine.Update),
			Syntax: "key group id|$ [ENTRIESREAD count]", Summary: "Moves a group to another id.", Run: cmdSetID,
		},
		{
			Name: "xgroup|destroy", Arity: 4, Flags: engine.Write, Keys: secondKey(engine.RW | engine.Delete),
			Syntax: "key group", Summary: "Removes a group.", Run: cmdDestroy,
		},
		{
			Name: "xgroup|createconsumer", Arity: 5, Flags: engine.Write | engine.DenyOOM, Keys: secondKey(engine.RW | engine.Insert),
			Syntax: "key group consumer", Summary: "Adds a consumer to a group.", Run: cmdCreateConsumer,
		},
		{
			Name: "xgroup|delconsumer", Arity: 5, Flags: engine.Write, Keys: secondKey(engine.RW | engine.Delete),
			Syntax: "key group consumer", Summary: "Removes a consumer and its pending entries.", Run: cmdDelConsumer,
		},
	},
})}

const newConsumerEvent = "xgroup-createconsumer"

const errNoStream engine.Error = "ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically."

func errNoGroupIn(key, name []byte) error {
	return engine.Errorf("NOGROUP No such consumer group '%s' for key name '%s'", quoted(name), quoted(key))
}

// logGroupChange logs a subcommand under its parent's name, and reports it.
func logGroupChange(c *engine.Call, k *engine.Key, event string) {
	k.Changed()
	k.Notify(engine.StreamEvent, event)
	c.Effect("XGROUP", c.Args[1:]...)
}

// managedGroup looks up the group that a subcommand names.
func managedGroup(c *engine.Call) (k *engine.Key, s stream, g *group, err error) {
	if k, s, err = forWriting(c, c.Args[2]); err == nil && !s.exists() {
		err = errNoStream
	} else if g = s.group(c.Args[3]); err == nil && g == nil {
		err = errNoGroupIn(c.Args[2], c.Args[3])
	}
	return k, s, g, err
}

func parseGroupOptions(c *engine.Call, creating bool) (read int64, makeStream bool, err error) {
	read = unknown
	for args := c.Args[5:]; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case creating && engine.Is(args[0], "mkstream"):
			makeStream = true
		case len(args) > 1 && engine.Is(args[0], "entriesread"):
			args = args[1:]
			if read, err = engine.Int(args[0]); read < unknown {
				err = engine.Error("ERR value for ENTRIESREAD must be positive or -1")
			}
		default:
			err = errSubcommand(c, "XGROUP")
		}
	}
	return read, makeStream, err
}

func cmdCreate(c *engine.Call) error {
	read, makeStream, err := parseGroupOptions(c, true)
	if err != nil {
		return err
	}
	k, s, err := forWriting(c, c.Args[2])
	last := minID
	switch {
	case err != nil:
	case !s.exists() && !makeStream:
		err = errNoStream
	case len(c.Args) > 8:
		err = errSubcommand(c, "XGROUP")
	case string(c.Args[4]) != "$":
		last, err = parseID(c.Args[4], 0)
	case s.exists():
		last = s.last
	}
	if err != nil {
		return err
	}
	if !s.exists() {
		s = createConfigured(c, k)
	}
	g, made := s.groups.obtain(s.a, c.Args[3])
	if !made {
		return engine.Error("BUSYGROUP Consumer Group name already exists")
	}
	g.body.last, g.body.read = last, min(read, s.added)
	logGroupChange(c, k, "xgroup-create")
	c.Reply.OK()
	return nil
}

func cmdSetID(c *engine.Call) error {
	read, _, err := parseGroupOptions(c, false)
	if err != nil {
		return err
	}
	k, s, g, err := managedGroup(c)
	if err != nil {
		return err
	} else if len(c.Args) > 7 {
		return errSubcommand(c, "XGROUP")
	}
	last := s.last
	if string(c.Args[4]) != "$" {
		if last, err = parseBound(c.Args[4], 0); err != nil {
			return err
		}
	}
	g.last, g.read = last, min(read, s.added)
	logGroupChange(c, k, "xgroup-setid")
	c.Reply.OK()
	return nil
}

func cmdDestroy(c *engine.Call) error {
	k, s, err := forWriting(c, c.Args[2])
	if err != nil {
		return err
	} else if !s.exists() {
		return errNoStream
	}
	g := s.groups.get(s.a, c.Args[3])
	if g != nil {
		g.body.blocks(s.a, s.a.Free)
		s.groups.drop(s.a, g)
		logGroupChange(c, k, "xgroup-destroy")
	}
	c.Reply.Flag(g != nil)
	return nil
}

func cmdCreateConsumer(c *engine.Call) error {
	k, s, g, err := managedGroup(c)
	if err != nil {
		return err
	}
	isNew := g.consumers.get(s.a, c.Args[4]) == nil
	if isNew {
		g.meet(s.a, c.Args[4], c.Now())
		logGroupChange(c, k, newConsumerEvent)
	}
	c.Reply.Flag(isNew)
	return nil
}

func cmdDelConsumer(c *engine.Call) error {
	k, s, g, err := managedGroup(c)
	if err != nil {
		return err
	}
	count := 0
	if who := g.consumers.get(s.a, c.Args[4]); who != nil {
		for owned := &who.body.owned; owned.len() > 0; count++ {
			g.acknowledge(s.a, owned.first(s.a))
		}
		g.consumers.drop(s.a, who)
		logGroupChange(c, k, "xgroup-delconsumer")
	}
	c.Reply.Int(count)
	return nil
}
