package remote

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	t.Setenv("SHOAL_PASSWORD", "")
	t.Setenv("REDISCLI_AUTH", "shared")
	for text, want := range map[string]Server{
		"db:7001":                 {Address: "db:7001", Password: "shared"},
		"[::1]:7001":              {Address: "[::1]:7001", Password: "shared"},
		"REDIS://db/0":            {Address: "db:6379", Password: "shared"},
		"redis://app@db:1":        {Address: "db:1", User: "app", Password: "shared"},
		"redis://app:p%40ss@db:1": {Address: "db:1", User: "app", Password: "p@ss"},
	} {
		if got, err := new(Flags).Parse(text); err != nil || got != want {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
	if got, _ := new(Flags).Parse("rediss://db"); got.TLS == nil || got.TLS.InsecureSkipVerify {
		t.Error("rediss:// does not check a certificate")
	}
	t.Setenv("OWN", "")
	if got, _ := (&Flags{PasswordVariable: "OWN"}).Parse("db:1"); got.Password != "" {
		t.Errorf("an empty variable gave %q", got.Password)
	}
	for _, text := range []string{"", "http://:secret@db", "redis://:secret@db:99999", "redis://:secret@db/3", "redis://:secret@d b"} {
		if _, err := new(Flags).Parse(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
