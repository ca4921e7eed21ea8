package consensus

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shoal/shoal/cluster/topology"
)

// Peek returns the topology that dir's node last knew, or nil if it has been in
// no cluster. It changes nothing.
func Peek(dir string) (*topology.Topology, error) {
	c, _, err := read(filepath.Join(dir, FileName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil || c.snapshot == nil {
		return c.Joined, err
	}
	t := new(topology.Topology)
	if err := json.Unmarshal(c.snapshot.Data, t); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", FileName, err)
	}
	for _, entry := range c.entries[:c.hard.GetCommit()-c.snapshot.GetMetadata().GetIndex()] {
		if entry.GetType() == pb.EntryNormal {
			t, _ = applyCommand(t, entry.Data)
		}
	}
	return c.latest(t), nil
}

// latest returns what Raft has applied, unless the topology at joining is newer.
func (c *contents) latest(applied *topology.Topology) *topology.Topology {
	if applied == nil || c.Joined != nil && c.Joined.Revision > applied.Revision {
		return c.Joined
	}
	return applied
}

func read(path string) (c contents, torn bool, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return c, false, err
	}
	if c, torn, err = parse(data); err != nil {
		return c, false, fmt.Errorf("cannot read %s: %w; restore it, or empty the folder to join as a new node", path, err)
	}
	if c.Stranded {
		return c, false, ErrStranded
	}
	return c, torn, nil
}
