package test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/testcert"
)

const (
	guardPassword = "open sesame"
	unrulyName    = "unruly\x1b[2J\r\n\xff"
)

// subcommands has a use of each. In it, URL is a cluster with a password, and TLS the flags that it takes.
var subcommands = []struct {
	name, args string
	// text and asJSON are parts of the two outputs.
	text, asJSON string
	// completes is the words typed, and then what the shell should offer.
	completes string
}{
	{"health", "URL TLS", "is ready", `"ready": true`, "--no --node"},
	{"status", "URL TLS", "2 of 2 nodes up", `"healthy": true`, "--wa --watch"},
	{"import", "SOURCE --to URL TLS --replace", "imported and verified 1 keys", `"copied_keys": 1`, "--fo --follow"},
	{"census", "URL TLS", `unruly\x1b[2J\r\n\xff`, `unruly\\x1b[2J\\r\\n\\xff`, "--co --compare"},
	{"config set", "URL timeout 300 TLS", `timeout "300"`, `"value": "300"`, "URL maxmemory-p maxmemory-policy"},
	{"config list", "TLS URL", `timeout "300"`, `"unchecked": {}`, "--js --json"},
	{"config unset", "URL timeout TLS", "timeout", `"was_set"`, "URL time timeout"},
	{"rebalance", "URL TLS", "even already", `"steps": []`, "--by m memory"},
	{"remove", "URL NODE TLS --dry-run", "Move 8,192 slots", `"action": "move"`, "--dr --dry-run"},
	{"drill", "attach --addr URL TLS --inject true --heal true", "Drill attach", `"scenario": "attach"`, "cr crash"},
	{"cluster", "--shards 1 --replicas 0 --port PORT --http-port 0 --dir DIR", "Ctrl-C", `"pid":`, "--sh --shards"},
}

type guarded struct {
	t      *testing.T
	binary string
	words  map[string][]string
}

// startGuarded starts two shards, and returns the words for their plain and their TLS ports.
func startGuarded(t *testing.T) (plain, secure guarded) {
	source := startStandalone(t)
	certificate, err := testcert.Write(t.TempDir(), "node")
	if err != nil {
		t.Fatal(err)
	}
	first := freePorts(t, 4)
	address := func(i int) string { return "127.0.0.1:" + strconv.Itoa(first+i) }
	for i := range 2 {
		node, err := launch.Start(launch.Options{Binary: source.Binary, Port: first + i, Args: append(certificate.Flags(), "--requirepass", guardPassword,
			"--tls-port", strconv.Itoa(first+2+i), "--cluster-enabled", "yes", "--cluster-replicas", "0", "--cluster-seeds", address(0)+","+address(1))})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(node.Close)
	}
	for i := range 2 {
		client := health.ConnectWith(address(i), guardPassword)
		defer client.Close()
		for deadline := time.Now().Add(20 * time.Second); health.Check(t.Context(), client) != nil; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal(health.Check(t.Context(), client))
			}
		}
	}
	client := redis.NewClient(&redis.Options{Addr: source.Addr()})
	defer client.Close()
	if err := client.Set(t.Context(), unrulyName, 1, 0).Err(); err != nil {
		t.Fatal(err)
	}
	with := func(url, node string, flags ...string) guarded {
		return guarded{t, source.Binary, map[string][]string{"URL": {url}, "NODE": {node}, "TLS": flags, "SOURCE": {"redis://" + source.Addr()},
			"PORT": {strconv.Itoa(freePorts(t, 1))}, "DIR": {t.TempDir()}}}
	}
	return with("redis://"+address(0), address(1)), with("rediss://"+address(2), address(3), "--cacert", certificate.Cert, "--cert", certificate.Cert, "--key", certificate.Key)
}

func (g guarded) command(password, line string) *exec.Cmd {
	var args []string
	for word := range strings.FieldsSeq(line) {
		if standsFor, known := g.words[word]; known {
			args = append(args, standsFor...)
		} else {
			args = append(args, word)
		}
	}
	command := exec.Command(g.binary, args...)
	command.Env = append(os.Environ(), "SHOAL_PASSWORD="+password, "SHOAL_SOURCE_PASSWORD=", "TERM=xterm", "NO_COLOR=")
	return command
}

// interrupter ends a command that runs until it is told to, once that has announced itself.
type interrupter struct {
	text    bytes.Buffer
	command *exec.Cmd
}

func (i *interrupter) Write(text []byte) (int, error) {
	if i.command.Args[1] == "cluster" && (bytes.Contains(text, []byte("Ctrl-C")) || bytes.HasPrefix(text, []byte("{"))) {
		_ = i.command.Process.Signal(syscall.SIGINT)
	}
	return i.text.Write(text)
}

func (g guarded) run(password, line string) (stdout, both string, err error) {
	command := g.command(password, line)
	out, diagnostics := &interrupter{command: command}, new(bytes.Buffer)
	command.Stdout, command.Stderr = out, diagnostics
	err = command.Run()
	both = out.text.String() + diagnostics.String()
	if strings.ContainsAny(both, "\x1b\r") || strings.Contains(both, guardPassword) {
		g.t.Errorf("shoal %s printed a control character or the password: %q", line, both)
	}
	return out.text.String(), both, err
}

func TestEverySubcommandKeepsTheConventions(t *testing.T) {
	plain, secure := startGuarded(t)
	_, help, _ := plain.run("", "--help")
	listed := regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(help, -1)
	covered := []string{"help", "completion"}
	for _, s := range subcommands {
		covered = append(covered, strings.Fields(s.name)[0])
		line := s.name + " " + s.args
		if help, _, err := plain.run("", s.name+" --help"); err != nil || !regexp.MustCompile(`Examples:\n  .*shoal `+s.name).MatchString(help) {
			t.Errorf("%s has no example: %v\n%s", s.name, err, help)
		}
		typed := strings.Fields(s.completes)
		if offered, _, _ := plain.run("", "__complete "+s.name+" "+strings.Join(typed[:len(typed)-1], " ")); !slices.Contains(strings.Fields(offered), typed[len(typed)-1]) {
			t.Errorf("%s does not complete %s:\n%s", s.name, s.completes, offered)
		}
		if _, both, err := plain.run(guardPassword, line); err != nil || !strings.Contains(both, s.text) {
			t.Errorf("shoal %s: %v, want %q in\n%s", line, err, s.text, both)
		}
		if stdout, both, err := secure.run(guardPassword, line+" --json"); err != nil || !json.Valid([]byte(stdout)) || !strings.Contains(stdout, s.asJSON) {
			t.Errorf("shoal %s --json over TLS: %v, want %q in\n%s", line, err, s.asJSON, both)
		}
		if !strings.Contains(s.args, "URL") {
			continue
		}
		if _, both, err := plain.run("wrong", line); err == nil || !strings.Contains(both, "WRONGPASS") {
			t.Errorf("shoal %s with a wrong password: %v\n%s", line, err, both)
		}
	}
	for _, match := range listed {
		if !slices.Contains(covered, match[1]) {
			t.Errorf("the table lacks %s", match[1])
		}
	}
	if len(listed) < 9 {
		t.Errorf("the help lists %d subcommands:\n%s", len(listed), help)
	}
	for line, want := range map[string]string{"completion bash": "__start_shoal", "__complete --maxm": "--maxmemory-policy", "statsu": "did you mean status", "--version": "commit "} {
		if _, both, _ := plain.run("", line); !strings.Contains(both, want) {
			t.Errorf("shoal %s: want %q in %.300s", line, want, both)
		}
	}
}
