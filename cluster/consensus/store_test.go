package consensus

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shoal/shoal/cluster/topology"
)

func founded(t testing.TB, dir string) *Store {
	store, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	alone, err := topology.Alone(topology.Node{ID: store.ID()})
	if err == nil {
		err = store.Found(alone)
	}
	if err != nil {
		t.Fatal(err)
	}
	return store
}

// sampleFile returns a file with three appended entries, and its length before
// each and after the last.
func sampleFile(t testing.TB) (data []byte, ends []int) {
	store := founded(t, t.TempDir())
	for index := uint64(2); ; index++ {
		data, _ = os.ReadFile(store.path)
		if ends = append(ends, len(data)); index == 5 {
			return data, ends
		}
		entry := &pb.Entry{Index: new(index), Term: new(uint64(1)), Data: []byte("{}")}
		if err := store.save(update(nil, &pb.HardState{Term: entry.Term, Commit: entry.Index}, []*pb.Entry{entry})); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTornAppendIsDropped(t *testing.T) {
	data, ends := sampleFile(t)
	for size := range len(data) + 1 {
		whole, exact := slices.BinarySearch(ends, size)
		if !exact {
			whole--
		}
		c, torn, err := parse(data[:size])
		if (err != nil) != (whole < 0) || err == nil && (len(c.entries) != whole || torn == exact) {
			t.Fatalf("cut to %d bytes: %d entries, torn %v, %v", size, len(c.entries), torn, err)
		}
	}
	if c, torn, err := parse(append(data, make([]byte, 100)...)); err != nil || !torn || len(c.entries) != 3 {
		t.Errorf("with zeros at the end: %d entries, torn %v, %v", len(c.entries), torn, err)
	}
}

func TestDamageStopsOpenAndIsLeftAlone(t *testing.T) {
	data, ends := sampleFile(t)
	for i := range ends[2] {
		data[i] ^= 0x10
		if _, _, err := parse(data); err == nil {
			t.Fatalf("damage at offset %d went unnoticed", i)
		}
		data[i] ^= 0x10
	}
	dir := t.TempDir()
	path := filepath.Join(dir, FileName)
	data[ends[0]+recordHeaderBytes]++
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), path+": at offset") {
		t.Errorf("Open gave %v", err)
	}
	if after, _ := os.ReadFile(path); !slices.Equal(after, data) {
		t.Error("the file was changed")
	}
}

func TestIdentityAndPromiseLast(t *testing.T) {
	dir := t.TempDir()
	first, err := Open(dir)
	if err != nil || !first.Fresh || first.PromiseTo("a") != nil {
		t.Fatal("the first Open failed: ", err)
	}
	first.Close()
	second, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer second.Close()
	if second.Fresh || second.ID() != first.ID() || second.PromiseTo("a") != nil || second.PromiseTo("b") == nil {
		t.Errorf("it came back as %+v", second.identity)
	}
	if info, _ := os.Stat(second.path); info.Mode().Perm() != 0o600 {
		t.Errorf("the file's mode is %v", info.Mode())
	}
}

func FuzzParse(f *testing.F) {
	data, ends := sampleFile(f)
	f.Add(data, data[ends[2]+recordHeaderBytes:])
	f.Fuzz(func(t *testing.T, file, record []byte) {
		// The second input gets past the checksums.
		for _, input := range [][]byte{file, appendRecord(slices.Clone(data), record)} {
			if c, _, err := parse(input); err == nil && !c.Node.Valid() {
				t.Fatal("a file without a node id was accepted")
			}
		}
	})
}
