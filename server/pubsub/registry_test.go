package pubsub

import (
	"strconv"
	"testing"

	"go.uber.org/zap"
	"pgregory.net/rapid"

	"github.com/shoal/shoal/cluster/relay"
	"github.com/shoal/shoal/internal/resp"
)

type testMailbox struct {
	waiting []*Run
	wakes   int
}

func (m *testMailbox) Put(run *Run) bool {
	m.waiting = append(m.waiting, run)
	return len(m.waiting) == 1
}

func (m *testMailbox) Wake() { m.wakes++ }

func TestRegistryMatchesModel(t *testing.T) {
	type subscription struct {
		who   int
		topic relay.Topic
	}
	topics := rapid.SampledFrom([]relay.Topic{
		{Kind: relay.Channel, Name: "a"}, {Kind: relay.Channel, Name: "b"}, {Kind: relay.ShardChannel, Name: "a"}, {Kind: relay.Pattern, Name: "[a]"},
	})
	rapid.Check(t, func(t *rapid.T) {
		r, model := New(relay.New(zap.NewNop())), map[subscription]bool{}
		var subscribers [4]Subscriber
		var mailboxes [len(subscribers)]testMailbox
		for i := range subscribers {
			subscribers[i].Mailbox = &mailboxes[i]
		}
		change := func(apply func(*Subscriber, relay.Kind, []byte), has bool) func(*rapid.T) {
			return func(t *rapid.T) {
				s := subscription{rapid.IntRange(0, len(subscribers)-1).Draw(t, "who"), topics.Draw(t, "topic")}
				apply(&subscribers[s.who], s.topic.Kind, []byte(s.topic.Name))
				model[s] = has
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"subscribe": change(r.Subscribe, true), "unsubscribe": change(r.Unsubscribe, false),
			"publish a batch": func(t *rapid.T) {
				var want [len(subscribers)]resp.Writer
				outbox := r.Outbox()
				for n, to := range rapid.SliceOf(topics.Filter(func(to relay.Topic) bool { return to.Kind != relay.Pattern })).Draw(t, "batch") {
					receivers := 0
					receive := func(who int, words ...string) {
						w := &want[who]
						w.RESP3 = who%2 == 0
						w.Push(len(words) + 2)
						for _, word := range append(words, to.Name, strconv.Itoa(n)) {
							w.BulkString(word)
						}
						receivers++
					}
					for who := range subscribers {
						if model[subscription{who, to}] {
							receive(who, map[relay.Kind]string{relay.Channel: "message", relay.ShardChannel: "smessage"}[to.Kind])
						}
						if model[subscription{who, relay.Topic{Kind: relay.Pattern, Name: "[a]"}}] && to == (relay.Topic{Name: "a"}) {
							receive(who, "pmessage", "[a]")
						}
					}
					if got := outbox.Publish(to.Kind, []byte(to.Name), []byte(strconv.Itoa(n))); got != receivers {
						t.Fatalf("%d receivers, want %d", got, receivers)
					}
				}
				outbox.Send()
				for who, m := range mailboxes {
					got := resp.Writer{RESP3: who%2 == 0}
					for _, run := range m.waiting {
						run.Write(&got)
					}
					if string(got.Buf) != string(want[who].Buf) || m.wakes != min(1, len(got.Buf)) {
						t.Fatalf("subscriber %d got %q with %d wakes, want %q", who, got.Buf, m.wakes, want[who].Buf)
					}
					mailboxes[who] = testMailbox{}
				}
			},
		})
	})
}
