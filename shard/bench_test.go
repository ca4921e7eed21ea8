package shard

import (
	"fmt"
	"time"

	"github.com/shoal/shoal/internal/hashslot"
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

func BenchmarkTransfer(b *testing.B) {
	const keys = 1_000_000
	moving := new(hashslot.Set)
	for slot := range hashslot.Count / 3 {
		moving.Add(slot)
	}
	source, journal := newKeyspace(b, Options{Clustered: true}), &memoryJournal{}
	source.SetSlots(&Slots{Owned: *moving, Transfers: map[string]Transfer{"m": {Slots: moving}}})
	for u, i := newUser(source), 0; i < 3*keys; i++ {
		u.do("SET", fmt.Sprintf("key:%010d", i), fmt.Sprintf("v%031d", i))
	}
	var sending, receiving time.Duration
	for b.Loop() {
		target := newKeyspace(b, Options{Clustered: true})
		target.SetSlots(&Slots{Transfers: map[string]Transfer{"m": {Slots: moving, Inbound: true}}})
		out, _ := source.BeginOutflow("m", &memoryTail{journal: journal})
		in, _ := target.BeginInflow("m")
		for !out.Copied() {
			began := time.Now()
			err := out.Copy()
			copied := time.Now()
			for _, piece := range out.Take(out.Copied()) {
				_, err = in.Apply(piece.Commands)
				out.Recycle(piece)
			}
			if sending, receiving = sending+copied.Sub(began), receiving+time.Since(copied); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(sending)/float64(b.N*keys), "send-ns/key")
	b.ReportMetric(float64(receiving)/float64(b.N*keys), "receive-ns/key")
}
