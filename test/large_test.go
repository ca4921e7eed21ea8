package test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// A large cluster opens its pub/sub links only when they are first needed.
func TestFirstMessagesOfALargeClusterArrive(t *testing.T) {
	f := startFleet(t, 10, 1)
	client := redis.NewClient(&redis.Options{Addr: f.Nodes[0].Addr()})
	defer client.Close()
	subscription := client.Subscribe(t.Context(), "news")
	if _, err := subscription.Receive(t.Context()); err != nil {
		t.Fatal(err)
	}
	f.restart(f.Nodes[9])
	f.grow()
	for _, node := range f.Nodes {
		f.ask(node, "publish", "news", node.Addr())
		got, err := subscription.ReceiveTimeout(t.Context(), 5*time.Second)
		if message, ok := got.(*redis.Message); !ok || message.Payload != node.Addr() {
			t.Fatalf("from %s: %v, %v", node.Addr(), got, err)
		}
	}
}
