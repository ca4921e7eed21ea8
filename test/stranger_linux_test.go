package test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/internal/launch"
)

const (
	// isolatedBinary names the node's binary, to a test that runs in namespaces of its own.
	isolatedBinary = "SHOAL_TEST_ISOLATED"
	// The two ends of a link that leads nowhere else.
	nodeHost, strangerHost = "192.0.2.1", "192.0.2.2"
)

// isolate runs the test again with its own network and processes. It returns the node's binary there, and "" here.
func isolate(t *testing.T) string {
	if binary := os.Getenv(isolatedBinary); binary != "" {
		return binary
	}
	inside := func(name string, args ...string) *exec.Cmd {
		command := exec.Command(name, args...)
		command.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		return command
	}
	if output, err := inside("ip", "link", "add", "type", "veth").CombinedOutput(); err != nil {
		t.Skipf("cannot make a network namespace with a link: %v %s", err, output)
	}
	binary, err := launch.Shoal()
	if err != nil {
		t.Fatal(err)
	}
	again := inside(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m", "-test.v")
	again.Env = append(os.Environ(), isolatedBinary+"="+binary, "SHOAL_PASSWORD=")
	if output, err := again.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("%v\n%s", err, output)
	}
	return ""
}

func ip(t *testing.T, args string) {
	if output, err := exec.Command("ip", strings.Fields(args)...).CombinedOutput(); err != nil {
		t.Errorf("ip %s: %v %s", args, err, output)
	}
}

// otherMachine returns a function that runs work on a thread in a second network namespace, linked to this one.
func otherMachine(t *testing.T) (there func(work func())) {
	works := make(chan func())
	t.Cleanup(func() { close(works) })
	go func() {
		runtime.LockOSThread()
		for work := range works {
			work()
		}
	}()
	there = func(work func()) {
		done := make(chan struct{})
		works <- func() { work(); close(done) }
		<-done
	}
	var thread int
	var err error
	there(func() { thread, err = syscall.Gettid(), syscall.Unshare(syscall.CLONE_NEWNET) })
	if err != nil {
		t.Fatal(err)
	}
	ip(t, "link add near type veth peer name far netns "+strconv.Itoa(thread))
	attach := func(device, host string) {
		ip(t, "link set lo up")
		ip(t, "address add "+host+"/24 dev "+device)
		ip(t, "link set "+device+" up")
	}
	attach("near", nodeHost)
	there(func() { attach("far", strangerHost) })
	return there
}

