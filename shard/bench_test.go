package shard

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// BenchmarkBatches times commands without a socket, for profiling. The figures
// that count come from bench/.
func BenchmarkBatches(b *testing.B) {
	const items = 1_000_000
	for _, pair := range [][2]string{
		{"SET key:# value", "GET key:#"}, {"SET key:# value", "SET key:# other"}, {"SET key:# 5", "INCR key:#"},
		{"HSET h fld:# v", "HSET h fld:# w"}, {"ZADD z # mem:#", "ZRANK z mem:#"},
	} {
		b.Run(pair[1], func(b *testing.B) {
			u := newUser(newKeyspace(b, Options{}))
			request := func(template string, i int) Request {
				return u.request(strings.Fields(strings.ReplaceAll(template, "#", fmt.Sprintf("%010d", i)))...)
			}
			requests := make([]Request, items)
			for i := range requests {
				_, err := u.Run([]Request{request(pair[0], i)}, &u.ahead)
				u.take(err)
				requests[i] = request(pair[1], rand.IntN(items))
			}
			b.ResetTimer()
			for done := 0; done < b.N; done += BatchSize {
				u.reply.Buf = u.reply.Buf[:0]
				_, _ = u.Run(requests[done%items:][:BatchSize], &u.ahead)
			}
		})
	}
}
