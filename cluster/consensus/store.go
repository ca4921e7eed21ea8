package consensus

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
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

// The file is a header and then records: an identity, and any number of Raft
// updates. A record is its length, the length's checksum, the payload's
// checksum and the payload.
const (
	fileMagic         = "SHOALCLUSTER"
	fileVersion       = 1
	recordHeaderBytes = 12
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// identity is the part of the file that is not Raft's.
type identity struct {
	Node topology.NodeID
	// Promise names the one node that may found a cluster with this one.
	Promise topology.NodeID `json:",omitempty"`
	// Joined is the topology at the time of joining. It stands in until Raft
	// has caught up with it.
	Joined *topology.Topology `json:",omitempty"`
	// Stranded is set for good by Strand.
	Stranded bool `json:",omitempty"`
}

// contents is what the file holds.
type contents struct {
	identity
	snapshot *pb.Snapshot
	hard     *pb.HardState
	entries  []*pb.Entry
}

// update is a change to Raft's state. It borrows the wire message that etcd
// uses for the same purpose.
func update(snapshot *pb.Snapshot, hard *pb.HardState, entries []*pb.Entry) *pb.Message {
	m := &pb.Message{Snapshot: snapshot, Entries: entries}
	if hard != nil {
		m.Term, m.Vote, m.Commit = new(hard.GetTerm()), new(hard.GetVote()), new(hard.GetCommit())
	}
	return m
}

func (c *contents) apply(m *pb.Message) error {
	if m.Snapshot != nil {
		c.snapshot, c.entries = m.Snapshot, nil
	}
	if m.Term != nil {
		c.hard = &pb.HardState{Term: m.Term, Vote: m.Vote, Commit: m.Commit}
	}
	base := c.snapshot.GetMetadata().GetIndex()
	for _, entry := range m.Entries {
		index := entry.GetIndex()
		if index <= base || index-base > uint64(len(c.entries))+1 {
			return fmt.Errorf("entry %d is out of place", index)
		}
		c.entries = append(c.entries[:index-base-1], entry)
	}
	if commit := c.hard.GetCommit(); commit < base || commit-base > uint64(len(c.entries)) {
		return fmt.Errorf("the commit index %d is outside the log", commit)
	}
	return nil
}

func appendRecord(dst, payload []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(payload)))
	dst = binary.BigEndian.AppendUint32(dst, crc32.Checksum(dst[len(dst)-4:], castagnoli))
	dst = binary.BigEndian.AppendUint32(dst, crc32.Checksum(payload, castagnoli))
	return append(dst, payload...)
}

var (
	errTorn     = errors.New("the record is cut short")
	errChecksum = errors.New("the checksum is wrong")
)

// cutRecord returns errTorn only for what an interrupted append can leave.
func cutRecord(data []byte) (payload, rest []byte, err error) {
	if len(data) < recordHeaderBytes {
		return nil, nil, errTorn
	}
	body := data[recordHeaderBytes:]
	if crc32.Checksum(data[:4], castagnoli) != binary.BigEndian.Uint32(data[4:]) {
		if len(bytes.TrimLeft(body, "\x00")) == 0 {
			return nil, nil, errTorn
		}
		return nil, nil, errChecksum
	}
	size := int64(binary.BigEndian.Uint32(data))
	if size > int64(len(body)) {
		return nil, nil, errTorn
	}
	payload, rest = body[:size], body[size:]
	if crc32.Checksum(payload, castagnoli) != binary.BigEndian.Uint32(data[8:]) {
		if len(rest) == 0 {
			return nil, nil, errTorn
		}
		return nil, nil, errChecksum
	}
	return payload, rest, nil
}

// parse reads a file. torn says that a last, unfinished update was left out.
func parse(data []byte) (c contents, torn bool, err error) {
	rest, ok := bytes.CutPrefix(data, []byte(fileMagic))
	if !ok || len(rest) == 0 {
		return c, false, errors.New("at offset 0: this is not a cluster state file")
	}
	if rest[0] != fileVersion {
		return c, false, fmt.Errorf("it has format version %d, and this program reads version %d", rest[0], fileVersion)
	}
	rest = rest[1:]
	// The first two records were renamed into place, so they cannot be torn.
	for n := 0; n < 2 || len(rest) > 0; n++ {
		offset := len(data) - len(rest)
		var payload []byte
		payload, rest, err = cutRecord(rest)
		switch {
		case n >= 2 && errors.Is(err, errTorn):
			return c, true, nil
		case err != nil:
		case n == 0:
			if err = json.Unmarshal(payload, &c.identity); err == nil && !c.Node.Valid() {
				err = errors.New("the node id is malformed")
			}
		default:
			var m pb.Message
			if err = proto.Unmarshal(payload, &m); err == nil {
				err = c.apply(&m)
			}
		}
		if err != nil {
			return c, false, fmt.Errorf("at offset %d: %w", offset, err)
		}
	}
	return c, false, nil
}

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
