package load

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/redcon"
)

func render(t *testing.T, command string, item uint32) string {
	rng := rand.NewPCG(1, 2)
	template, err := compile(command, rng)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := redcon.Parse(template.appendTo([]byte("x"), position{item: item}, item+1, 1000, rng)[1:])
	if err != nil {
		t.Fatal(err)
	}
	return string(bytes.Join(parsed.Args, []byte(" ")))
}

func TestTemplate(t *testing.T) {
	got := render(t, "X k:{key} m:{item}:{field}! {score} {random:9} {value:3}", 1234567)
	if !regexp.MustCompile(`^X k:0000001234 m:0001234567:00567! [1-9]\d{6} [\w+/]{9} [\w+/]{3}$`).MatchString(got) {
		t.Errorf("got %q", got)
	}
	seen := map[string]bool{}
	for item := range uint32(5000) {
		n := render(t, "{int}", item)
		if _, err := strconv.ParseInt(n, 10, 32); err != nil || n[0] == '0' || seen[n] {
			t.Fatalf("item %d gives %s, which is repeated or no int32", item, n)
		}
		seen[n] = true
	}
}

func TestSkimmerAtEverySplit(t *testing.T) {
	stream := []byte("+OK\r\n:-12\r\n$4\r\n-\r\n*\r\n$0\r\n\r\n$-1\r\n*-1\r\n*0\r\n_\r\n,1.5\r\n" +
		"*2\r\n*1\r\n$-1\r\n$1\r\na\r\n%1\r\n+k\r\n~1\r\n#t\r\n")
	for size := 1; size <= len(stream); size++ {
		var s skimmer
		total := 0
		for piece := range slices.Chunk(stream, size) {
			replies, err := s.feed(piece)
			if err != nil {
				t.Fatal(err)
			}
			total += replies
		}
		if total != 11 || s.misses != 4 {
			t.Fatalf("pieces of %d: %d replies and %d misses, want 11 and 4", size, total, s.misses)
		}
	}
}

func TestRun(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	var mu sync.Mutex
	seen := map[string]bool{}
	handle := func(conn redcon.Conn, command redcon.Command) {
		switch string(command.Args[0]) {
		case "PUT":
			mu.Lock()
			defer mu.Unlock()
			seen[string(command.Args[1])] = true
			conn.WriteBulk(command.Args[2])
		case "FAIL":
			conn.WriteError("ERR no")
		default:
			conn.WriteNull()
		}
	}
	go func() { _ = redcon.Serve(listener, handle, nil, nil) }()
	g, err := Dial(listener.Addr().(*net.TCPAddr).Port, 3, false)
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()

	// A batch is larger than a socket's buffer.
	job := Job{Commands: []string{"PUT {item} {value:300000}", "MISS"}, Items: 101, Depth: 45, Once: true}
	result, err := g.Run(context.Background(), job)
	mu.Lock()
	defer mu.Unlock()
	if err != nil || result.Replies != 202 || result.Misses != 101 || len(seen) != 101 {
		t.Errorf("got %+v, %v, with %d items seen", result, err, len(seen))
	}
	_, err = g.Run(context.Background(), Job{Commands: []string{"FAIL"}, Items: 1, Depth: 1})
	if err == nil || !strings.Contains(err.Error(), "ERR no") {
		t.Errorf("an error reply gave %v", err)
	}
}
