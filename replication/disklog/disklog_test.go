package disklog

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shoal/shoal/replication/folder"
	"github.com/shoal/shoal/replication/folder/foldertest"
	"github.com/shoal/shoal/replication/lineage"
)

var seeds = flag.Int("seeds", 12, "how many random histories to crash")

func init() { minSegmentBytes, maxSegmentBytes = 256, 512 }

// In these tests a snapshot is the log's bytes up to its mark.
func snapshotOf(t testing.TB, s *Store, content []byte) (*folder.Draft, Mark) {
	draft, err := s.NewSnapshot()
	must(t, err)
	_, err = draft.Write(content)
	must(t, err)
	return draft, Mark{Offset: int64(len(content))}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func begin(t testing.TB, dir folder.Folder) (*Store, *Log) {
	s, err := Open(dir, "boot")
	must(t, err)
	draft, at := snapshotOf(t, s, nil)
	log, err := s.Begin(draft, at, lineage.New())
	must(t, err)
	return s, log
}

func recoverAll(dir folder.Folder, bootID string, salvage bool) (*Store, *Recovery, []byte, error) {
	s, err := Open(dir, bootID)
	if err != nil || s.Manifest().Generation == 0 {
		return s, nil, nil, err
	}
	f, _, err := s.OpenSnapshot()
	if err != nil {
		return nil, nil, nil, err
	}
	content, _ := io.ReadAll(io.NewSectionReader(f, 0, 1<<30))
	r, err := s.Replay(salvage, func(p []byte) error {
		content = append(content, p...)
		return nil
	})
	return s, r, content, err
}

// outcome is what a restart may find: a prefix of content, of at least written
// bytes after a kill and synced bytes after a power loss.
type outcome struct {
	content         []byte
	written, synced int
}

// history runs random operations, and restarts from a copy of the folder before
// every single change that they make to it.
type history struct {
	*testing.T
	random *rand.Rand
	dir    *foldertest.Folder
	boot   string
	store  *Store
	log    *Log

	now     outcome
	maybe   *outcome // what the operation under way leads to
	crashed *foldertest.Folder
	crashes int
	// rebooted says whether crashed has lost power.
	rebooted bool
}

func (h *history) crash(op foldertest.Op, name string) error {
	for _, survival := range []float64{-1, 0, 0.5, 0.95} {
		image, boot := h.dir.AfterKill(), h.boot
		if survival >= 0 {
			image, boot = h.dir.AfterPowerLoss(h.random, survival), h.boot+"+"
		}
		s, _, found, err := recoverAll(image, boot, false)
		fits := func(o *outcome) bool {
			return o != nil && bytes.HasPrefix(o.content, found) && len(found) >= o.synced && (survival >= 0 || len(found) >= o.written)
		}
		if err != nil || !fits(&h.now) && !fits(h.maybe) {
			h.Fatalf("before %s %s, survival %v: found %d bytes of %d written, %d synced: %v", op, name, survival, len(found), h.now.written, h.now.synced, err)
		}
		if m := s.Manifest(); survival >= 0 && m.Generation != 0 && !m.Short {
			h.Fatalf("before %s %s: not short after a power loss", op, name)
		}
		if h.crashes++; h.random.IntN(150) == 0 && s.Manifest().Generation != 0 {
			h.crashed, h.rebooted = image, survival >= 0
		}
	}
	return nil
}

func (h *history) bytes(n int) []byte {
	p := make([]byte, n)
	for i := range p {
		p[i] = byte(h.random.Uint32())
	}
	return p
}

func (h *history) replace() {
	content := h.bytes(h.random.IntN(100))
	h.maybe = &outcome{content, len(content), len(content)}
	draft, at := snapshotOf(h, h.store, content)
	var err error
	h.log, err = h.store.Begin(draft, at, lineage.New())
	must(h, err)
	h.now = *h.maybe
}

func (h *history) sync() {
	must(h, h.log.Sync())
	h.now.synced = h.now.written
}

// earlier picks an offset between the snapshot and the end.
func (h *history) earlier() int {
	base := int(h.store.Manifest().Mark.Offset)
	return h.now.written - h.random.IntN(h.now.written-base+1)>>h.random.IntN(6)
}

func (h *history) restart() {
	if h.dir, h.crashed = h.crashed, nil; h.rebooted {
		h.boot += "+"
	}
	s, r, found, err := recoverAll(h.dir, h.boot, false)
	must(h, err)
	h.store, h.now = s, outcome{found, len(found), 0}
	end := h.earlier()
	h.now.written = end
	h.dir.Before(func(op foldertest.Op, name string) error {
		_, _, _, err := recoverAll(h.dir.AfterPowerLoss(h.random, 0.5), h.boot+"+", false)
		must(h, err)
		_, _, again, err := recoverAll(h.dir.AfterKill(), h.boot, false)
		if err != nil || len(again) < end || !bytes.HasPrefix(found, again) {
			h.Fatalf("killed while resuming, before %s %s: %d bytes of %d: %v", op, name, len(again), end, err)
		}
		return nil
	})
	must(h, s.Tidy())
	h.log, err = s.Resume(r, int64(end))
	must(h, err)
	h.now = outcome{found[:end], end, end}
	h.dir.Before(h.crash)
}

func (h *history) step() {
	switch n := h.random.IntN(20); {
	case h.crashed != nil:
		h.restart()
	case n < 10:
		p := h.bytes(1 + h.random.IntN(300)>>h.random.IntN(4))
		h.now.content = append(slices.Clip(h.now.content), p...)
		_, err := h.log.Append(p)
		must(h, err)
		h.now.written = len(h.now.content)
	case n < 13:
		h.sync()
	case n < 15:
		must(h, h.log.Prepare(n%2 == 0))
	case n < 17:
		h.sync()
		draft, at := snapshotOf(h, h.store, h.now.content[:h.earlier()])
		must(h, h.log.Checkpoint(draft, at, at.Offset>>h.random.IntN(2)))
	case n < 18:
		to := h.earlier()
		h.now.written, h.now.synced = to, min(to, h.now.synced)
		must(h, h.log.Rewind(int64(to)))
		h.now.content = h.now.content[:to]
	case n < 19:
		from := h.earlier()
		var read []byte
		for from+len(read) < h.now.written {
			must(h, h.log.Read(int64(from+len(read)), h.log.End(), func(p []byte) error { read = append(read, p...); return nil }))
		}
		if !bytes.Equal(read, h.now.content[from:]) {
			h.Fatalf("read back other bytes from offset %d", from)
		}
	default:
		h.log.Close()
		h.replace()
	}
	h.maybe = nil
}

func TestCrashAtEveryChange(t *testing.T) {
	crashes := 0
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := &history{T: t, random: rand.New(rand.NewPCG(uint64(seed), 0)), dir: foldertest.New(), boot: "boot"}
			h.dir.Before(h.crash)
			var err error
			h.store, err = Open(h.dir, h.boot)
			must(t, err)
			h.replace()
			for range 80 {
				h.step()
			}
			crashes += h.crashes
		})
	}
	t.Logf("%d crashes", crashes)
}

