package engine

// Gather is how a command that names no keys answers for a whole cluster.
type Gather struct {
	// Lead runs on the node that was asked, holding no lane, and writes the reply.
	Lead func(c *Call, shards Shards) error
	// Answer runs on each primary for Shards.Ask, with the same Args and user,
	// holding no lane. It writes no reply. Its error becomes that of Ask.
	Answer func(c *Call, lanes Lanes, question []byte) ([]byte, error)
}

// Shards is the cluster, or the one node, as a Lead sees it. No lane may be entered during Ask or Define.
type Shards interface {
	// Ask returns every primary's Answer. Together they count each Whole slot exactly once.
	Ask(question []byte) ([][]byte, error)
	// Local returns the node's lanes if it is standalone, so that they hold every key.
	Local() (Lanes, bool)
	// Define changes the definitions of the command's module, all or none, and returns once
	// they are installed. edit may run more than once, and must not use Lanes.
	Define(edit func(Draft) error) error
}

// Lanes is a node's keys, a lane at a time. There are len(Call.Stores) of them. A lane
// that is still entered when Lead or Answer returns is left.
type Lanes interface {
	// Enter leaves any other lane and takes this one. After an error, which the command
	// must return, none is held. Keys that were looked up are invalid afterwards.
	Enter(lane int) error
	Leave()
	// Pause lets waiting clients have a lane that has been held for about a millisecond, and
	// enters it again, so anything in it may have changed. In a transaction or a script it does nothing.
	Pause() error
	// Share says what the answer must make of the keys in a slot of the entered lane.
	Share(slot int) Share
	// AllWhole reports whether every key in the entered lane is Whole.
	AllWhole() bool
}

// EveryLane has Enter take all lanes at once. That stops the node, so be brief.
const EveryLane = -1

// Share is a node's part in a slot.
type Share uint8

const (
	// NotServed keys must be left out.
	NotServed Share = iota
	// Whole keys are in no other answer.
	Whole
	// Split keys are being moved one by one, and may be in several answers. The first is the latest.
	Split
)

// BeginGather readies the call for a Lead or an Answer that Run does not start.
func (c *Call) BeginGather(command *Command, args [][]byte) {
	c.Command, c.Args, c.Located = command, args, nil
	c.changed, c.openKeys, c.spelt = false, 0, c.spelt[:0]
}

// run serves transactions and scripts, which hold every lane and so can ask no other node.
func (g *Gather) run(c *Call) error {
	c.rewritten = true // Only its effects are logged.
	return g.Lead(c, held{c})
}

// held is the Shards and the Lanes of a call that has every lane.
type held struct{ c *Call }

func (h held) Ask(question []byte) ([][]byte, error) {
	c := h.c
	if c.Host != nil && !c.Host.HasEverySlot() {
		return nil, h.refuse("asks")
	}
	answer, err := c.Command.Gather.Answer(c, h, question)
	return [][]byte{answer}, err
}

func (h held) Define(edit func(Draft) error) error {
	if h.c.Clustered {
		return h.refuse("changes")
	}
	return h.c.Define(edit)
}

func (h held) refuse(verb string) error {
	return Errorf("ERR '%s' %s every shard, so it cannot run in a transaction or a script", h.c.Command.Name, verb)
}

func (h held) Enter(lane int) error {
	stores := h.c.Stores
	if lane != EveryLane {
		stores = stores[lane:][:1]
	}
	for _, s := range stores {
		s.Refresh()
	}
	h.c.CloseAll()
	return nil
}

func (h held) Local() (Lanes, bool) { return h, !h.c.Clustered }
func (held) Leave()                 {}
func (held) Pause() error           { return nil }
func (held) Share(int) Share        { return Whole }
func (held) AllWhole() bool         { return true }
