package server

import (
	"slices"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/server/observe"
)

const (
	searchesKeys = engine.Admin | engine.NoScript | engine.NoData
	oneNode      = "request_policy:special"
)

var hotKeyCommands = []command{group(
	on(engine.Command{Name: "hotkeys", Arity: -2, Summary: "Finds the keys that cost the most time and traffic."}, nil),
	on(engine.Command{Name: "hotkeys|start", Arity: -2, Flags: searchesKeys, Tips: oneNode,
		Syntax:  "METRICS count [CPU] [NET] [COUNT keys] [DURATION seconds] [SAMPLE ratio] [SLOTS count slot [slot ...]]",
		Summary: "Starts a search."}, (*client).hotkeysStart),
	on(engine.Command{Name: "hotkeys|stop", Arity: 2, Flags: searchesKeys, Tips: oneNode,
		Summary: "Ends the search, and keeps its findings."}, (*client).hotkeysStop),
	on(engine.Command{Name: "hotkeys|get", Arity: 2, Flags: searchesKeys, Tips: varies + " " + oneNode + " response_policy:special",
		Summary: "Gives the findings so far."}, (*client).hotkeysGet),
	on(engine.Command{Name: "hotkeys|reset", Arity: 2, Flags: searchesKeys, Tips: oneNode,
		Summary: "Forgets the findings of a search that has ended."}, (*client).hotkeysReset),
)}

const errSearching engine.Error = "ERR hotkey tracking session already in progress"

// readMetrics returns the arguments that follow them.
func (o *hotKeyOptions) readMetrics(args [][]byte) ([][]byte, error) {
	if len(args) < 2 || !engine.Is(args[0], "metrics") {
		return nil, engine.Error("ERR METRICS parameter is required")
	}
	count, err := intWithin(args[1], 1, 2, "ERR METRICS count must be > 0 and <= 2")
	if args = args[2:]; err != nil {
		return nil, err
	}
	if len(args) < int(count) {
		return nil, engine.Error("ERR METRICS count does not match number of metric types provided")
	}
	for _, metric := range args[:count] {
		isCPU, isNet := engine.Is(metric, "cpu"), engine.Is(metric, "net")
		if isCPU && o.cpu || isNet && o.net {
			return nil, engine.Errorf("ERR METRICS %s defined more than once!", []string{"NET", "CPU"}[bit(isCPU)])
		}
		o.cpu, o.net = o.cpu || isCPU, o.net || isNet
	}
	if !o.cpu && !o.net {
		return nil, engine.Error("ERR METRICS no valid metrics passed. Supported: CPU|NET")
	}
	return args[count:], nil
}

// readSlots takes the arguments after SLOTS, and returns how many are slots.
func (c *client) readSlots(o *hotKeyOptions, args [][]byte) (int, error) {
	node := c.server.cluster.Load()
	if node == nil {
		return 0, engine.Error("ERR SLOTS parameter cannot be used in non-cluster mode")
	}
	if o.slots != nil {
		return 0, engine.Error("ERR SLOTS parameter already specified")
	}
	count, err := intWithin(args[0], 1, hashslot.Count, "ERR SLOTS count must be between 1 and 16384")
	if err != nil {
		return 0, err
	}
	if len(args) <= int(count) {
		return 0, engine.Error("ERR not enough slot numbers provided")
	}
	o.slots = new(hashslot.Set)
	for _, arg := range args[1 : 1+count] {
		switch slot, err := intWithin(arg, 0, hashslot.Count-1, "ERR Invalid or out of range slot"); {
		case err != nil:
			return 0, err
		case !node.HasSlot(int(slot)):
			return 0, engine.Errorf("ERR slot %d not handled by this node", slot)
		case o.slots.Has(int(slot)):
			return 0, engine.Error("ERR duplicate slot number")
		default:
			o.slots.Add(int(slot))
		}
	}
	return int(count), nil
}

