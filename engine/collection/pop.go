package collection

import "github.com/shoal/shoal/engine"

// The keys of the commands that pop from one of several.
var (
	PopsAny      = []engine.KeySpec{engine.KeyRange(1, -2, 1, takes)}
	PopsCounted  = []engine.KeySpec{engine.CountedKeys(1, 1, takes)}
	WaitsCounted = []engine.KeySpec{engine.CountedKeys(2, 1, takes)}
)

// MultiPop is the arguments of LMPOP and ZMPOP.
type MultiPop struct {
	Keys [][]byte
	// Second is set if the second of the two ends was named.
	Second bool
	Count  int64
}

// parseMultiPop reads "numkeys key [key ...] first|second [COUNT count]".
func parseMultiPop(args [][]byte, first, second string) (MultiPop, error) {
	keys, err := engine.IntAtLeast(args[0], 1, ErrNumKeys)
	if err != nil {
		return MultiPop{}, err
	}
	if keys >= int64(len(args)-1) {
		return MultiPop{}, engine.ErrSyntax
	}
	end, rest := args[keys+1], args[keys+2:]
	pop := MultiPop{Keys: args[1 : keys+1], Second: engine.Is(end, second), Count: 1}
	if !pop.Second && !engine.Is(end, first) {
		return pop, engine.ErrSyntax
	}
	if len(rest) >= 2 && engine.Is(rest[0], "count") {
		pop.Count, err = engine.IntAtLeast(rest[1], 1, "ERR count should be greater than 0")
		rest = rest[2:]
	}
	if err == nil && len(rest) > 0 {
		err = engine.ErrSyntax
	}
	return pop, err
}

// firstOf returns the first of some keys that exists, or nil.
func firstOf(c *engine.Call, names [][]byte, t engine.Type) (*engine.Key, error) {
	for _, name := range names {
		k, err := c.Write(name, t)
		if err != nil || k.Exists() {
			return k, err
		}
		k.Close()
	}
	return nil, nil
}

// MultiPopping makes LMPOP, ZMPOP and their blocking forms. pop writes what
// follows the key's name in the reply, and logs what it did.
func MultiPopping(t engine.Type, first, second string, pop func(*engine.Call, *engine.Key, MultiPop)) func(*engine.Call) error {
	return func(c *engine.Call) (err error) {
		args, blocking := c.Args[1:], c.Command.Flags&engine.Blocking != 0
		if blocking {
			args = args[1:]
		}
		request, err := parseMultiPop(args, first, second)
		wait := engine.Wait{Keys: request.Keys, Type: t}
		if err == nil && blocking {
			wait.Timeout, err = engine.TimeoutSeconds(c.Args[1])
		}
		if err != nil {
			return err
		}
		k, err := firstOf(c, request.Keys, t)
		switch {
		case err != nil:
			return err
		case k == nil:
			return c.Block(wait)
		}
		c.Reply.Array(2)
		c.Reply.Bulk(k.Name())
		pop(c, k, request)
		return nil
	}
}

// BlockingPop makes "key [key ...] timeout". pop replies, and logs what it did.
func BlockingPop(t engine.Type, pop func(*engine.Call, *engine.Key)) func(*engine.Call) error {
	return func(c *engine.Call) error {
		names := c.Args[1 : len(c.Args)-1]
		timeout, err := engine.TimeoutSeconds(c.Args[len(c.Args)-1])
		if err != nil {
			return err
		}
		k, err := firstOf(c, names, t)
		switch {
		case err != nil:
			return err
		case k == nil:
			return c.Block(engine.Wait{Keys: names, Type: t, Timeout: timeout})
		}
		pop(c, k)
		return nil
	}
}
