package json

import (
	"sync"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/json/doc"
	"github.com/shoal/shoal/engine/modules/json/path"
)

// Redis's texts, some of which lack a code.
const (
	errKeyType engine.Error = "Existing key has wrong Redis type"
	errNoKey   engine.Error = "ERR could not perform this operation on a key that doesn't exist"
	errNoPath  engine.Error = "ERR Path does not exist"
	errDeep    engine.Error = "ERR recursion limit exceeded"

	errNoArray  = errNoPath + " or not an array"
	errNoObject = errNoPath + " or not an object"
)

// Paths may overlap, and one value may go to many places. So the bytes that a command
// reads out or adds are bounded, by spareBytes and a multiple of its documents' size.
const (
	spareBytes     = 64 << 20
	readsPerByte   = 16
	paddingPerByte = 64

	errLargeReply engine.Error = "ERR the reply would be too large for a document of this size"
	errLargeWrite engine.Error = "ERR the command would write too many copies of the value"
	errLargeDoc   engine.Error = "ERR the document would be larger than 512 MB"
)

func errExpected(kind doc.Kind) error {
	return engine.Errorf("WRONGTYPE wrong type of path value - expected %s", kind)
}

// request is a command being run, with memory that later ones use again.
type request struct {
	*engine.Call
	key  *engine.Key
	root doc.Value // zero if the key does not exist; stale after a change

	path    path.Path
	finder  path.Finder
	builder doc.Builder
	editor  doc.Editor
	printer doc.Printer
	// readable is how many more bytes may be replied. added and repeated count those written.
	readable, added, repeated int

	paths   [][]byte
	values  []doc.Value
	targets []target
}

var requests = sync.Pool{New: func() any { return new(request) }}

func run(command func(*request) error) func(*engine.Call) error {
	return func(c *engine.Call) error {
		const keptBytes, keptArgs = 4 << 20, 1024
		r := requests.Get().(*request)
		r.Call, r.readable, r.added, r.repeated, r.targets = c, spareBytes, 0, 0, r.targets[:0]
		r.finder.Reset(!r.replaying())
		r.builder.Reset()
		err := command(r)
		r.Call, r.key = nil, nil
		if len(c.Args) <= keptArgs && r.finder.Footprint()+r.builder.Footprint()+r.editor.Footprint()+cap(r.printer.Text) <= keptBytes {
			requests.Put(r)
		}
		return err
	}
}

// replaying reports whether the command comes from the log. It is then held to no
// limit that depends on how a document is laid out, since the primary's may differ.
func (r *request) replaying() bool { return r.Expiry == engine.Ignore }

func (r *request) opened(k *engine.Key, err error) error {
	if r.key, r.root = k, (doc.Value{}); err != nil {
		return errKeyType
	}
	if k.Exists() {
		r.root = doc.Of(k.Value)
		r.finder.Admit(r.root)
		r.readable += readsPerByte * r.root.Size()
	}
	return nil
}

var legacyRoot = []byte(".")

// parsePath takes the argument at an index or, if the request ends before that, the root.
func (r *request) parsePath(at int) error {
	if at < len(r.Args) {
		return r.path.Parse(r.Args[at])
	}
	return r.path.Parse(legacyRoot)
}

// read opens the key at an index, and finds the matches of the path after it.
func (r *request) read(at int) ([]path.Match, error) {
	if err := r.opened(r.Read(r.Args[at], doc.Type)); err != nil {
		return nil, err
	}
	if err := r.parsePath(at + 1); err != nil || !r.root.Exists() {
		return nil, err
	}
	return r.find()
}

// find returns the path's matches, or just the first if it is a legacy path.
func (r *request) find() ([]path.Match, error) {
	matches, err := r.finder.Find(&r.path, r.root)
	if r.path.Legacy {
		matches = matches[:min(1, len(matches))]
	}
	return matches, err
}

// write opens the command's key, and parses the path at an index.
func (r *request) write(pathAt int) error {
	if err := r.opened(r.Write(r.Args[1], doc.Type)); err != nil {
		return err
	}
	return r.parsePath(pathAt)
}

// atMost refuses a request of more arguments.
func (r *request) atMost(args int) error {
	if len(r.Args) > args {
		return engine.ErrArity(r.Command.Name)
	}
	return nil
}

// weigh goes before matches are put in the reply.
func (r *request) weigh(matches []path.Match) error {
	for _, m := range matches {
		r.readable -= m.Size()
	}
	if r.readable < 0 {
		return errLargeReply
	}
	return nil
}

// reserve goes before copies of some bytes are added to the document.
func (r *request) reserve(copies, bytes int) error {
	size := 0
	if r.root.Exists() {
		size = r.root.Size()
	}
	r.added, r.repeated = r.added+copies*bytes, r.repeated+max(0, copies-1)*bytes
	switch {
	case r.replaying():
	case r.repeated > spareBytes+size:
		return errLargeWrite
	case size+copies*bytes > doc.MaxBytes:
		return errLargeDoc
	}
	return r.Reserve(int64(r.added))
}

func (r *request) notify(event string) { r.key.Notify(extension.Event, event) }

func (r *request) null() error {
	r.Reply.Null()
	return nil
}
