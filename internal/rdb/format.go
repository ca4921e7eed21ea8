// Package rdb reads and writes Redis's snapshot format, which is also the
// format of DUMP payloads.
//
// It writes the plain encoding of each kind, and reads every encoding that
// Redis has used for those kinds. Whatever else a file holds is refused by
// name. Memory grows with the bytes that have arrived, never with a length
// that the input only claims.
package rdb

import "strconv"

const (
	// Version is the format that is written: the newest that Redis and Valkey
	// both load.
	Version = 11

	newestRedisVersion = 14
	valkeyVersion      = 80
)

// Kind is a value's type, whatever its encoding.
type Kind uint8

// The kinds, numbered as their plain encodings are.
const (
	String    Kind = typeString
	List      Kind = typeList
	Set       Kind = typeSet
	Hash      Kind = typeHash
	SortedSet Kind = typeSortedSet
	Stream    Kind = typeStream3
	// TimedHash is written for a hash with field deadlines. Redis loads it from
	// 7.4 on, and it is read as a Hash.
	TimedHash Kind = typeTimedHash
	// Array is loaded by Redis from 8.8 on.
	Array Kind = typeArray
	// ExtendedStream is written for a stream that has released entries or
	// idempotency state. Only Redis 8.8 loads it, and it is read as a Stream.
	ExtendedStream Kind = typeStream5
)

// Type bytes.
const (
	typeString            = 0
	typeList              = 1
	typeSet               = 2
	typeSortedSetText     = 3
	typeHash              = 4
	typeSortedSet         = 5
	typeModule            = 7
	typeListZiplist       = 10
	typeSetIntset         = 11
	typeSortedSetZiplist  = 12
	typeHashZiplist       = 13
	typeListQuicklist     = 14
	typeStream            = 15
	typeHashListpack      = 16
	typeSortedSetListpack = 17
	typeListQuicklist2    = 18
	typeStream2           = 19 // adds counts of entries added and read
	typeSetListpack       = 20
	typeStream3           = 21 // adds consumers' active times
	typeValkeyTimedHash   = 22 // something else in Redis
	typeTimedHash         = 24
	typeTimedHashListpack = 25
	typeStream4           = 26 // adds idempotency
	typeStream5           = 27 // adds released entries
	typeArray             = 28
)

// Opcodes, which share a byte with the types.
const (
	opSlotInfo        = 0xF4
	opModuleAux       = 0xF7
	opIdle            = 0xF8
	opFrequency       = 0xF9
	opAux             = 0xFA
	opResizeDB        = 0xFB
	opDeadlineMillis  = 0xFC
	opDeadlineSeconds = 0xFD
	opSelectDB        = 0xFE
	opEOF             = 0xFF
)

// The first byte of a length, or of a string stored some other way.
const (
	len14Bit    = 0x40
	len32Bit    = 0x80
	len64Bit    = 0x81
	stringInt8  = 0xC0
	stringInt16 = 0xC1
	stringInt32 = 0xC2
	stringLZF   = 0xC3
)

// unsupportedName says what a type byte or opcode that we refuse stands for.
func unsupportedName(typ byte) string {
	switch typ {
	case 6:
		return "a module's value from a release candidate of Redis 4.0"
	case 9:
		return "a hash in the zipmap encoding"
	case 22, 23:
		return "a hash from a release candidate of Redis 7.4"
	case 0xF3:
		return "a module's metadata on a key (Redis), or a slot import that was under way (Valkey),"
	case 0xF6:
		return "a function from a release candidate of Redis 7.0"
	}
	return "type " + strconv.Itoa(int(typ))
}
