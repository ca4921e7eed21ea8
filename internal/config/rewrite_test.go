package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRewrittenFileGivesTheSameSettings(t *testing.T) {
	t.Setenv(passwordVariable, "from-the-environment")
	dir := t.TempDir()
	path, other := filepath.Join(dir, "redis.conf"), filepath.Join(dir, "other.conf")
	for name, content := range map[string]string{
		path:  "\ufeff# Keep me.\r\ntimeout 1\r\ninclude " + other + "\r\nSAVE 1 2\r\nsave 3 4\r\nhash-max-ziplist-entries 9\r\nuser old on\r\n\r\n",
		other: "timeout 2\nsave 5 6\nuser shared on\n",
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c, err := FromArgs([]string{path, "--port", "7000"})
	if err == nil {
		c, err = c.With([]string{"timeout", "3", "masterauth", "a \"b\"\n\xff", "bind", "", "latency-tracking-info-percentiles", "1 2.5"}, false)
	}
	if err != nil {
		t.Fatal(err)
	}
	var texts [2]string
	for i := range texts {
		if err := c.Rewrite([]string{"user new on", "user shared on"}); err != nil {
			t.Fatal(err)
		}
		content, _ := os.ReadFile(path)
		texts[i] = string(content)
	}
	again, err := FromArgs([]string{path})
	if err != nil {
		t.Fatal(err)
	}
	if changed := again.Changed(c); changed != nil || len(again.Users) != 2 || again.Users[1].Name != "new" {
		t.Errorf("%v differ, and the users are %v, after reading:\n%s", changed, again.Users, texts[0])
	}
	if !strings.HasPrefix(texts[0], "# Keep me.\n") || strings.Contains(texts[0], "from-the-environment") || texts[0] != texts[1] {
		t.Errorf("first it wrote:\n%s\nthen:\n%s", texts[0], texts[1])
	}
}
