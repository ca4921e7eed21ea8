package shard

import (
	"context"
	"errors"
	"testing"
)

// block returns once the command is queued. Its outcome comes on the channel.
func (u *user) block(ctx context.Context, words ...string) <-chan error {
	queued, outcome := make(chan struct{}), make(chan error, 1)
	go func() { outcome <- u.Block(ctx, new(u.request(words...)), &u.ahead, func() { close(queued) }) }()
	<-queued
	return outcome
}

func TestWaiterOwesNothingToTheTermItWaitedIn(t *testing.T) {
	k, ended := newKeyspace(t, Options{Databases: 1}), errors.New("the term has ended")
	k.SetRole(Role{Journal: &memoryJournal{lost: ended}})
	pusher, served, refused := newUser(k), newUser(k), newUser(k)
	first, second := served.block(t.Context(), "BLPOP", "q", "0"), refused.block(t.Context(), "BLPOP", "q", "0")
	pusher.do("SET", "q", "no list")
	pusher.do("DEL", "q")

	next := &memoryJournal{}
	k.SetRole(Role{Journal: next})
	pusher.do("RPUSH", "q", "a")
	if err := errors.Join(<-first, served.Settle()); err != nil || next.awaited != next.End() {
		t.Errorf("the pop ended with %v, and waited for %d of %d", err, next.awaited, next.End())
	}
	k.SetRole(Role{Journal: &memoryJournal{lost: ended}, Follower: true})
	if refusal, err := <-second, refused.Settle(); !errors.Is(refusal, ErrReadOnly) || err != nil {
		t.Errorf("the refusal was %v, and settling it gave %v", refusal, err)
	}
}

func TestQueueOfAnEmptiedKeyIsLeftAlone(t *testing.T) {
	k := newKeyspace(t, Options{Databases: 1})
	pusher := newUser(k)
	pusher.do("XGROUP", "CREATE", "{q}stream", "g", "$", "MKSTREAM")
	reader := newUser(k).block(t.Context(), "XREADGROUP", "GROUP", "g", "c", "BLOCK", "0", "STREAMS", "{q}stream", ">")
	popper := newUser(k).block(t.Context(), "BLPOP", "q", "0")
	key := keyName{0, "q"}
	l := k.laneOfKey(key)
	l.Lock()
	first := l.nextWaiter(key, nil).Value.(*waiter)
	l.Unlock()
	if stays, more := pusher.offer(first, key); !stays || more {
		t.Errorf("the waiter stays: %v; those behind it are tried: %v", stays, more)
	}
	pusher.do("DEL", "{q}stream")
	pusher.do("RPUSH", "q", "a")
	if err := errors.Join(<-reader, <-popper); err != nil {
		t.Error(err)
	}
}
