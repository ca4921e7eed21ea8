package consensus

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/shoal/shoal/cluster/topology"
)

// The file is a header and then records: an identity, and any number of Raft
// updates. A record is its length, the length's checksum, the payload's
// checksum and the payload.
const (
	fileMagic         = "SHOALCLUSTER"
	fileVersion       = 1
	recordHeaderBytes = 12
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var (
	errTorn     = errors.New("the record is cut short")
	errChecksum = errors.New("the checksum is wrong")
)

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
