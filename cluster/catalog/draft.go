package catalog

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/shoal/shoal/cluster/topology"
)

// Draft is one attempt at a change. Reads do not see its writes, and it may
// write each name once.
type Draft struct {
	base     topology.Definitions
	cause    uint64
	answered map[topology.Text]uint64
	changes  []topology.Definition
}

// Values returns what is defined, by name.
func (d *Draft) Values() map[string]string { return d.base.Values() }

// Get returns a name's value.
func (d *Draft) Get(name string) (value string, ok bool) {
	return string(d.base.Find(name).Value), d.Has(name)
}

// Has reports whether a name is defined.
func (d *Draft) Has(name string) bool {
	known := d.base.Find(name)
	return known.Name != "" && !known.Removed
}

// Repeats reports whether this very request made the last change to a name,
// through another node. Clients of Redis send one request to each node, and
// each must answer it once as if it were the first.
func (d *Draft) Repeats(name string) bool {
	known := d.base.Find(name)
	return d.cause != 0 && known.Cause == d.cause && d.answered[known.Name] != known.Version
}

// Put defines a name, unless it has that value already.
func (d *Draft) Put(name, value string) {
	if !d.Has(name) || string(d.base.Find(name).Value) != value {
		d.Renew(name, value)
	}
}

// Renew is Put that always makes a new version.
func (d *Draft) Renew(name, value string) {
	d.changes = append(d.changes, topology.Definition{Name: topology.Text(name), Value: topology.Text(value), Cause: d.cause})
}

// Remove records that a name is not defined, whether or not it was.
func (d *Draft) Remove(name string) {
	d.changes = append(d.changes, topology.Definition{Name: topology.Text(name), Removed: true, Cause: d.cause})
}

// Forbid records the removal of a name that has no record. No node answers it as a repeat.
func (d *Draft) Forbid(name string) {
	if d.base.Find(name).Name == "" {
		d.changes = append(d.changes, topology.Definition{Name: topology.Text(name), Removed: true})
	}
}

// Remember keeps the record of a removal until the name is defined again.
// Otherwise only the latest are kept.
func (d *Draft) Remember(name string) {
	if known := d.base.Find(name); known.Removed && !known.Lasting {
		known.Lasting = true
		d.changes = append(d.changes, known)
	}
}

// digest is 0 only for no request.
func digest(request [][]byte) uint64 {
	if len(request) == 0 {
		return 0
	}
	hash := sha256.New()
	for _, arg := range request {
		hash.Write(binary.AppendUvarint(nil, uint64(len(arg))))
		hash.Write(arg)
	}
	return binary.BigEndian.Uint64(hash.Sum(nil)) | 1
}
