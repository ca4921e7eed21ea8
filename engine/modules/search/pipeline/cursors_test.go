package pipeline

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoal/shoal/engine/enginetest/replies"
	"github.com/shoal/shoal/engine/extension"
)

var owner = Owner{"idx", "ann"}

func openCursor(table *Cursors, documents []document, options CursorOptions, nowMillis int64) (int64, error) {
	result, _ := aggregate("LOAD 1 __key", documents, Limits{})
	var w extension.Reply
	if err := table.Open(&w, result, Limits{}, owner, options, nowMillis); err != nil {
		return 0, err
	}
	reply, _ := replies.Parse(w.Buf)
	return strconv.ParseInt(reply.Items[1].Text, 10, 64)
}

func TestCursor(t *testing.T) {
	var table Cursors
	id, _ := openCursor(&table, few, CursorOptions{1, time.Second}, 0)
	read := func(who Owner, count int, nowMillis int64, want string) {
		t.Helper()
		got := written(false, func(w *extension.Reply) {
			if err := table.Read(w, id, who, count, nowMillis); err != nil {
				w.Status("refused")
			}
		})
		if got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	read(Owner{"idx", "bob"}, 0, 0, "refused")
	read(Owner{"other", "ann"}, 0, 0, "refused")
	if table.Delete(id, Owner{"idx", "bob"}, 0) == nil || table.Bytes() == 0 {
		t.Fatal("a stranger closed the cursor")
	}
	read(owner, 0, 1000, fmt.Sprintf("[[4 [__key b]] %d]", id))
	read(owner, 5, 2000, "[[4 [__key c] [__key d]] 0]")
	read(owner, 0, 2000, "refused")

	id, _ = openCursor(&table, few, CursorOptions{1, time.Second}, 0)
	read(owner, 0, 1001, "refused")
	id, _ = openCursor(&table, few, CursorOptions{Count: 1}, 0)
	if table.Delete(id, owner, 0) != nil || table.Bytes() != 0 {
		t.Fatalf("%d bytes are left", table.Bytes())
	}
}

func TestCursorsTogetherHoldBoundedMemory(t *testing.T) {
	var table Cursors
	for i := range heldResults + 1 {
		result, _ := aggregate("LOAD 1 __key", few, Limits{})
		if _, err := table.Keep(result, Limits{Bytes: result.Bytes()}, owner, CursorOptions{}, 0); (err == nil) != (i < heldResults) {
			t.Fatal(i, err)
		}
	}
}

func TestCursorLimit(t *testing.T) {
	var table Cursors
	for i := range MaxIndexCursors + 1 {
		if _, err := openCursor(&table, few, CursorOptions{Count: 1}, 0); (err == nil) != (i < MaxIndexCursors) {
			t.Fatal(i, err)
		}
	}
	if got := table.Counts("other", 0); got != (CursorCounts{128, 128, 128, 0}) {
		t.Error(got)
	}
	if _, err := openCursor(&table, few, CursorOptions{Count: 1}, MaxCursorIdle.Milliseconds()+1); err != nil {
		t.Error("idle cursors still count:", err)
	}
	if table.Drop("idx"); table.Bytes() != 0 {
		t.Errorf("%d bytes are left", table.Bytes())
	}
}

func TestReadersShareACursor(t *testing.T) {
	var table Cursors
	id, _ := openCursor(&table, many(500), CursorOptions{Count: 1}, 0)
	var readers sync.WaitGroup
	var rows atomic.Int64
	for range 4 {
		readers.Go(func() {
			for table.Bytes() > 0 {
				if table.Read(new(extension.Reply), id, owner, 0, 0) == nil {
					rows.Add(1)
				}
			}
		})
	}
	if readers.Wait(); rows.Load() != 499 {
		t.Errorf("read %d rows", rows.Load())
	}
}