func (c *client) hotkeysStart(args [][]byte) error {
	s, o := c.server, hotKeyOptions{count: 10, ratio: 1}
	if s.hotKeys.Load() != nil {
		return errSearching
	}
	args, err := o.readMetrics(args[2:])
	for err == nil && len(args) > 0 {
		var seconds int64
		var slots int
		switch {
		case len(args) < 2:
			return engine.ErrSyntax
		case engine.Is(args[0], "count"):
			o.count, err = intWithin(args[1], 1, 64, "ERR COUNT must be between 1 and 64")
		case engine.Is(args[0], "duration"):
			seconds, err = intWithin(args[1], 1, 1e6, "ERR DURATION must be between 1 and 1000000")
			o.duration = time.Duration(seconds) * time.Second
		case engine.Is(args[0], "sample"):
			o.ratio, err = intWithin(args[1], 1, 1<<31-1, "ERR SAMPLE ratio must be positive")
		case engine.Is(args[0], "slots"):
			slots, err = c.readSlots(&o, args[1:])
		default:
			return engine.ErrSyntax
		}
		args = args[2+slots:]
	}
	if err != nil {
		return err
	}
	h := &hotKeys{hotKeyOptions: o, began: thisMoment()}
	if !s.hotKeys.CompareAndSwap(nil, h) {
		return errSearching
	}
	s.lastHotKeys.Store(h)
	return c.okUnless(nil)
}

func (c *client) hotkeysStop([][]byte) error {
	if c.server.stopHotKeys(c.server.hotKeys.Load()) {
		c.reply.OK()
	} else {
		c.reply.Null()
	}
	return nil
}

func (c *client) hotkeysReset([][]byte) error {
	last := c.server.lastHotKeys.Load()
	if c.server.hotKeys.Load() != nil {
		return engine.Error("ERR hotkey tracking session in progress, stop tracking first")
	}
	c.server.lastHotKeys.CompareAndSwap(last, nil)
	return c.okUnless(nil)
}

func (c *client) hotkeysGet([][]byte) error {
	h := c.server.lastHotKeys.Load()
	if h == nil {
		c.reply.Null()
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	end := h.ended
	if end.IsZero() {
		end = thisMoment()
	}
	c.reply.Array(1)
	mark, fields := c.reply.Mark(), 0
	field := func(shown bool, name string, value int64) {
		if shown {
			fields++
			c.replyIntField(name, value)
		}
	}
	top := func(shown bool, name string, keys *observe.Heavy, unit int64) {
		if shown {
			fields++
			c.reply.BulkString(name)
			c.replyWeights(keys.Top(int(h.count)), unit)
		}
	}
	some := h.slots != nil
	field(true, "tracking-active", int64(bit(h.ended.IsZero())))
	field(true, "sample-ratio", h.ratio)
	c.reply.BulkString("selected-slots")
	c.replySlotRuns(h.slots)
	field(some && h.ratio > 1, "sampled-commands-selected-slots-us", h.sampled.took.Microseconds())
	field(some, "all-commands-selected-slots-us", h.selected.took.Microseconds())
	field(true, "all-commands-all-slots-us", h.all.took.Microseconds())
	field(some && h.ratio > 1, "net-bytes-sampled-commands-selected-slots", h.sampled.bytes)
	field(some, "net-bytes-all-commands-selected-slots", h.selected.bytes)
	field(true, "net-bytes-all-commands-all-slots", h.all.bytes)
	field(true, "collection-start-time-unix-ms", h.began.UnixMilli())
	field(true, "collection-duration-ms", end.Sub(h.began.Time).Milliseconds())
	field(h.cpu, "total-cpu-time-user-ms", (end.user - h.began.user).Milliseconds())
	field(h.cpu, "total-cpu-time-sys-ms", (end.system - h.began.system).Milliseconds())
	field(h.net, "total-net-bytes", h.sampled.bytes)
	top(h.cpu, "by-cpu-time-us", &h.byTime, int64(time.Microsecond))
	top(h.net, "by-net-bytes", &h.byBytes, 1)
	c.reply.Before(mark, func() { c.reply.Map(fields + 1) })
	return nil
}

func (c *client) replyWeights(keys []observe.Weighed, unit int64) {
	c.reply.Array(2 * len(keys))
	for _, key := range keys {
		c.replyIntField(key.Name, (key.Weight+unit-1)/unit)
	}
}

// replySlotRuns lists the chosen slots or, for nil, the node's.
func (c *client) replySlotRuns(chosen *hashslot.Set) {
	has := func(int) bool { return true }
	if node := c.server.cluster.Load(); chosen != nil {
		has = chosen.Has
	} else if node != nil {
		has = node.HasSlot
	}
	var runs [][]int64
	for slot := range int64(hashslot.Count) {
		if last := len(runs) - 1; has(int(slot)) && last >= 0 && runs[last][1] == slot-1 {
			runs[last][1] = slot
		} else if has(int(slot)) {
			runs = append(runs, []int64{slot, slot})
		}
	}
	c.reply.Array(len(runs))
	for _, run := range runs {
		run = slices.Compact(run)
		c.reply.Array(len(run))
		c.replyInts(run...)
	}
}
