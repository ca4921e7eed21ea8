package engine

// Command declares a command. Dispatch, routing, locking, OOM refusal, COMMAND
// and the command reference all derive from it.
type Command struct {
	// Name is in lower case. A subcommand's is "parent|child".
	Name string
	// Arity counts the name too. A negative one is a minimum.
	Arity int
	Flags Flags
	// Categories holds those that Flags does not imply.
	Categories Categories
	Keys       []KeySpec
	// Tips are COMMAND's hints for cluster clients, separated by spaces.
	Tips string
	// Syntax shows the arguments after the name, as in "key [count]".
	Syntax  string
	Summary string

	// Member is the index of an argument that the command will look up in its
	// first key, should that have an Indexed form. It only steers prefetching.
	Member int

	// Channels says which arguments are channels, for ACL checks.
	Channels Channels
	// KeyPattern, if set, names an option by which a request would read keys
	// that it does not name, or returns "".
	KeyPattern func(args [][]byte) string

	// Lists, if set, says that Run replies with the database's names for which
	// the function it returns holds, so that they can be gathered in steps. It
	// returns nil for a request that Run refuses.
	Lists func(args [][]byte) func(name []byte) bool

	// Gather, in place of Run, has a module's command answer for every shard.
	Gather *Gather
	// Module is set when one is registered.
	Module string

	// ID is its place in the All of the Index that has numbered it.
	ID int

	// Run writes exactly one reply, or returns an error having changed
	// nothing. A command with Subcommands may lack it.
	Run         func(*Call) error
	Subcommands []Command
}

// Accepts reports whether the arity allows that many arguments.
func (c *Command) Accepts(args int) bool { return args == c.Arity || c.Arity < 0 && args >= -c.Arity }

// Channels says where a command's channels are.
type Channels uint8

// The zero value is a command without any.
const (
	OneChannel Channels = 1 + iota
	ChannelNames
	ChannelPatterns
)

// In returns a request's channels.
func (c Channels) In(args [][]byte) [][]byte {
	switch c {
	case 0:
		return nil
	case OneChannel:
		return args[1:2]
	}
	return args[1:]
}

// Flags say how a command behaves.
type Flags uint32

// Up to AllowBusy, these are COMMAND's flags, in its order.
const (
	Write Flags = 1 << iota
	ReadOnly
	DenyOOM
	FromModule
	Admin
	PubSub
	NoScript
	Blocking
	Loading
	Stale
	SkipMonitor
	SkipSlowlog
	Asking
	Fast
	NoAuth
	NoMandatoryKeys
	NoAsyncLoading
	NoMulti
	AllowBusy

	// AnyKey marks a command that may touch keys which it does not name, and
	// so holds every lane. So does a command with no keys, unless NoData.
	AnyKey
	// NoData marks a command that neither reads nor writes the keyspace, nor
	// waits for it.
	NoData
	// MayReplicate marks a command that is no write, yet may change what replicas
	// see. CLIENT PAUSE WRITE holds it.
	MayReplicate
	// Migrates marks MIGRATE, which runs on either side of a slot that is being moved.
	Migrates
	// Capitals marks a module's command that Redis names in capitals when its arity is wrong.
	Capitals
	// MayWiden marks a command that may call Call.Widen.
	MayWiden
)

// Names returns the flags as COMMAND lists them.
func (f Flags) Names() []string {
	return bitNames(uint64(f), "write", "readonly", "denyoom", "module", "admin", "pubsub", "noscript", "blocking", "loading",
		"stale", "skip_monitor", "skip_slowlog", "asking", "fast", "no_auth", "no_mandatory_keys", "no_async_loading", "no_multi", "allow_busy")
}

// Categories are ACL categories.
type Categories uint64

// The categories, in COMMAND's order.
const (
	InKeyspace Categories = 1 << iota
	inRead
	inWrite
	InSet
	InSortedSet
	InList
	InHash
	InString
	InArray
	InBitmap
	InHyperLogLog
	InGeo
	InStream
	inPubSub
	InAdmin
	inFast
	inSlow
	inBlocking
	InDangerous
	InConnection
	InTransaction
	InScripting
)

// AllCategories adds the categories that the flags imply.
func (c *Command) AllCategories() Categories {
	all := c.Categories
	for flag, implied := range map[Flags]Categories{
		Write: inWrite, ReadOnly: inRead, Admin: InAdmin | InDangerous, PubSub: inPubSub, Fast: inFast, Blocking: inBlocking,
	} {
		// Whether a script may read is up to the commands that it calls.
		if c.Flags&flag != 0 && (flag != ReadOnly || all&InScripting == 0) {
			all |= implied
		}
	}
	if all&inFast == 0 {
		all |= inSlow
	}
	return all
}

var categoryNames = []string{"@keyspace", "@read", "@write", "@set", "@sortedset", "@list", "@hash", "@string", "@array",
	"@bitmap", "@hyperloglog", "@geo", "@stream", "@pubsub", "@admin", "@fast", "@slow", "@blocking", "@dangerous", "@connection", "@transaction", "@scripting"}

// NewCategory adds an ACL category. Call it while packages are being initialized.
func NewCategory(name string) Categories {
	if len(categoryNames) == 64 {
		panic("engine: too many ACL categories")
	}
	categoryNames = append(categoryNames, "@"+name)
	return 1 << (len(categoryNames) - 1)
}

// Names returns the categories as COMMAND lists them.
func (c Categories) Names() []string { return bitNames(uint64(c), categoryNames...) }

func bitNames(bits uint64, names ...string) (set []string) {
	for i, name := range names {
		if bits>>i&1 != 0 {
			set = append(set, name)
		}
	}
	return set
}

// Family adds a category to each command, and returns them.
func Family(category Categories, commands []Command) []Command {
	for i := range commands {
		commands[i].Categories |= category
	}
	return commands
}
