package differential

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Ids are explicit and idle times are none or endless, so that no reply but a
// time depends on the clock. Approximate trims are in the engine's scripts,
// since a copy of a stream may be cut into other chunks.
var streamCommands = strings.NewReplacer(
	"$stream", "(stream0|stream0|stream0|stream0|stream1|stream1|stream1|$key)",
	"$id", "("+streamIDs+")",
	"$edge", "(-|+|-|+|"+streamIDs+")",
	"$group", "(g|g|g|h)",
	"$consumer", "(ann|bob|cy)",
	"$idle", "(0|0|100000000)",
	"$policy", "[KEEPREF|DELREF|ACKED]",
).Replace(`
	90 XADD (stream0|stream1) (0-*|1-*|1-*|2-*|2-*|2-*|$id) (a $member|a $int|{$member $member})
	XADD $stream [NOMKSTREAM] $policy (MAXLEN [=] $count|MINID $id) 2-* a 1
	6 XTRIM $stream (MAXLEN [=] $count|MINID $id) $policy
	XDEL $stream {$id}
	XDELEX $stream $policy IDS #{$id}
	XACKDEL $stream $group $policy IDS #{$id}
	4 XSETID $stream $id [ENTRIESADDED $count] [MAXDELETEDID $id]
	XLEN $stream
	20 (XRANGE|XREVRANGE) $stream $edge $edge [COUNT $count]
	XREAD [COUNT $count] STREAMS {$stream} ={(+|0|$id)}
	20 XGROUP CREATE $stream $group (0|0|$id) [MKSTREAM] [ENTRIESREAD $index]
	6 XGROUP SETID $stream $group $edge [ENTRIESREAD $index]
	1 XGROUP DESTROY $stream $group
	6 XGROUP (CREATECONSUMER|DELCONSUMER) $stream $group $consumer
	40 XREADGROUP GROUP $group $consumer [COUNT $count] [NOACK] [CLAIM 100000000] STREAMS $stream (>|>|>|0|$id)
	5 XREADGROUP GROUP $group $consumer STREAMS {$stream} ={(>|0)}
	XACK $stream $group {$id}
	XNACK $stream $group (SILENT|FAIL|FATAL) IDS #{$id} [RETRYCOUNT $count] [FORCE]
	20 XPENDING $stream $group [[IDLE $idle] $edge $edge $count [$consumer]]
	XCLAIM $stream $group $consumer $idle {$id} [RETRYCOUNT $count] [FORCE] [JUSTID] [LASTID $id]
	XAUTOCLAIM $stream $group $consumer $idle $edge [COUNT $count] [JUSTID]
	30 XINFO (STREAM $stream [FULL [COUNT $count]]|GROUPS $stream|CONSUMERS $stream $group)
	3 XCFGSET $stream [IDMP-DURATION (100|5000)] [IDMP-MAXSIZE $count]
	3 (DUMP $stream|TYPE $stream|OBJECT ENCODING $stream|COPY stream0 stream1 REPLACE)
	4 DEL $stream`)

const streamIDs = "0-1|1|1-1|1-2|2|2-1|2-2|2-3|2-4|2-5|2-6|2-8|2-11|2-15"

func (p pair) timeless(c command) string {
	got, want := p.both(c...)
	return differ(withoutTimes(got), withoutTimes(want))
}

// withoutTimes blanks what depends on the clock, or on how entries are chunked.
// A time that is not positive is kept, since that means never.
func withoutTimes(r reply) reply {
	isID := func(r reply) bool {
		millis, _, found := strings.Cut(r.text, "-")
		_, err := strconv.ParseUint(millis, 10, 64)
		return r.isString() && found && err == nil
	}
	named := []string{"idle", "inactive", "seen-time", "active-time", "radix-tree-keys", "radix-tree-nodes"}
	r.items = slices.Clone(r.items)
	for i, item := range r.items {
		// A pending entry is its id, its owner or fields if any, a time and a count.
		inPending := i > 0 && i == len(r.items)-2 && i <= 2 && isID(r.items[0])
		if item.header[0] == ':' && item.number() >= 0 && (inPending || i > 0 && slices.Contains(named, r.items[i-1].text)) {
			r.items[i] = reply{header: ":time"}
		} else {
			r.items[i] = withoutTimes(item)
		}
	}
	return r
}

func TestStreamReadersWait(t *testing.T) {
	server := start(t, *binary)
	reader, writer := connect(t, server), connect(t, server)
	writer.must("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
	for _, turn := range []struct{ read, write, want string }{
		{"XREADGROUP GROUP g ann BLOCK 9000 STREAMS s >", "XADD s 1 a first", "first"},
		{"XREAD BLOCK 9000 STREAMS none s $ $", "XADD s 2 a second", "second"},
		{"XREADGROUP GROUP g bob CLAIM 9000 STREAMS s >", "", "second"},
		{"XREADGROUP GROUP g cy BLOCK 9000 CLAIM 9000 STREAMS s >", "XNACK s g FAIL IDS 1 2", "second"},
		{"XACK s g 1", "", "1"},
		{"XREADGROUP GROUP g ann BLOCK 9000 CLAIM 100 STREAMS s >", "", "second"},
		{"XREADGROUP GROUP g ann BLOCK 9000 STREAMS s >", "DEL s", "NOGROUP"},
	} {
		replied := make(chan reply, 1)
		go func() { replied <- reader.do(strings.Fields(turn.read)...) }()
		if turn.write != "" {
			await(t, server, "the reader to block", func() bool { return strings.Contains(writer.must("INFO", "clients").text, "blocked_clients:1") })
			writer.must(strings.Fields(turn.write)...)
		}
		if got := (<-replied).String(); !strings.Contains(got, turn.want) {
			t.Errorf("%s: got %s, want %s in it", turn.read, got, turn.want)
		}
	}
}
