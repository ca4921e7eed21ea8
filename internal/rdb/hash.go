package rdb

import (
	"encoding/binary"
	"errors"

	"github.com/shoal/shoal/internal/num"
)

// A TimedHash is a base deadline, which is no later than any of its own, a
// count, and then a deadline, a field and a value for each item.

// maxFieldDeadline is the latest that Redis reads.
const maxFieldDeadline = 1<<48 - 1

var errFieldDeadline = errors.New("a hash field's deadline is out of range")

// AppendBaseDeadline begins a TimedHash.
func AppendBaseDeadline(b []byte, base int64) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(base))
}

// AppendFieldDeadline begins an item of a TimedHash. A deadline of 0 is none.
func AppendFieldDeadline(b []byte, deadline, base int64) []byte {
	if deadline == 0 {
		return append(b, 0)
	}
	return AppendUint(b, uint64(deadline-base+1))
}

// nextField reads an item of a hash that is not packed.
func (v *Value) nextField() (item Item) {
	if v.typ == typeTimedHash {
		if offset := v.in.length(); offset > maxFieldDeadline {
			v.in.fail(errFieldDeadline)
		} else if offset != 0 {
			item.Deadline = v.fieldDeadline(v.baseDeadline + int64(offset) - 1)
		}
	}
	if item.Member = v.in.keptString(&v.member); v.typ != typeValkeyTimedHash {
		item.Value = v.in.string(&v.second)
		return item
	}
	item.Value = v.in.keptString(&v.second)
	if deadline := signed(v.in.fixed(8)); deadline != -1 {
		item.Deadline = v.fieldDeadline(min(deadline, maxFieldDeadline))
	}
	return item
}

func (v *Value) packedDeadline() int64 {
	deadline, ok := num.ParseInt(v.element(&v.third))
	if !ok {
		v.in.fail(errFieldDeadline)
	}
	if deadline == 0 {
		return 0
	}
	return v.fieldDeadline(deadline)
}

func (v *Value) fieldDeadline(deadline int64) int64 {
	if deadline < 0 || deadline > maxFieldDeadline {
		v.in.fail(errFieldDeadline)
	}
	return max(deadline, 1)
}
