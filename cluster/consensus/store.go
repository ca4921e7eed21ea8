package consensus

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/shoal/shoal/cluster/topology"
)

// FileName is the file that holds a node's identity and its Raft state. They
// share one, so that neither can be lost without the other.
const FileName = "cluster.state"

// Store is the open file. It is not safe for concurrent use: while a Node runs,
// it alone may change the store.
type Store struct {
	contents
	path string
	// file is nil when the next change must rewrite it.
	file *os.File
	// Fresh is set if the node's id was made just now. Torn is set if an
	// unfinished last record was dropped.
	Fresh, Torn bool
}

// Open reads dir's file, or makes one with a new node id.
func Open(dir string) (*Store, error) {
	s := &Store{path: filepath.Join(dir, FileName)}
	var err error
	if s.contents, s.Torn, err = read(s.path); errors.Is(err, fs.ErrNotExist) {
		s.Fresh, s.Node = true, topology.NewID[topology.NodeID]()
	} else if err != nil {
		return nil, err
	}
	return s, s.rewrite(s.contents)
}

// ID returns the node's id, which never changes.
func (s *Store) ID() topology.NodeID { return s.Node }

// Member reports whether the node has founded or joined a cluster.
func (s *Store) Member() bool { return s.Joined != nil || s.snapshot != nil }

// PromiseTo durably agrees to be founded by founder and nobody else.
func (s *Store) PromiseTo(founder topology.NodeID) error {
	if s.Promise == founder {
		return nil
	}
	if s.Promise != "" {
		return fmt.Errorf("it has promised to join the cluster that node %s founds; if that node is lost, empty its folder", s.Promise)
	}
	next := s.contents
	next.Promise = founder
	return s.rewrite(next)
}

// Found starts a Raft group with this node as its only voter.
func (s *Store) Found(t *topology.Topology) error { return s.FoundAs(s.Node, t) }

// FoundAs is Found under another id, with which the store must be opened anew.
func (s *Store) FoundAs(self topology.NodeID, t *topology.Topology) error {
	data, err := json.Marshal(t)
	if err != nil {
		return err
	}
	members := &pb.ConfState{Voters: []uint64{self.RaftID()}}
	for _, id := range t.NodeIDs() {
		if id != self {
			members.Learners = append(members.Learners, id.RaftID())
		}
	}
	first := new(uint64(1))
	return s.rewrite(contents{
		identity: identity{Node: self},
		snapshot: &pb.Snapshot{Data: data, Metadata: &pb.SnapshotMetadata{Index: first, Term: first, ConfState: members}},
		hard:     &pb.HardState{Term: first, Commit: first},
	})
}

// Join discards the node's Raft state, to enter as a learner the cluster that
// has admitted it.
func (s *Store) Join(t *topology.Topology) error {
	return s.rewrite(contents{identity: identity{Node: s.Node, Joined: t}})
}

// ErrStranded is why a store that Strand was called on does not open.
var ErrStranded = errors.New("the cluster was recovered without this node, which has seen changes that the survivors have not. " +
	"Empty its folder to join as a new node; to read its keys first, start it with cluster-enabled no")

// Strand durably ends the node's part in any cluster.
func (s *Store) Strand() error {
	s.Stranded = true
	return s.rewrite(s.contents)
}

// save makes an update durable. If it fails, the same one may be saved again.
func (s *Store) save(m *pb.Message) error {
	next := s.contents
	next.entries = append([]*pb.Entry(nil), s.entries...)
	if err := next.apply(m); err != nil {
		panic("consensus: " + err.Error())
	}
	if m.Snapshot != nil || s.file == nil {
		return s.rewrite(next)
	}
	payload, err := proto.Marshal(m)
	if err != nil {
		return err
	}
	if _, err = s.file.Write(appendRecord(nil, payload)); err == nil {
		err = s.file.Sync()
	}
	if err != nil {
		s.Close()
		return fmt.Errorf("cannot write %s: %w", s.path, err)
	}
	s.hard, s.entries = next.hard, next.entries
	return nil
}

// rewrite replaces the file atomically.
func (s *Store) rewrite(next contents) error {
	who, err := json.Marshal(next.identity)
	if err != nil {
		return err
	}
	state, err := proto.Marshal(update(next.snapshot, next.hard, next.entries))
	if err != nil {
		return err
	}
	s.Close()
	s.file, err = replaceFile(s.path, appendRecord(appendRecord(append([]byte(fileMagic), fileVersion), who), state))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", s.path, err)
	}
	s.Promise, s.Joined = next.Promise, next.Joined
	s.snapshot, s.hard, s.entries = next.snapshot, next.hard, next.entries
	return nil
}

// replaceFile returns the new file, open at its end.
func replaceFile(path string, data []byte) (_ *os.File, err error) {
	file, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	if _, err := file.Write(data); err != nil {
		return nil, err
	}
	if err := file.Sync(); err != nil {
		return nil, err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return nil, err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return file, dir.Sync()
}

// Close releases the file.
func (s *Store) Close() {
	if s.file != nil {
		s.file.Close()
		s.file = nil
	}
}
