package server

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/testcert"
)

func certificate(t *testing.T, name string) *testcert.Files {
	files, err := testcert.Write(t.TempDir(), name)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// startSecure returns the TLS port too.
func startSecure(t *testing.T, files *testcert.Files, flags ...string) (*testNode, string) {
	port, err := launch.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return start(t, append(append(files.Flags(), "--tls-port", strconv.Itoa(port)), flags...)...), strconv.Itoa(port)
}

func dialSecure(t *testing.T, port string, config *tls.Config) *redis.Client {
	c := redis.NewClient(&redis.Options{Addr: net.JoinHostPort("127.0.0.1", port), TLSConfig: config, MaxRetries: -1, DialerRetries: 1, ReadTimeout: 20 * time.Second})
	t.Cleanup(func() { c.Close() })
	return c
}

func TestTLSCarriesEveryKindOfTraffic(t *testing.T) {
	files, ctx := certificate(t, "app"), context.Background()
	n, port := startSecure(t, files)
	c, plain := dialSecure(t, port, files.Client), n.dial()

	large := strings.Repeat("0123456789", 1<<20)
	replies, err := c.Pipelined(ctx, func(p redis.Pipeliner) error {
		p.Set(ctx, "large", large, 0)
		p.BLPop(ctx, time.Second, "none") // What follows arrives during the wait.
		for range 5000 {
			p.Incr(ctx, "n")
		}
		p.Get(ctx, "large")
		return nil
	})
	if last := len(replies) - 1; replies[last].(*redis.StringCmd).Val() != large || replies[last-1].(*redis.IntCmd).Val() != 5000 {
		t.Fatalf("the pipeline went wrong: %v", err)
	}

	subscription := c.Subscribe(ctx, "news")
	defer subscription.Close()
	if _, err := subscription.Receive(ctx); err != nil {
		t.Fatal(err)
	}
	n.converse(plain, `PUBLISH news hello -> 1`)
	if message, err := subscription.ReceiveMessage(ctx); err != nil || message.Payload != "hello" {
		t.Errorf("got %v, %v", message, err)
	}
}

func TestClientCertificatesDecideWhoGetsIn(t *testing.T) {
	files, other, ctx := certificate(t, "app"), certificate(t, "app"), context.Background()
	n, port := startSecure(t, files, "--tls-auth-clients-user", "CN", "--user", "app", "on", ">unused", "+acl")
	if user, err := dialSecure(t, port, files.Client).Do(ctx, "ACL", "WHOAMI").Text(); user != "app" {
		t.Errorf("the certificate's user is %q: %v", user, err)
	}
	none, foreign := files.Client.Clone(), files.Client.Clone()
	none.Certificates, foreign.Certificates = nil, other.Client.Certificates
	for name, config := range map[string]*tls.Config{"no certificate": none, "a foreign one": foreign, "no TLS": nil} {
		if dialSecure(t, port, config).Ping(ctx).Err() == nil {
			t.Errorf("a client with %s was served", name)
		}
	}

	admin := n.dial()
	n.match(admin.Do("CONFIG", "SET", "tls-key-file", other.Key).String(), "private key does not match")
	n.match(admin.Do("CONFIG", "SET", "tls-key-file", other.Key, "tls-cert-file", other.Cert, "tls-auth-clients", "optional").String(), "^OK$")
	none.RootCAs = other.Client.RootCAs
	if user, err := dialSecure(t, port, none).Do(ctx, "ACL", "WHOAMI").Text(); user != "default" {
		t.Errorf("after the change of certificate, got %q: %v", user, err)
	}
}

func TestReplicaLogsInOverTLS(t *testing.T) {
	files := certificate(t, "node")
	primary, port := startSecure(t, files, "--user", "copier", "on", ">pw", "+psync")
	replica := start(t, append(files.Flags(), "--tls-replication", "yes", "--masteruser", "copier", "--masterauth", "pw", "--replicaof", "127.0.0.1", port)...)
	replica.awaitInfo(replica.dial(), "master_link_status", "up")
	primary.converse(primary.dial(), "SET k v -> OK\nWAIT 1 0 -> 1")
	replica.converse(replica.dial(), `GET k -> "v"`)
}

func TestClusterAnswersInTheAskersPorts(t *testing.T) {
	files, ctx := certificate(t, "node"), context.Background()
	n, port := startSecure(t, files, "--cluster-enabled", "yes")
	plain := n.dial()
	n.converse(plain, `CLUSTER ADDSLOTSRANGE 0 16383 -> OK`)
	_, plainPort, _ := net.SplitHostPort(n.address)
	n.match(plain.Do("CLUSTER", "SHARDS").String(), `"port" `+plainPort+` "tls-port" `+port+` `)
	n.match(plain.Do("CLUSTER", "NODES").Text, ":"+plainPort+"@")
	n.match(dialSecure(t, port, files.Client).ClusterNodes(ctx).Val(), ":"+port+"@")
}

func TestUnixSocketIsPrivateAndReplacesAStaleOne(t *testing.T) {
	dir, err := os.MkdirTemp("", "") // A test's own folder can be too long a path for a socket.
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "s")
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	stale.SetUnlinkOnClose(false)
	stale.Close()

	n := start(t, "--unixsocket", path)
	c := redis.NewClient(&redis.Options{Network: "unix", Addr: path})
	defer c.Close()
	n.match(c.Do(context.Background(), "CLIENT", "INFO").String(), " addr="+path+":0 .* flags=U ")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v", info, err)
	}
	if _, err := listenOnPath(path, 0o700); err == nil {
		t.Error("a second listener took a socket that is in use")
	}
}
