package server

import (
	"regexp"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

func (n *testNode) match(got, pattern string) {
	n.t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		n.t.Errorf("got %s, want a match of %s", got, pattern)
	}
}

func TestCallsAreCountedOnceWhereverTheyRun(t *testing.T) {
	n := start(t)
	c, waiter := n.dial(), n.dial()
	n.send(waiter, "BLPOP jobs 0\r\n")
	n.awaitInfo(c, "blocked_clients", "1")
	n.send(c, "SET s x\r\nINCR s\r\nINCR\r\nINCR n\r\nMULTI\r\nINCR n\r\nTIME\r\nINCR s\r\nRPUSH jobs j\r\nEXEC\r\n")
	for range 10 {
		c.Next()
	}
	n.expect(waiter, `["jobs" "j"]`)
	n.match(info(c, "cmdstat_incr"), `^calls=4,usec=\d+,usec_per_call=[\d.]+,rejected_calls=1,failed_calls=2`)
	n.match(info(c, "cmdstat_blpop"), `^calls=1,`)
	n.match(info(c, "cmdstat_time"), `^calls=1,`)
	n.match(info(c, "errorstat_ERR")+" "+info(c, "total_error_replies"), `^count=3 3$`)
	n.match(info(c, "latency_percentiles_usec_incr"), `^p50=[\d.]+,p99=[\d.]+,p99.9=[\d.]+$`)
	n.match(c.Do("LATENCY", "HISTOGRAM", "incr").String(), `^\["incr" \["calls" 4 "histogram_usec" \[.* 4\]\]\]$`)
	n.converse(c, `CONFIG RESETSTAT -> OK`)
	n.match(info(c, "cmdstat_incr")+info(c, "errorstat_ERR"), `^$`)
}

func TestSecretsReachNeitherMonitorNorSlowLog(t *testing.T) {
	n := start(t, "--slowlog-log-slower-than", "0")
	c, monitor := n.dial(), n.dial()
	n.converse(monitor, `MONITOR -> OK`)
	for _, request := range []string{
		"AUTH hunter2", "AUTH u hunter2", "HELLO 2 AUTH u hunter2", "ACL SETUSER u >hunter2", "CONFIG SET hz 5 MasterAuth hunter2", "ACL DRYRUN u AUTH hunter2",
	} {
		c.Do(strings.Fields(request)...)
	}
	n.send(c, "SELECT 3\r\nSET \"a\\r\\n+b\" \"\\xff\\\"\"\r\nSELECT 0\r\n")
	for _, want := range []string{
		`"AUTH" "\(redacted\)"$`, `"AUTH" "\(redacted\)" "\(redacted\)"$`, `"HELLO" "2" "AUTH" "\(redacted\)" "\(redacted\)"$`, `"SELECT" "3"$`,
		`^\d+\.\d{6} \[3 127.0.0.1:\d+\] "SET" "a\\r\\n\+b" "\\xff\\""$`,
	} {
		n.match(monitor.Next().Text, want)
	}
	if log := n.dial().Do("SLOWLOG", "GET", "-1").String(); strings.Contains(log, "hunter2") || !strings.Contains(log, `"hz" "5" "MasterAuth" "(redacted)"`) {
		t.Errorf("the slow log is %s", log)
	}
}

func TestHotKeysRanksByTraffic(t *testing.T) {
	n := start(t)
	c := n.dial()
	n.converse(c, `
		HOTKEYS GET                           -> nil
		HOTKEYS START METRICS 1 NET COUNT 2   -> OK
		SET small v                           -> OK
		SET large 0123456789abcdef            -> OK
		GET large                             -> "0123456789abcdef"
		STRLEN z                              -> 0
		HOTKEYS RESET                         -> -ERR hotkey tracking session in progress, stop tracking first
		HOTKEYS STOP                          -> OK
		GET small                             -> "v"
	`)
	n.match(c.Do("HOTKEYS", "GET").String(), `"tracking-active" 0 .* "by-net-bytes" \["large" 99 "small" 36\]\]\]$`)
}

func TestPauseHoldsWritesAndExpiry(t *testing.T) {
	n := start(t)
	c, writer := n.dial(), n.dial()
	n.send(c, "MULTI\r\nSET brief v PX 1\r\nCLIENT PAUSE 60000 WRITE\r\nEXEC\r\n")
	n.expect(c, "OK", "QUEUED", "QUEUED", "[OK OK]")
	n.send(writer, "GET k\r\nSET k v\r\nGET k\r\n")
	n.expect(writer, "nil")
	n.awaitInfo(c, "blocked_clients", "1")
	n.converse(c, `
		GET k           -> nil
		CLIENT UNPAUSE  -> OK
	`)
	n.expect(writer, "OK", `"v"`)
	n.awaitInfo(c, "expired_keys", "1")
}

func TestClientReplySilencesOnlyReplies(t *testing.T) {
	n := start(t)
	c := n.dial()
	n.send(c, "CLIENT REPLY SKIP\r\nINCR n\r\nINCR n\r\nCLIENT REPLY OFF\r\nINCR n\r\nBLPOP none 0.01\r\nNOSUCH\r\nCLIENT REPLY ON\r\nINCR n\r\n")
	n.send(c, "CLIENT REPLY OFF\r\nSUBSCRIBE news\r\n")
	n.expect(c, "2", "OK", "4", `["subscribe" "news" 1]`)
}

func TestReloadKeepsTheDataAndTheLog(t *testing.T) {
	n := start(t, "--enable-debug-command", "yes", "--appendonly", "yes")
	enginetest.Converse(t, n.dial().Do, `
		DEBUG POPULATE 100 k 8  -> OK
		SELECT 2                -> OK
		INCR n                  -> 1
		DEBUG RELOAD            -> OK
		INCR n                  -> 2
		DEBUG LOADAOF           -> OK
		INCR n                  -> 3
		DEBUG LOADAOF           -> OK
		GET n                   -> "3"
		SELECT 0                -> OK
		GET k:99                -> "value:99"
		DBSIZE                  -> 100
	`)
}
