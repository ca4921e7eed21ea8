package server

import (
	"strconv"
	"testing"
)

func TestReplicaResumesAfterABrokenLink(t *testing.T) {
	primary := start(t)
	p := primary.dial()
	p.Do("SET", "before", "1")
	r := start(t, "--replicaof", "127.0.0.1", strconv.Itoa(primary.config.Load().Port)).dial()
	primary.awaitInfo(r, "master_link_status", "up")
	primary.converse(p, `
		WAIT 1 0                  -> 1
		CLIENT KILL TYPE replica  -> 1
		SET after 2               -> OK
		WAIT 1 0                  -> 1
	`)
	primary.converse(r, `
		MGET before after  -> ["1" "2"]
		DEL before         -> -READONLY You can't write against a read only replica.
	`)
	if full, partial := info(p, "sync_full"), info(p, "sync_partial_ok"); full != "1" || partial != "1" {
		t.Errorf("%s full syncs and %s partial ones", full, partial)
	}
}

func TestBacklogIsNotCountedAgainstMaxmemory(t *testing.T) {
	primary := start(t, "--maxmemory", "2mb")
	p, r := primary.dial(), start(t, "--replicaof", "127.0.0.1", strconv.Itoa(primary.config.Load().Port)).dial()
	primary.awaitInfo(r, "master_link_status", "up")
	for value := string(make([]byte, 100_000)); len(value) > 99_900; value = value[1:] {
		if reply := p.Do("SET", "k", value); reply.Text != "OK" {
			t.Fatal(reply)
		}
	}
	number := func(field string) int {
		n, _ := strconv.Atoi(info(p, field))
		return n
	}
	if uncounted := number("mem_not_counted_for_evict"); uncounted < 9<<20 || number("used_memory") != uncounted+number("used_memory_startup")+number("used_memory_dataset") {
		t.Errorf("used_memory is %d, of which %d is not counted", number("used_memory"), uncounted)
	}
}