// sample returns a log of several segments, synced after each of its records.
func sample(t testing.TB) (dir *foldertest.Folder, s *Store, content []byte, segments []string) {
	dir = foldertest.New()
	s, log := begin(t, dir)
	for i := range 12 {
		p := fmt.Appendf(nil, "%032d", i)
		_, err := log.Append(p)
		must(t, errors.Join(err, log.Sync()))
		content = append(content, p...)
	}
	for _, seg := range log.segments {
		segments = append(segments, seg.name())
	}
	return dir, s, content, segments
}

func TestEveryDamagedByteIsFound(t *testing.T) {
	const recordBytes = headerBytes + 32
	for _, boot := range []string{"boot", "another boot"} {
		dir, _, content, segments := sample(t)
		for _, name := range segments {
			for at := range dir.Bytes(name) {
				image := dir.AfterKill()
				image.Bytes(name)[at] ^= 0x10
				image.Before(func(op foldertest.Op, name string) error { return fmt.Errorf("recovery tried to %s", op) })
				_, r, found, err := recoverAll(image, boot, false)
				if name == segments[len(segments)-1] && at >= len(dir.Bytes(name))-recordBytes {
					if err != nil || r.Cut == nil || !bytes.Equal(found, content[:len(content)-32]) {
						t.Fatalf("a torn last record, at %d: %d bytes, %+v, %v", at, len(found), r, err)
					}
					continue
				}
				damage, _ := errors.AsType[*Damage](err)
				if damage == nil || damage.Path != dir.Path(name) || damage.Offset != int64(at-at%recordBytes) {
					t.Fatalf("damage at %s %d gave %v", name, at, err)
				}
			}
		}
	}
}

