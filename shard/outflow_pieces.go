package shard

import (
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/resp"
)

const (
	pieceBytes = 128 << 10
	pieceRoom  = pieceBytes + 1<<10
	// commandBytes bounds how long one command holds a lane of the target, unless a single value is larger.
	commandBytes = 32 << 10
)

// Piece is whole commands for Inflow.Apply.
type Piece struct {
	Commands []byte
	// Forwarded is how many of their bytes came from the log.
	Forwarded int
}

// pieces gathers an Outflow's commands.
type pieces struct {
	full  []Piece
	last  Piece
	spare [][]byte
	// added counts the bytes of all the keys so far.
	added int

	// keys holds the arguments of the next LOADKEYS, for so many keys, in a slot of expected keys.
	keys            []byte
	count, expected int
	scratch         []byte
}

// Take returns the pieces so far, in order. Unless all is set, it keeps a last one that is not full.
func (p *pieces) Take(all bool) []Piece {
	if all && len(p.last.Commands) > 0 {
		p.full, p.last = append(p.full, p.last), Piece{}
	}
	taken := p.full
	p.full = nil
	return taken
}

// Recycle takes back a piece that is no longer needed.
func (p *pieces) Recycle(piece Piece) {
	const mostSpare = 16
	if cap(piece.Commands) == pieceRoom && len(p.spare) < mostSpare {
		p.spare = append(p.spare, piece.Commands[:0])
	}
}

// room returns the last piece's commands, with room for more.
func (p *pieces) room(more int) []byte {
	if size := len(p.last.Commands); size > 0 && size+more > pieceBytes {
		p.full, p.last = append(p.full, p.last), Piece{}
	}
	if n := len(p.spare) - 1; p.last.Commands == nil && n >= 0 {
		p.last.Commands, p.spare = p.spare[n], p.spare[:n]
	} else if p.last.Commands == nil && len(p.full) > 0 {
		p.last.Commands = make([]byte, 0, pieceRoom)
	}
	return p.last.Commands
}

func (p *pieces) forward(encoded []byte) {
	p.last.Commands = piecewise.Append(p.room(len(encoded)), encoded)
	p.last.Forwarded += len(encoded)
}

func (p *pieces) addCommand(name string, args ...[]byte) {
	p.flushKeys()
	p.scratch = resp.AppendCommand(p.scratch[:0], name, args...)
	p.last.Commands = append(p.room(len(p.scratch)), p.scratch...)
}

func (p *pieces) addDeadline(name []byte, deadline int64) {
	if deadline == 0 {
		p.addCommand("PERSIST", name)
	} else {
		p.addCommand("PEXPIREAT", name, strconv.AppendInt(nil, deadline, 10))
	}
}

func (p *pieces) addKey(key *engine.Stored) {
	p.scratch = key.AppendSaved(p.scratch[:0])
	p.addWhole(key.Name, key.Deadline, p.scratch)
}

func (p *pieces) addWhole(name []byte, deadline int64, saved []byte) {
	var digits [20]byte
	p.keys = redcon.AppendBulk(redcon.AppendBulk(p.keys, name), strconv.AppendInt(digits[:0], deadline, 10))
	p.keys = redcon.AppendBulk(p.keys, saved)
	p.added += len(saved)
	if p.count++; len(p.keys) >= commandBytes {
		p.flushKeys()
	}
}

func (p *pieces) flushKeys() {
	if p.count == 0 {
		return
	}
	b := redcon.AppendArray(p.room(len(p.keys)), firstLoadedKey+argsPerLoadedKey*p.count)
	b = redcon.AppendBulkInt(redcon.AppendBulkString(b, loadKeys), int64(p.expected))
	p.last.Commands, p.keys, p.count = piecewise.Append(b, p.keys), p.keys[:0], 0
	if cap(p.keys) > 4*largeBytes {
		p.keys, p.scratch = nil, nil
	}
}

// addSaved adds a large value. It breaks a collection into many commands, so that
// the target's other keys do not wait for it.
func (p *pieces) addSaved(name []byte, deadline int64, saved []byte) error {
	var value rdb.Value
	if err := value.OpenSaved(saved); err != nil {
		return err
	}
	add := map[rdb.Kind]string{rdb.List: "RPUSH", rdb.Set: "SADD", rdb.SortedSet: "ZADD", rdb.Hash: "HSET"}[value.Kind]
	if add == "" || len(saved) <= commandBytes {
		p.addWhole(name, deadline, saved)
		return nil
	}
	p.addCommand(dropKeys, name)
	var items, deadlines []byte
	count := 0
	flush := func() {
		b := redcon.AppendBulk(redcon.AppendBulkString(redcon.AppendArray(p.room(len(items)+len(deadlines)), 2+count), add), name)
		p.last.Commands = append(append(b, items...), deadlines...)
		items, deadlines, count = items[:0], deadlines[:0], 0
	}
	for item, ok := value.Next(); ok; item, ok = value.Next() {
		if value.Kind == rdb.SortedSet {
			items, count = redcon.AppendBulkString(items, strconv.FormatFloat(item.Score, 'g', -1, 64)), count+1
		}
		if items, count = redcon.AppendBulk(items, item.Member), count+1; value.Kind == rdb.Hash {
			items, count = redcon.AppendBulk(items, item.Value), count+1
		}
		if item.Deadline != 0 {
			deadlines = resp.AppendCommand(deadlines, "HPEXPIREAT", name, strconv.AppendInt(nil, item.Deadline, 10), []byte("FIELDS"), []byte("1"), item.Member)
		}
		if len(items) >= commandBytes {
			flush()
		}
	}
	if count > 0 {
		flush()
	}
	p.addDeadline(name, deadline)
	return value.Err()
}
