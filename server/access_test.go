package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/server/acl"
)

func TestRulesHoldInPipelinesAndTransactions(t *testing.T) {
	n := start(t, "--user", "app", "on", ">pw", "~a*", "&news", "+@all", "-del")
	admin, c := n.dial(), n.dial()
	n.converse(c, `
		AUTH app wrong       -> -WRONGPASS invalid username-password pair or user is disabled.
		AUTH app pw          -> OK
		SORT a BY w*         -> -ERR BY option of SORT denied due to insufficient ACL permissions.
		PUBLISH sport m      -> -NOPERM No permissions to access a channel
	`)
	n.send(c, "SET a 1\r\nSET b 1\r\nDEL a\r\nGET a\r\nMULTI\r\nINCR a\r\nGET a\r\n")
	n.expect(c, "OK", "-NOPERM No permissions to access a key", "-NOPERM User app has no permissions to run the 'del' command", `"1"`, "OK", "QUEUED", "QUEUED")
	n.converse(admin, `ACL SETUSER app -incr -> OK`)
	if got := c.Do("EXEC").String(); !strings.HasPrefix(got, "[-NOPERM ACLs rules changed") || !strings.HasSuffix(got, `"1"]`) {
		t.Errorf("EXEC gave %s", got)
	}
	for field, want := range map[string]string{"auth": "1", "cmd": "2", "key": "1", "channel": "1"} {
		n.awaitInfo(admin, "acl_access_denied_"+field, want)
	}
	if got := admin.Do("ACL", "LOG", "1").String(); !strings.Contains(got, `"reason" "command" "context" "multi" "object" "incr" "username" "app"`) {
		t.Errorf("ACL LOG gave %s", got)
	}
}

func TestRulesCoverTheLastOfSeveralDestinations(t *testing.T) {
	n := start(t, "--user", "app", "on", "nopass", "~a*", "~store*", "+@all")
	n.converse(n.dial(), `
		AUTH app x                                          -> OK
		GEOADD a 1 1 m                                      -> 1
		GEORADIUS a 1 1 5 km STORE a1 STORE b               -> -NOPERM No permissions to access a key
		GEORADIUSBYMEMBER a m 5 km STOREDIST a1 STOREDIST b -> -NOPERM No permissions to access a key
		GEORADIUS a 1 1 5 km STORE storedist ASC            -> 1
		GEORADIUS a 1 1 5 km STORE a1 STORE a2              -> 1
		ZCARD a1                                            -> 0
		ZCARD a2                                            -> 1
	`)
}

func TestRulesCoverTheStreamsOfAConsumerCalledStreams(t *testing.T) {
	n := start(t, "--user", "app", "on", "nopass", "~a*", "~STREAMS", "+@all")
	n.converse(n.dial(), `
		XGROUP CREATE a g 0 MKSTREAM                   -> OK
		XGROUP CREATE b g 0 MKSTREAM                   -> OK
		XADD a 1-1 f v                                 -> "1-1"
		AUTH app x                                     -> OK
		XREADGROUP COUNT 1 GROUP g streams STREAMS b > -> -NOPERM No permissions to access a key
		XREADGROUP COUNT 1 GROUP g streams streams a > -> [["a" [["1-1" ["f" "v"]]]]]
	`)
}

func TestRevokingEndsWhatHasBegun(t *testing.T) {
	n := start(t, "--user", "app", "on", "nopass", "~*", "&*", "+@all")
	admin, blocked, subscribed, monitor, idle := n.dial(), n.dial(), n.dial(), n.dial(), n.dial()
	n.send(blocked, "AUTH app x\r\nBLPOP jobs 0\r\n")
	n.send(subscribed, "AUTH app x\r\nSUBSCRIBE news\r\n")
	n.expect(subscribed, "OK", `["subscribe" "news" 1]`)
	n.converse(idle, `AUTH app x -> OK`)
	n.awaitInfo(admin, "blocked_clients", "1")
	n.converse(monitor, "AUTH app x -> OK\nMONITOR -> OK")

	n.converse(admin, `ACL SETUSER app resetkeys resetchannels -monitor -> OK`)
	n.expect(blocked, "OK", "-NOPERM No permissions to access a key")
	n.expect(subscribed, "")
	n.expect(monitor, "")
	n.converse(idle, `PING -> PONG`)
	n.converse(admin, `ACL DELUSER app -> 1`)
	n.expect(idle, "")
}

func TestUsersSurviveARestartInEitherFile(t *testing.T) {
	dir := t.TempDir()
	write := func(name, content string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	for save, flags := range map[string][]string{
		"ACL SAVE":       {"--aclfile", write("users.acl", "")},
		"CONFIG REWRITE": {write("redis.conf", "# mine\r\nmaxmemory 1gb\r\n")},
	} {
		n := start(t, flags...)
		c := n.dial()
		n.converse(c, `
			ACL SETUSER "it's" on >pw "~\"a\\b" +get (+set ~c) -> OK
			`+save+` -> OK`)
		if got, want := start(t, flags...).dial().Do("ACL", "LIST").String(), c.Do("ACL", "LIST").String(); got != want {
			t.Errorf("after %s: got %s, want %s", save, got, want)
		}
	}
}

func TestAnOverriddenPasswordIsReported(t *testing.T) {
	commands, _ := commandTable()
	for rules, want := range map[string]int{"on >old": 1, "on nopass": 1, "on >old >new": 0, "off": 0} {
		cfg, err := config.FromArgs(strings.Fields("--requirepass new --user default " + rules))
		if err != nil {
			t.Fatal(err)
		}
		core, logged := observer.New(zap.WarnLevel)
		s := &Server{log: zap.New(core), users: acl.NewUsers(commands)}
		if err := s.loadUsers(cfg); err != nil || logged.Len() != want {
			t.Errorf("%s: %d warnings, want %d; error %v", rules, logged.Len(), want, err)
		}
	}
}

func TestPasswordFromTheEnvironmentReplacesASavedOne(t *testing.T) {
	t.Setenv("SHOAL_PASSWORD", "new")
	for _, saved := range []string{">old", "nopass"} {
		n := start(t, "--user", "default", "on", saved, "+ping")
		n.converse(n.dial(), `
			AUTH old  -> -WRONGPASS invalid username-password pair or user is disabled.
			AUTH new  -> OK
			TIME      -> -NOPERM User default has no permissions to run the 'time' command
		`)
	}
}
