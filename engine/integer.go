package engine

import (
	"encoding/binary"
	"strconv"

	"github.com/shoal/shoal/internal/num"
)

// binaryInteger is the form of a string whose record holds an integer of 4 or 8
// bytes in place of its digits. A lookup spells it out, as a string of form 0.
const binaryInteger Form = 3

// maxDigits is the length of the longest integer, with its sign.
const maxDigits = 20

func (v *Value) isBinary() bool { return v.Form == binaryInteger && v.Type == String }

func (v *Value) integer() int64 {
	if len(v.Bytes) == 4 {
		return int64(int32(binary.NativeEndian.Uint32(v.Bytes)))
	}
	return int64(binary.NativeEndian.Uint64(v.Bytes))
}

func (v *Value) putInteger(n int64) {
	if len(v.Bytes) == 4 {
		binary.NativeEndian.PutUint32(v.Bytes, uint32(n))
	} else {
		binary.NativeEndian.PutUint64(v.Bytes, uint64(n))
	}
}

func (v *Value) spell(room []byte) { v.Bytes, v.Form = strconv.AppendInt(room, v.integer(), 10), 0 }

// roomForDigits returns an empty slice that nothing else uses until the next command.
func (c *Call) roomForDigits() []byte {
	const numbers = 32
	if cap(c.spelt)-len(c.spelt) < maxDigits {
		c.spelt = make([]byte, 0, numbers*maxDigits)
	}
	at := len(c.spelt)
	c.spelt = c.spelt[:at+maxDigits]
	return c.spelt[at : at : at+maxDigits]
}

// isSpelt reports whether Bytes are the digits of a binary integer, and so not in the record.
func (k *Key) isSpelt() bool {
	t, form := k.record.header.kind()
	return t == String && form == binaryInteger
}

func integerBytes(n int64) int {
	if int64(int32(n)) == n {
		return 4
	}
	return 8
}

// setInteger leaves the key's Value binary.
func (k *Key) setInteger(n, deadline int64) {
	k.reshape(String, binaryInteger, 0, 0, integerBytes(n), deadline)
	k.putInteger(n)
}

// setDigits stores a string in binary if it is an integer, and reports whether it was.
func (k *Key) setDigits(text []byte, deadline int64) bool {
	n, ok := num.ParseInt(text)
	if ok {
		k.setInteger(n, deadline)
		k.Bytes, k.Form = append(k.call.roomForDigits(), text...), 0
	}
	return ok
}

// Increment adds to the integer at a name, or to 0 if there is no such key. It
// never spells the number out, so the key is good only for its events afterwards.
func (c *Call) Increment(name []byte, by int64) (k *Key, sum int64, err error) {
	k = c.open(c.DB, name, false)
	k.preserve()
	if err = k.use(String); err != nil {
		return k, 0, err
	}
	if k.Form == binaryInteger {
		sum = k.integer()
	} else if k.Exists() {
		if sum, err = Int(k.Bytes); err != nil {
			return k, 0, err
		}
	}
	sum, ok := num.Add(sum, by)
	switch {
	case !ok:
		return k, 0, ErrOverflow
	case k.Form == binaryInteger && integerBytes(sum) == len(k.Bytes):
		k.Changed()
		k.putInteger(sum)
	case uint64(sum) < [4]uint64{0, 1000, 100, 10}[len(name)%4]:
		// So few digits lie in what the name leaves of its last word.
		k.SetString(c.Digits(sum), k.deadline)
	default:
		k.setInteger(sum, k.deadline)
	}
	return k, sum, nil
}
