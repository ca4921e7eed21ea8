package server

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/engine/enginetest"
)

// hostPort returns an address as MIGRATE takes it.
func hostPort(address string) string { return strings.Replace(address, ":", " ", 1) }

func TestMigrate(t *testing.T) {
	source, target := start(t), start(t, "--requirepass", "secret")
	from, to := source.dial(), target.dial()
	source.converse(from, fmt.Sprintf(`
		SET a 1 EX 1000                           -> OK
		RPUSH b x y                               -> 2
		MSET c 3 d 4 e 5                          -> OK
		MIGRATE %[1]s a 1 5000 AUTH secret        -> OK
		MIGRATE %[1]s b 1 5000                    -> -ERR Target instance replied with error: NOAUTH Authentication required.
		MIGRATE %[1]s b 99 5000 AUTH secret       -> -ERR Target instance replied with error: ERR DB index is out of range
		MIGRATE %[1]s b 1 5000 COPY AUTH2 default secret -> OK
		RPUSH b z                                 -> 3
		MIGRATE %[1]s "" 1 5000 AUTH secret KEYS a b c c -> -ERR Target instance replied with error: BUSYKEY Target key name already exists.
		EXISTS a b c                              -> 1
		MIGRATE %[1]s b 1 5000 REPLACE AUTH secret -> OK
		MIGRATE %[1]s b 1 5000 AUTH secret        -> NOKEY
		MULTI                                     -> OK
		MIGRATE %[1]s d 1 5000 AUTH secret        -> QUEUED
		SET d later                               -> QUEUED
		EXEC                                      -> [OK OK]
		EVAL "return redis.call('migrate', unpack(ARGV))" 0 %[1]s e 1 5000 AUTH secret -> OK
		KEYS *                                    -> ["d"]
	`, hostPort(target.address)))
	target.converse(to, `
		AUTH secret     -> OK
		DBSIZE          -> 0
		SELECT 1        -> OK
		MGET a c d e    -> ["1" "3" "4" "5"]
		EXPIRE a 900 LT -> 1
		EXPIRE a 1 NX   -> 0
		LRANGE b 0 -1   -> ["x" "y" "z"]
		CLIENT KILL TYPE normal -> 3
	`)
	source.converse(from, "MIGRATE "+hostPort(target.address)+" d 2 5000 AUTH secret -> OK")
}

func TestMigrateOverTLS(t *testing.T) {
	files := certificate(t, "node")
	source, _ := startSecure(t, files, "--tls-cluster", "yes", "--cluster-secret", "s")
	target, port := startSecure(t, files)
	source.converse(source.dial(), "SET a 1 -> OK\nMIGRATE 127.0.0.1 "+port+" a 0 5000 -> OK")
	target.converse(target.dial(), `GET a -> "1"`)
}

// slowTarget answers SELECT, and returns its connection once a RESTORE has come.
func slowTarget(t *testing.T) (address string, restoring func() net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return hostPort(listener.Addr().String()), func() net.Conn {
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
		for lines := bufio.NewScanner(conn); lines.Scan() && lines.Text() != "RESTORE"; {
			if lines.Text() == "SELECT" {
				_, _ = io.WriteString(conn, replyOK)
			}
		}
		return conn
	}
}

func TestMigrateHoldsOnlyItsKeys(t *testing.T) {
	n := start(t)
	address, restoring := slowTarget(t)
	mover, other, popper := n.dial(), n.dial(), n.dial()
	n.converse(other, "MSET a 1 b 1 c 1 -> OK\nRPUSH list old -> 1")
	n.send(popper, "BLMOVE source list LEFT LEFT 0\r\n")
	n.awaitInfo(other, "blocked_clients", "1")
	n.send(mover, "MIGRATE "+address+` "" 0 20000 KEYS a b c list`+"\r\n")
	target := restoring()
	n.converse(other, `
		SET {a}near 1      -> OK
		MGET a b           -> ["1" "1"]
		RPUSH source new   -> 1
	`)
	var writers []*enginetest.Client
	for _, request := range []string{"INCR a", "MULTI\r\nINCR b\r\nEXEC", `EVAL "return redis.call('del','c')" 0`} {
		writers = append(writers, n.dial())
		n.send(writers[len(writers)-1], request+"\r\n")
	}
	n.awaitInfo(other, "blocked_clients", "4")
	_, _ = io.WriteString(target, replyOK+"-ERR no\r\n"+replyOK+replyOK)
	n.expect(mover, "-ERR Target instance replied with error: ERR no")
	n.expect(writers[0], "1")
	n.expect(writers[1], "OK", "QUEUED", "[2]")
	n.expect(writers[2], "0")
	n.expect(popper, `"new"`)
	n.converse(other, `LRANGE list 0 -1 -> ["new"]`)
}

func TestMigrateKeepsWhatWasNotAcknowledged(t *testing.T) {
	n := start(t)
	c := n.dial()
	n.converse(c, "SET a 1 -> OK")
	for _, answer := range []string{"", ":1\r\n", "HTTP/1.1 400 Bad Request\r\n", strings.Repeat("-", 10000)} {
		address, restoring := slowTarget(t)
		n.send(c, "MIGRATE "+address+" a 0 300\r\n")
		_, _ = io.WriteString(restoring(), answer)
		n.expect(c, "-IOERR error or timeout reading to target instance")
	}
	n.converse(c, "MIGRATE 127.0.0.1 99999 a 0 100 -> -IOERR error or timeout connecting to the client\nINCR a -> 2")
}
