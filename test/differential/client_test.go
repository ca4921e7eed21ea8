package differential

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/redcon"

	"github.com/shoal/shoal/internal/launch"
)

type command []string

func (c command) name() string { return strings.ToUpper(c[0]) }

// has reports whether an argument is the given option.
func (c command) has(option string) bool {
	return slices.ContainsFunc(c[1:], func(arg string) bool { return strings.EqualFold(arg, option) })
}

// number returns an argument as an integer, or zero if it is missing or is not one.
func (c command) number(i int) int64 {
	if i >= len(c) {
		return 0
	}
	n, err := strconv.ParseInt(c[i], 10, 64)
	if err != nil {
		return 0
	}
	return n
}

func (c command) String() string {
	words := slices.Clone(c)
	for i, word := range words {
		if quoted := strconv.Quote(word); word == "" || strings.Contains(word, " ") || len(quoted) != len(word)+2 {
			words[i] = quoted
		}
	}
	return shorten(strings.Join(words, " "))
}

func shorten(text string) string {
	const limit = 400
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s... (%d bytes)", text[:limit], len(text))
}

// reply keeps everything that a frame says, so equal strings mean equal bytes.
type reply struct {
	header string // The first line, with its type byte.
	text   string // A string's bytes, or else the rest of the header.
	items  []reply
}

func (r reply) isError() bool  { return r.header[0] == '-' }
func (r reply) isString() bool { return r.header[0] == '$' && r.header != "$-1" }
func (r reply) number() int64  { return command{r.text}.number(0) }

func (r reply) String() string {
	switch {
	case r.isString():
		return strconv.Quote(r.text)
	case len(r.items) > 0:
		return r.header + fmt.Sprint(r.items)
	}
	return r.header
}

// groups returns the items, size at a time, in sorted order.
func (r reply) groups(size int) []string {
	var groups []string
	for group := range slices.Chunk(r.items, size) {
		groups = append(groups, fmt.Sprint(group))
	}
	slices.Sort(groups)
	return groups
}

type client struct {
	t      *testing.T
	server *launch.Server
	conn   net.Conn
	in     *bufio.Reader
}

func connect(t *testing.T, server *launch.Server) *client {
	conn, err := net.Dial("tcp", server.Addr())
	if err != nil {
		t.Fatalf("%v\n%s", err, server.LogTail())
	}
	t.Cleanup(func() { conn.Close() })
	return &client{t, server, conn, bufio.NewReader(conn)}
}

func (c *client) do(args ...string) reply {
	request := redcon.AppendArray(nil, len(args))
	for _, arg := range args {
		request = redcon.AppendBulkString(request, arg)
	}
	var r reply
	err := c.conn.SetDeadline(time.Now().Add(30 * time.Second))
	if err == nil {
		_, err = c.conn.Write(request)
	}
	if err == nil {
		r, err = c.read()
	}
	if err != nil {
		c.t.Fatalf("seed %d: %s: %v\nThe log of %s ends:\n%s", *seed, command(args), err, c.server.Binary, c.server.LogTail())
	}
	return r
}

// must is do for a command that has to succeed.
func (c *client) must(args ...string) reply {
	r := c.do(args...)
	if r.isError() {
		c.t.Fatalf("seed %d: %s answered %s with %s", *seed, c.server.Binary, command(args), r)
	}
	return r
}

func (c *client) read() (reply, error) {
	line, err := c.in.ReadString('\n')
	if err != nil {
		return reply{}, err
	}
	header, ok := strings.CutSuffix(line, "\r\n")
	if !ok || header == "" {
		return reply{}, fmt.Errorf("malformed reply %q", line)
	}
	r := reply{header: header, text: header[1:]}
	length := int(r.number())
	switch header[0] {
	case '$', '=':
		if length < 0 {
			break
		}
		body := make([]byte, length+2)
		if _, err := io.ReadFull(c.in, body); err != nil {
			return r, err
		}
		if r.text, ok = strings.CutSuffix(string(body), "\r\n"); !ok {
			return r, fmt.Errorf("string %q overruns its length", body)
		}
	case '%':
		length *= 2
		fallthrough
	case '*', '~', '>':
		for range length {
			item, err := c.read()
			if err != nil {
				return r, err
			}
			r.items = append(r.items, item)
		}
	}
	return r, nil
}