// exchange sends a request and returns all that comes before the node hangs up.
func exchange(host string, port int, request string) string {
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(host, strconv.Itoa(port)), 20*time.Second)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "closed"
	} else if err != nil {
		return err.Error()
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	_, _ = io.WriteString(conn, request)
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

// plainCall is how a node without a secret opens a call on the bus.
func plainCall() string {
	greeting := fmt.Sprintf(`{"Purpose":"call","From":%q}`, topology.NewID[topology.NodeID]())
	return "SHOALBUS" + string(binary.BigEndian.AppendUint32(nil, uint32(len(greeting)))) + "\x01" + greeting + "\x00\x00\x00\x02\x00{}"
}

func callWithSecret(secret string, port int) error {
	ours, err := bus.Listen(bus.Options{Self: topology.NewID[topology.NodeID](), Bind: []string{strangerHost}, Secret: secret, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer ours.Close()
	ours.Serve(nil) // Nobody dials it.
	_, err = ours.Call(context.Background(), net.JoinHostPort(nodeHost, strconv.Itoa(port)), []byte("{}"))
	return err
}

// exposure is one way to set a node up.
type exposure struct {
	port                int
	password            string
	wildcard, clustered bool
}

func (e exposure) httpPort() int { return e.port + 1000 }
func (e exposure) busPort() int  { return e.port + 10000 }

func (e exposure) start(t *testing.T, binary string) *redis.Client {
	args := []string{"--port", strconv.Itoa(e.port), "--http-port", strconv.Itoa(e.httpPort()), "--dir", t.TempDir()}
	address := "127.0.0.1:" + strconv.Itoa(e.port)
	if e.password != "" {
		args = append(args, "--requirepass", e.password)
	}
	if e.wildcard {
		args = append(args, "--bind", "0.0.0.0")
	}
	if e.clustered {
		args = append(args, "--cluster-enabled", "yes", "--cluster-seeds", address)
	}
	node := exec.Command(binary, args...)
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	owner := redis.NewClient(&redis.Options{Addr: address, Password: e.password})
	t.Cleanup(func() { _, _, _ = owner.Close(), node.Process.Kill(), node.Wait() })
	return owner
}

// visit tries every port from the other machine.
func (e exposure) visit(t *testing.T) {
	expect := func(what, got, ifOpen, ifGuarded string) {
		want := ifGuarded
		if !e.wildcard {
			want = "closed"
		} else if e.password == "" {
			want = ifOpen
		}
		if !strings.HasPrefix(got, want) || strings.Contains(got, "treasure") {
			t.Errorf("%+v: %q got %.300q, want %q", e, what, got, want)
		}
	}
	for _, request := range []string{
		"GET key", "SET key theirs", "FLUSHALL", "INFO", "CONFIG SET protected-mode no", "ACL SETUSER default nopass", "EVAL return 0",
		"SUBSCRIBE news", "MONITOR", "SYNC", "PSYNC ? -1", "CLUSTER NODES", "CLUSTER RESET", "HELLO 3", "SHUTDOWN",
	} {
		expect(request, exchange(nodeHost, e.port, request+"\r\nQUIT\r\n"), "-DENIED", "-NOAUTH")
	}
	expect("a guess", exchange(nodeHost, e.port, "AUTH default guess\r\nGET key\r\nQUIT\r\n"), "-DENIED", "-WRONGPASS")

	get := func(path string) string {
		return exchange(nodeHost, e.httpPort(), "GET "+path+" HTTP/1.0\r\nHost: localhost\r\nX-Forwarded-For: 127.0.0.1\r\n\r\n")
	}
	for _, path := range []string{"/", "/state", "/metrics"} {
		expect(path, get(path), "HTTP/1.0 403", "HTTP/1.0 401")
	}
	expect("a ticket", get("/state?user=default&until=9999999999&ticket=00"), "HTTP/1.0 403", "HTTP/1.0 403")
	expect("a probe", get("/healthz"), "HTTP/1.0 200", "HTTP/1.0 200")

	if !e.clustered {
		return
	}
	got := exchange(nodeHost, e.busPort(), plainCall())
	if len(got) > len("SHOALBUS") {
		t.Errorf("%+v: the bus said %q", e, got)
	}
	// A reset may overtake the preface.
	if got != "" {
		expect("a call", got, "SHOALBUS", "SHOALTLS")
	}
	if !e.wildcard {
		return
	}
	if err := callWithSecret("guess", e.busPort()); err == nil || e.password != "" && !bus.Misconfigured(err) {
		t.Errorf("%+v: a call with a wrong secret gave %v", e, err)
	}
}

func TestStrangerOnAnotherAddressGetsNothing(t *testing.T) {
	binary := isolate(t)
	if binary == "" {
		return
	}
	there := otherMachine(t)
	owners := map[exposure]*redis.Client{}
	for i := range 8 {
		e := exposure{port: 7000 + i, password: []string{"", guardPassword}[i&1], wildcard: i&2 != 0, clustered: i&4 != 0}
		owners[e] = e.start(t, binary)
	}
	for e, owner := range owners {
		for owner.Set(t.Context(), "key", "treasure", 0).Err() != nil {
			time.Sleep(10 * time.Millisecond)
		}
		there(func() { e.visit(t) })
		if got, err := owner.Get(t.Context(), "key").Result(); got != "treasure" {
			t.Errorf("%+v: the key is now %q, %v", e, got, err)
		}

		// The same requests work for those who have the right.
		if e.clustered && e.password == "" && !strings.Contains(exchange("127.0.0.1", e.busPort(), plainCall()), `"Cluster"`) {
			t.Errorf("%+v: the bus takes no call from loopback", e)
		}
		if e.wildcard && e.password != "" {
			there(func() {
				if got := exchange(nodeHost, e.port, fmt.Sprintf("AUTH %q\r\nGET key\r\nQUIT\r\n", e.password)); !strings.Contains(got, "treasure") {
					t.Errorf("%+v: the password gave %q", e, got)
				}
				if err := callWithSecret(e.password, e.busPort()); e.clustered && err != nil {
					t.Errorf("%+v: a call with the secret gave %v", e, err)
				}
			})
		}
	}
}
