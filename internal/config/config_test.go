package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// load runs FromArgs in a new folder that holds the given names and contents.
func load(t *testing.T, args []string, files ...string) (*Config, error) {
	t.Chdir(t.TempDir())
	for file := range slices.Chunk(files, 2) {
		if err := os.WriteFile(file[0], []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return FromArgs(args)
}

func expect(t *testing.T, c *Config, patterns, want string) {
	t.Helper()
	if got := strings.Join(c.Get(strings.Fields(patterns)), "|"); got != want {
		t.Errorf("Get(%s) = %s, want %s", patterns, got, want)
	}
}

func TestFlags(t *testing.T) {
	for _, test := range []struct{ args, name, want string }{
		{"--PORT|7000", "port", "7000"},
		{"--port 7000|--timeout|1", "port", "7000"},
		{"--bind|10.0.0.1|-::1|--port|1", "bind", "10.0.0.1 -::1"},
		{"--bind|10.0.0.1 ::1", "bind", "10.0.0.1 ::1"},
		{"--save|1|2|--save|3 4", "save", "1 2 3 4"},
		{"--save|1 2|--save|", "save", ""},
		{"--save|1 2|--save|--port|1", "save", ""},
		{"--save|1 2|--save", "save", ""},
		{"--requirepass|--a b'", "requirepass", "--a b'"},
		{"--maxmemory|2GB", "maxmemory", "2147483648"},
		{"--maxmemory|2m", "maxmemory", "2000000"},
		{"--list-max-ziplist-size|-2", "list-max-listpack-size", "-2"},
		{"--slaveof|db_1|7000", "replicaof", "db_1 7000"},
		{"--cluster-enabled|Yes", "databases", "1"},
		{"--cluster-enabled|yes|--cluster-seeds|a:1@10001, [::1]:2@9,", "cluster-seeds", "a:1,[::1]:2@9"},
	} {
		c, err := FromArgs(strings.Split(test.args, "|"))
		if err != nil {
			t.Fatalf("%s: %v", test.args, err)
		}
		expect(t, c, test.name, test.name+"|"+test.want)
	}
}

func TestFileIncludesAndOrigins(t *testing.T) {
	t.Setenv(passwordVariable, "from-env")
	c, err := load(t, []string{"main.conf", "--port", "2", "--replica-ack", "no"},
		"main.conf", "\ufeffPort 1\r\n\r\n  # it's a comment\r\ninclude *.inc\r\nAPPENDFSYNC \"EverySec\"\r\ndir data",
		"a.inc", "masterauth 'a #b'\nsave 1 1\n", "b.inc", "save 2 2\n")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, c, "port masterauth save requirepass", "port|2|masterauth|a #b|save|1 1 2 2|requirepass|from-env")
	if want := filepath.Join(filepath.Dir(c.File), "data", "x"); c.Path("x") != want {
		t.Errorf("Path(x) = %s, want %s", c.Path("x"), want)
	}
	weak := c.Weakened()
	if len(weak) != 2 || !strings.HasPrefix(weak[0], "'appendfsync everysec' (main.conf:5)") ||
		!strings.HasPrefix(weak[1], "'replica-ack no' (flag --replica-ack)") {
		t.Errorf("Weakened() = %q", weak)
	}
	if weak := Default().Weakened(); weak != nil {
		t.Errorf("the defaults are weak: %q", weak)
	}
}

func TestStartUpErrors(t *testing.T) {
	for content, want := range map[string]string{
		"\nmaxmemroy 1":                      `c:2: unknown parameter "maxmemroy"; did you mean "maxmemory"?`,
		"port 70000":                         `c:1: "port 70000": argument must be between 0 and 65535 inclusive`,
		"port 1 # one":                       `c:1: "port 1 # one": wrong number of arguments: got 3`,
		"requirepass hunter two":             `c:1: "requirepass": wrong number of arguments: got 2`,
		"requirepass=hunter2":                `c:1: "requirepass": put a space, not '=', before the value`,
		`requirepass "hunter`:                `c:1: unbalanced quotes`,
		"include c":                          `includes itself`,
		"include gone":                       `c:1: cannot read the config file`,
		"maxmemory-clients 101%":             `must be less or equal to 100`,
		"cluster-seeds a":                    `seed "a": write it as host:port`,
		"cluster-seeds a:1":                  `c:1: cluster-seeds needs 'cluster-enabled yes'`,
		"cluster-enabled yes\nport 60000":    `c:2: the bus port`,
		"cluster-enabled yes\nreplicaof a 1": `c:2: replicaof directive not allowed in cluster mode`,
	} {
		_, err := load(t, []string{"c"}, "c", content)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

// The expected errors were recorded from Redis 8.8.
func TestSetErrors(t *testing.T) {
	for pairs, want := range map[string]string{
		"foo|1|databases|2":      "ERR Unknown option or number of arguments for CONFIG SET - 'foo'",
		"timeout|x|databases|2":  "'databases') - can't set immutable config",
		"dir|/":                  "'dir') - can't set protected config",
		"timeout|1|TIMEOUT|2":    "'TIMEOUT') - duplicate parameter",
		"timeout|1|maxclients|0": "'maxclients') - argument must be between 1 and 4294967295 inclusive",
		"maxclients|+5":          "'maxclients') - argument couldn't be parsed into an integer",
		"hz|20|MaxMemory|1.5gb":  "'maxmemory') - argument must be a memory value",
		"appendonly|x":           "'appendonly') - argument must be 'yes' or 'no'",
		"loglevel|x":             "- argument(s) must be one of the following: debug, verbose, notice, warning, nothing",
		"save|0 1":               "'save') - Invalid save parameters",
		"auto-aof-rewrite-min-size|99999999999gb":              "- argument must be between 0 and 9223372036854775807 inclusive",
		"client-output-buffer-limit|normal 1 1 1 master 1 1 1": "- Invalid client class specified in buffer limit configuration.",
	} {
		c := Default()
		if _, err := c.With(strings.Split(pairs, "|"), true); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", pairs, err, want)
		}
		if changed := c.Changed(Default()); changed != nil {
			t.Errorf("%s: changed %v in the original", pairs, changed)
		}
	}
}

func TestSetAndGet(t *testing.T) {
	old, err := FromArgs([]string{"--enable-protected-configs", "local", "--cluster-secret", "s"})
	if err != nil {
		t.Fatal(err)
	}
	pairs := []string{"client-output-buffer-limit", "replica 1mb 1k 1", "dbfilename", "a.rdb", "hz", "20"}
	if _, err := old.With(pairs, false); err == nil {
		t.Error("a remote client set a protected parameter")
	}
	c, err := old.With(pairs, true)
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(c.Changed(old), " "); got != "dbfilename client-output-buffer-limit hz" {
		t.Errorf("Changed = %s", got)
	}
	expect(t, c, "client-o*", "client-output-buffer-limit|normal 0 0 0 slave 1048576 1000 1 pubsub 33554432 8388608 60")
	expect(t, c, "MAXMEMORY MAXMEM*CY MAXMEM?RY nothing", "MAXMEMORY|0|maxmemory-policy|noeviction")
	expect(t, c, "hash*entries", "hash-max-listpack-entries|128|hash-max-ziplist-entries|128")
	expect(t, c, "cluster-secre? cluster-zone", "cluster-zone|")
}

// Every value that a file can set must read back the same through its printed form.
func FuzzFile(f *testing.F) {
	f.Add("port 1\nsave 1 2\nbind a \"b\"\ncluster-seeds a:1@2,[::1]:3\nreplicaof a 1\nmaxmemory 1gb\nclient-output-buffer-limit normal 1 2 3")
	f.Fuzz(func(t *testing.T, content string) {
		if strings.Contains(strings.ToLower(content), "clude") {
			t.Skip("would read this machine's files")
		}
		l := loader{config: Default()}
		if l.read("fuzz", strings.NewReader(content)) != nil {
			return
		}
		again := Default()
		for _, p := range table {
			if err := p.assign(again, p.get(l.config)); err != nil {
				t.Fatalf("%s %q: %v", p.name, p.get(l.config), err)
			}
		}
		if changed := again.Changed(l.config); changed != nil {
			t.Fatalf("%v did not read back", changed)
		}
	})
}
