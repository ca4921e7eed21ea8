package engine

// Draft is one attempt to change a module's definitions. Reads do not see its
// writes. Of several writes to a name, the last counts.
type Draft interface {
	Get(name string) (value string, ok bool)
	// Names lists what is defined, in order.
	Names() []string
	Put(name, value string)
	Remove(name string)
	// Repeats reports whether this very request made the last change to a name, through
	// another node. Some clients send one to every node, and each must answer as if it were the first.
	Repeats(name string) bool
}
