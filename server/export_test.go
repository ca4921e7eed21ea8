package server

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

func TestSyncSendsStreamCommandsThatRedisTakes(t *testing.T) {
	n := start(t)
	c := n.dial()
	n.converse(c, `XADD s 9999999999999-0 f v -> "9999999999999-0"`)
	conn, err := net.Dial("tcp", n.address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
	in := bufio.NewReader(conn)
	length := func(kind string) (count int) {
		if _, err := fmt.Fscanf(in, kind+"%d\r\n", &count); err != nil {
			t.Fatal(err)
		}
		return count
	}
	take := func(count int) string {
		text := make([]byte, count)
		if _, err := io.ReadFull(in, text); err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	next := func() string {
		words := make([]string, length("*"))
		for i := range words {
			words[i] = strings.TrimSuffix(take(length("$")+2), "\r\n")
		}
		return strings.Join(words, " ")
	}
	fmt.Fprint(conn, "SYNC\r\n")
	take(length("$"))

	long := strings.Repeat("x", 3<<20)
	for _, step := range [][2]string{
		{"XADD s IDMP p 1 * f " + long, "XADD s 9999999999999-1 f " + long},
		{"XADD s NOMKSTREAM IDMP p 1 * f v", ""},
		{"XADD s IDMPAUTO p MAXLEN 2 * f v", "XADD s MAXLEN 2 9999999999999-2 f v"},
		{"XGROUP CREATE s now 0", "XGROUP CREATE s now 0"},
		{"XREADGROUP GROUP now block BLOCK 5 COUNT 1 STREAMS s >", "XREADGROUP GROUP now block COUNT 1 STREAMS s >"},
		{"XCLAIM s now b 0 9999999999999-1 JUSTID", "XCLAIM s now b 0 9999999999999-1 JUSTID"},
		{"XAUTOCLAIM s now c 0 0 JUSTID", "XAUTOCLAIM s now c 0 0 JUSTID"},
	} {
		if c.Do(strings.Fields(step[0])...); step[1] == "" {
			continue
		}
		got := next()
		for got == "PING" || got == "SELECT 0" {
			got = next()
		}
		if got != step[1] {
			t.Errorf("%.80s: got %.80s, want %.80s", step[0], got, step[1])
		}
	}
}
