package acl

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/builtin"
)

var commands = sync.OnceValue(func() *engine.Index {
	index := engine.NewIndex(builtin.Commands)
	index.Number()
	return index
})

func load(t *testing.T, users *Users, content, password string) error {
	t.Helper()
	path := filepath.Join(t.TempDir(), "users.acl")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	declared, err := ReadFile(path)
	if err != nil {
		return err
	}
	return users.Replace(declared, password)
}

func TestFileReadsAsPeopleSaveIt(t *testing.T) {
	clean, saved := NewUsers(commands()), NewUsers(commands())
	if err := load(t, clean, "user app on >pw ~a:* +get (%R~b:* +@hash)\n", ""); err != nil {
		t.Fatal(err)
	}
	if err := load(t, saved, "\ufeff# who may do what\r\n\r\n  USER app ON >pw\t~a:*  +GET ( %r~b:* +@Hash )", ""); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(clean.Lines(), saved.Lines()) {
		t.Errorf("got %q, want %q", saved.Lines(), clean.Lines())
	}
}

func TestFileWithoutTheDefaultUserKeepsItsPassword(t *testing.T) {
	users := NewUsers(commands())
	if err := load(t, users, "user app on nopass\n", "secret"); err != nil {
		t.Fatal(err)
	}
	if users.Authenticate([]byte(DefaultName), nil) != nil || users.Authenticate([]byte(DefaultName), []byte("secret")) == nil {
		t.Errorf("the default user is %q", users.Default)
	}
}

func TestBadFileChangesNothingAndHidesPasswords(t *testing.T) {
	for content, want := range map[string]string{
		"user a on\nuser b +nosuch\n": `:2: "+nosuch": Unknown command`,
		"user a on\nuser a off\n":     ":2: Duplicate user 'a' found",
		"user a <hunter2\n":           ":1: a password rule: The password you are trying to remove",
		"user a (+get >hunter2)\n":    ":1: a password rule: Syntax error",
		"a on >hunter2\n":             ":1: a line should start with the user keyword",
	} {
		users := NewUsers(commands())
		before := users.Lines()
		err := load(t, users, content, "")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || !slices.Equal(users.Lines(), before) {
			t.Errorf("%q: got %v, and users %q", content, err, users.Lines())
		}
	}
}

// Whatever rules are accepted, the line that ACL SAVE writes must mean the same.
func FuzzRulesSurviveTheirLine(f *testing.F) {
	f.Add("on,>pw,~a*,%R~b,%W~b,&c,+@read,-get,+select|0")
	f.Add("(~a),(%W~b),+set),reset,allkeys,(+object,-object|help)")
	f.Add("(+select|a),x),(&b))")
	f.Fuzz(func(t *testing.T, rules string) {
		users, again := NewUsers(commands()), NewUsers(commands())
		if users.Set("u", strings.Split(rules, ",")) != nil {
			return
		}
		line := users.Find("u").Rules().String()
		again.SetAllChannels(true)
		if err := again.Set("u", splitWords(line)); err != nil || again.Find("u").Rules().String() != line || strings.ContainsAny(line, "\r\n") {
			t.Fatalf("%q became %q, which gives %v", rules, line, err)
		}
	})
}

func TestTheConfigFileGetsNoPasswordOfTheClusters(t *testing.T) {
	users := NewUsers(commands())
	users.SetPassword("own")
	share := func(definition string, err error) {
		if err = errors.Join(err, users.Share(map[string]string{DefaultName: definition}, nil)); err != nil {
			t.Fatal(err)
		}
	}
	share(users.Define(DefaultName, []string{"resetpass", ">revoked"}))
	if lines := users.LinesBeyond("own"); len(lines) > 0 {
		t.Error(lines)
	}
	users.Saved(true)
	share(users.DefaultWithOwnPasswords(), nil)
	if users.Authenticate([]byte(DefaultName), []byte("revoked")) != nil || users.Authenticate([]byte(DefaultName), []byte("own")) == nil {
		t.Error(users.Lines())
	}
}
