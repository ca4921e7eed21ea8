package search

import "github.com/tidwall/btree"

// waiting has the hashes that an index has left out, and may take once one of their fields expires.
type waiting struct {
	due   map[string]int64
	queue *btree.BTreeG[waiter]
	bytes int64
}

type waiter struct {
	due  int64
	name string
}

func (w waiter) bytes() int64 { return int64(80 + len(w.name)) }

// set says when a key must be read again. With 0 it need not be.
func (w *waiting) set(name []byte, due int64) {
	if old, ok := w.due[string(name)]; ok {
		gone, _ := w.queue.Delete(waiter{old, string(name)})
		delete(w.due, gone.name)
		if w.bytes -= gone.bytes(); len(w.due) == 0 {
			*w = waiting{}
		}
	}
	if due == 0 {
		return
	} else if w.due == nil {
		w.due = map[string]int64{}
		w.queue = btree.NewBTreeG(func(a, b waiter) bool { return a.due < b.due || a.due == b.due && a.name < b.name })
	}
	next := waiter{due, string(name)}
	w.queue.Set(next)
	w.due[next.name], w.bytes = due, w.bytes+next.bytes()
}

// overdue returns a key whose time has come. It stays until it is set again.
func (w *waiting) overdue(now int64) (name string, ok bool) {
	if w.queue == nil {
		return "", false
	}
	first, _ := w.queue.Min()
	return first.name, first.due < now
}
