package embedded_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/embedded"
)

func ExampleStart() {
	node, err := embedded.Start("--maxmemory", "64mb")
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	client := redis.NewClient(&redis.Options{Addr: node.Addr(), Password: os.Getenv("SHOAL_PASSWORD")})
	defer client.Close()
	ctx := context.Background()
	client.Set(ctx, "greeting", "hello", 0)
	fmt.Println(client.Get(ctx, "greeting").Val())
	// Output: hello
}

func TestOnlyANamedFolderKeepsData(t *testing.T) {
	temporary, dir := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	t.Setenv("SHOAL_PASSWORD", "")
	for i, step := range []struct {
		args []string
		want int64
	}{{nil, 1}, {nil, 1}, {[]string{"--dir", dir}, 1}, {[]string{"--dir", dir}, 2}} {
		node, err := embedded.Start(step.args...)
		if err != nil {
			t.Fatal(err)
		}
		client := redis.NewClient(&redis.Options{Addr: node.Addr()})
		if got, err := client.Incr(t.Context(), "runs").Result(); got != step.want {
			t.Errorf("run %d counted %d, %v", i, got, err)
		}
		if err := errors.Join(client.Close(), node.Close(), node.Close()); err != nil {
			t.Errorf("run %d: %v", i, err)
		}
	}
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestStartSaysWhatIsWrong(t *testing.T) {
	first, err := embedded.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	_, port, _ := net.SplitHostPort(first.Addr())
	for want, args := range map[string][]string{"maxmemory": {"--maxmemory", "lots"}, "cannot listen": {"--port", port}} {
		if _, err := embedded.Start(args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v", args, err)
		}
	}
}
