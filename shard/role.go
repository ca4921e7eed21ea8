package shard

import "errors"

// Journal is the log as the keyspace sees it during one term: one unbroken
// spell as a primary, or of following one. A new term is a new Journal, so a
// reply from an old term is never judged by a new term's commit point.
//
// The log is a stream of RESP commands, and an offset counts its bytes. SELECT
// changes the database of what follows, and MULTI ... EXEC is one entry.
type Journal interface {
	// Append copies one entry to the log, after a SELECT if the stream is not
	// in database db, and returns the offset of its end. An entry ends in the
	// database it began in. The caller holds lanes, so Append never waits for
	// a disk or a peer. It is never called on a follower.
	Append(db int, entry []byte) int64

	// End returns the offset that a keyless read must wait for.
	End() int64

	// Flush tells the log's readers of new entries. Append does not, so that
	// a batch pays for one wake-up.
	Flush()

	// Await flushes, then waits until offset has committed and the term is
	// known to have been valid at some moment since the call began. It also
	// holds back writers while the backlog is full. After an error the outcome
	// is unknown, and the caller must not send the replies it holds.
	Await(offset int64) error
}

// Role is what replication lets the keyspace do.
type Role struct {
	// Journal takes the effects of writes. It is nil when nothing reads them.
	Journal Journal

	// Follower is set when only the log changes the data: clients' writes get
	// READONLY, and expired keys are hidden until the log deletes them.
	Follower bool

	// Refusal, if set, is the reply to every write, such as MISCONF or
	// NOREPLICAS, or ErrPaused. Nothing is appended while it is set.
	Refusal error

	// Unavailable, if set, is the reply to every command on the data, such as
	// LOADING.
	Unavailable error
}

// ErrPaused, as a Refusal, makes writes wait for the next Role.
var ErrPaused = errors.New("writes are paused")