func TestCleanShutdownLeavesNoTornRecord(t *testing.T) {
	dir, s, content, segments := sample(t)
	must(t, s.Update(func(m *Manifest) { m.Closed, m.ClosedAt = true, int64(len(content)) }))
	if s, _, _, err := recoverAll(dir, "another boot", false); err != nil || s.Manifest().Short {
		t.Fatalf("after a clean shutdown and a reboot: %v, %+v", err, s.Manifest())
	}
	last := dir.Bytes(segments[len(segments)-1])
	last[len(last)-1]++
	if _, _, _, err := recoverAll(dir, "boot", false); err == nil {
		t.Fatal("the damaged last record passed for a torn one")
	}
}

func TestMissingFilesAreDamage(t *testing.T) {
	dir, s, _, segments := sample(t)
	for _, name := range []string{manifestName, snapshotName(s.Manifest().Snapshot), segments[0], segments[1]} {
		image := dir.AfterKill()
		must(t, image.Remove(name))
		if _, _, _, err := recoverAll(image, "boot", false); err == nil {
			t.Errorf("%s was not missed", name)
		}
	}
	dir.Bytes(manifestName)[40]++
	if _, err := Open(dir, "boot"); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("a damaged manifest gave %v", err)
	}
}

func TestSalvageKeepsWhatPrecedesTheDamage(t *testing.T) {
	dir, _, content, segments := sample(t)
	dir.Bytes(segments[1])[100]++
	s, r, found, err := recoverAll(dir, "boot", true)
	must(t, err)
	log, err := s.Resume(r, r.End)
	must(t, err)
	_, err = log.Append([]byte("more"))
	must(t, err)
	s, _, again, err := recoverAll(dir, "boot", false)
	must(t, err)
	if !bytes.Equal(found, content[:5*32]) || string(again) != string(found)+"more" || !s.Manifest().Short {
		t.Fatalf("salvaged %q, then found %q", found, again)
	}
	if _, err := dir.Open(segments[2] + ".damaged"); err != nil {
		t.Fatal("the rest was not kept aside:", err)
	}
}

func TestFailedWritesAreRetriedAndFailedSyncsAreNot(t *testing.T) {
	dir, random := foldertest.New(), rand.New(rand.NewPCG(1, 1))
	_, log := begin(t, dir)
	dir.Before(func(foldertest.Op, string) error { return []error{nil, nil, syscall.ENOSPC}[random.IntN(3)] })
	content := bytes.Repeat([]byte("0123456789"), 300)
	for log.End() < int64(len(content)) {
		_ = log.Prepare(true)
		_, _ = log.Append(content[log.End():min(len(content), int(log.End())+100)])
		if _, _, found, err := recoverAll(dir.AfterKill(), "boot", false); err != nil || !bytes.Equal(found, content[:log.End()]) {
			t.Fatalf("found %d of %d bytes: %v", len(found), log.End(), err)
		}
	}
	dir.Before(func(foldertest.Op, string) error { return syscall.EIO })
	first := log.Sync()
	dir.Before(nil)
	if first == nil || log.Sync() == nil || log.Synced() != 0 {
		t.Fatal("a failed sync was forgotten")
	}
}

func FuzzSegment(f *testing.F) {
	seg := segment{generation: 1, sequence: 99, tag: 0x0102030405060708}
	one := seg.appendRecord(nil, record{0, 0, []byte("one")})
	f.Add(one, true)
	f.Add(seg.appendRecord(one, record{3, 3, []byte("two")}), false)
	f.Fuzz(func(t *testing.T, content []byte, rebooted bool) {
		dir := foldertest.New()
		begin(t, dir)
		file, _ := dir.Create(seg.name())
		_, _ = file.WriteAt(content, 0)
		_, r, found, err := recoverAll(dir, map[bool]string{false: "boot"}[rebooted], true)
		if err != nil || r.End != int64(len(found)) || len(found) > len(content) {
			t.Fatalf("%d bytes from %d: %v", len(found), len(content), err)
		}
	})
}
