package engine

// Gather is how a command that names no keys answers for a whole cluster.
type Gather struct {
	// Lead runs on the node that was asked, holding no lane, and writes the reply.
	Lead func(c *Call, shards Shards) error
	// Answer runs on each primary for Shards.Ask, with the same Args and user,
	// holding no lane. It writes no reply. Its error becomes that of Ask.
	Answer func(c *Call, lanes Lanes, question []byte) ([]byte, error)

	Part  func(c *Call, lane int) ([]byte, error)
	Merge func(c *Call, parts [][]byte) error
	Wide  func(args [][]byte) bool
}

// Shards is the cluster, or the one node, as a Lead sees it. No lane may be entered during Ask or Define.
type Shards interface {
	// Ask returns every primary's Answer. Together they count each Whole slot exactly once.
	Ask(question []byte) ([][]byte, error)
	// Local returns the node's lanes if it is standalone, so that they hold every key.
	Local() (Lanes, bool)
	// Define changes the definitions of the command's module, all or none, and returns once
	// they are installed. edit may run more than once, and holds no lane that it could use.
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

// run serves transactions and scripts, which hold every lane and so can ask no other node.
func (g *Gather) run(c *Call) error {
	if c.Host != nil && !c.Host.HasEverySlot() {
		return Errorf("ERR '%s' asks every shard, so it cannot run in a transaction or a script", c.Command.Name)
	}
	parts := make([][]byte, len(c.Stores))
	for lane := range parts {
		var err error
		if parts[lane], err = g.Part(c, lane); err != nil {
			return err
		}
	}
	return g.Merge(c, parts)
}
