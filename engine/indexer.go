package engine

// Indexer is a module's one object on a node. It mirrors keys of database 0, a lane at a
// time: calls for different lanes run at once. Its Call ignores deadlines, and may only Glimpse.
type Indexer interface {
	// Install makes these the module's only definitions, while every lane is held. The map
	// never changes, and may be kept. The methods below are called only while it follows.
	Install(definitions map[string]string) (follow bool)
	// Wants is a cheap test of a name, under its lane.
	Wants(name []byte) bool
	// Refresh shows a wanted key after a change. It may not exist.
	Refresh(c *Call, lane int, k *Key)
	// Reset says that the lane's keys were flushed, swapped or loaded. The indexer scans them again by itself.
	Reset(lane int)
	// Step does about 0.2 ms of background work under the lane.
	Step(c *Call, lane int) (more bool)
	// Bytes returns the heap that the lane's share takes. It is asked often, under the lane.
	Bytes(lane int) int64
}

// Reporter is an Indexer with a section in INFO, named after its module.
type Reporter interface {
	// Info holds no lane. It may call visit, which calls its argument under each lane in turn.
	Info(visit func(func(lane int)), field func(name, value string))
}

// Hoarder is an Indexer with memory that belongs to no lane.
type Hoarder interface {
	// LooseBytes may be called at any time, from any goroutine.
	LooseBytes() int64
}

// Keeper is an Indexer with work that only a command can do, such as changing definitions.
type Keeper interface {
	// Chores is called each second on a primary, holding no lane. The node runs the requests,
	// which must have a Gather, with every permission. It drops their replies and errors.
	Chores(nowMillis int64) (requests [][][]byte)
}

// Chores returns those of every Keeper.
func (x *Extensions) Chores(nowMillis int64) (requests [][][]byte) {
	for _, indexer := range x.indexers {
		if keeper, ok := indexer.(Keeper); ok {
			requests = append(requests, keeper.Chores(nowMillis)...)
		}
	}
	return requests
}

type indexerKind struct {
	module string
	make   func(lanes int) Indexer
}

var indexerKinds []indexerKind

// RegisterIndexer returns the number for Call.Indexer. Call it while packages are being initialized.
func RegisterIndexer(module string, make func(lanes int) Indexer) int {
	indexerKinds = append(indexerKinds, indexerKind{module, make})
	return len(indexerKinds) - 1
}

// Indexer returns the node's indexer of that number.
func (c *Call) Indexer(number int) Indexer { return c.Extensions.indexers[number] }
