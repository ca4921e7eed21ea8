package enginetest

import (
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/internal/words"
)

// Script runs a conversation on a new Node. Each line is one of:
//
//	COMMAND args -> reply     the reply as Reply.String writes it
//	COMMAND args ~> reply     the same, once every array has been sorted
//	@resp3
//	@advance 100ms
//
// To check that the expected replies are Redis's, set SCRIPT_REDIS to the
// address of a Redis that may be flushed. A script then runs there instead, up
// to its first @advance.
func Script(t *testing.T, script string) {
	t.Helper()
	n := New(t)
	do, resp3 := n.Do, func() { n.Call.Reply.RESP3 = true }
	address := os.Getenv("SCRIPT_REDIS")
	if address != "" {
		do = Dial(t, address).Do
		resp3 = func() { do("HELLO", "3") }
		do("FLUSHALL")
	}
	for line := range strings.Lines(script) {
		switch line = strings.TrimSpace(line); {
		case line == "@resp3":
			resp3()
		case strings.HasPrefix(line, "@advance "):
			span, err := time.ParseDuration(strings.Fields(line)[1])
			if err != nil {
				t.Fatal(err)
			}
			if address != "" {
				return
			}
			n.Call.SetNow(n.Call.Now() + span.Milliseconds())
		default:
			Converse(t, do, line)
		}
	}
}

// Converse checks the command lines of a script against do.
func Converse(t testing.TB, do func(...string) Reply, script string) {
	t.Helper()
	for line := range strings.Lines(script) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		request, want, ordered := strings.Cut(line, " -> ")
		if !ordered {
			request, want, _ = strings.Cut(line, " ~> ")
		}
		split, err := words.Split([]byte(request))
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		args := make([]string, len(split))
		for i, word := range split {
			args[i] = string(word)
		}
		if got := do(args...).Format(!ordered); strings.TrimSpace(got) != strings.TrimSpace(want) {
			t.Errorf("%s\n\t got %s\n\twant %s", strings.TrimSpace(request), got, strings.TrimSpace(want))
		}
	}
}

// Client is a connection to a server, closed when the test ends.
type Client struct {
	net.Conn
	t      testing.TB
	unread []byte
}

// Dial connects to a server.
func Dial(t testing.TB, address string) *Client {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return &Client{Conn: conn, t: t}
}

// Do sends a command and returns its reply.
func (c *Client) Do(words ...string) Reply {
	c.t.Helper()
	args := make([][]byte, len(words)-1)
	for i, word := range words[1:] {
		args[i] = []byte(word)
	}
	if _, err := c.Write(resp.AppendCommand(nil, words[0], args...)); err != nil {
		c.t.Fatal(err)
	}
	return c.Next()
}

// Next returns the next reply, or the zero Reply if the server has hung up.
func (c *Client) Next() (reply Reply) {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(20 * time.Second))
	for {
		if reply, c.unread = ParseReply(c.unread); reply.Kind != 0 {
			return reply
		}
		buffer := make([]byte, max(4096, len(c.unread)))
		n, err := c.Read(buffer)
		if c.unread = append(c.unread, buffer[:n]...); os.IsTimeout(err) {
			c.t.Fatal("no reply came")
		} else if err != nil {
			return Reply{}
		}
	}
}
