// Package engine stores keys and runs commands against them.
//
// A Store is one lane's share of the keys: an arena, and a table for each
// database and slot. A key is one record of header, deadline, name and value.
// A Type gives the value's bytes their meaning; the types and their commands
// are in the packages below this one, and use only what is exported here.
//
// The caller holds the lanes of a command's keys, so nothing here locks.
//
// Invariants:
//   - Clients never see a key whose deadline has passed.
//   - A collection disappears with its last element.
//   - A command that returns an error has changed nothing.
//   - Running a command's effects on an equal keyspace gives an equal keyspace.
//
// It imports neither net nor shard, cluster or replication. Callers supply the
// time and the randomness.
package engine
