package server

import (
	"slices"
	"strings"
	"testing"
)

// A transaction that arrives whole takes a shorter path, which must not show.
func TestPipelinedTransactionsAnswerAlike(t *testing.T) {
	lines := slices.Concat(strings.Split(
		"SET a 1,MULTI,INCR a,LPUSH a x,GET a,EXEC,GET a,MULTI,EXEC,EXEC,"+
			"MULTI,INCR a,MULTI,INCR a,EXEC,MULTI,INCR a,GET,EXEC,MULTI,INCR a,PING,EXEC,MULTI,INCR a,DISCARD,"+
			"WATCH a,INCR a,MULTI,INCR a,EXEC,MULTI,INCR a,EXEC,WATCH a,MULTI,INCR a,EXEC,"+
			"CONFIG SET maxmemory 1,MULTI,GET a,INCR a,EXEC,MULTI,GET a,EXEC,CONFIG SET maxmemory 0,MULTI", ","),
		slices.Repeat([]string{"INCR a"}, 100), []string{"EXEC", "GET a"})
	stepwise, pipelined := start(t), start(t)
	one, all := stepwise.dial(), pipelined.dial()
	pipelined.send(all, strings.Join(lines, "\r\n")+"\r\n")
	for i, line := range lines {
		if got, want := all.Next().String(), one.Do(strings.Fields(line)...).String(); got != want {
			t.Fatalf("request %d, %s: got %s, want %s", i, line, got, want)
		}
	}
	counts := func(info string) []string {
		fields := strings.FieldsFunc(info, func(r rune) bool { return r == ',' || r == '\n' })
		return slices.DeleteFunc(fields, func(field string) bool { return !strings.Contains(field, "calls=") })
	}
	if got, want := counts(all.Do("INFO", "commandstats").Text), counts(one.Do("INFO", "commandstats").Text); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("the commands were counted as %q, not %q", got, want)
	}
}
