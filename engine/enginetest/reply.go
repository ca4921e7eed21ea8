package enginetest

import "github.com/shoal/shoal/engine/enginetest/replies"

// Reply is a parsed reply.
type Reply = replies.Reply

// ParseReply returns the reply at the start of b, and the rest.
func ParseReply(b []byte) (reply Reply, rest []byte) { return replies.Parse(b) }
