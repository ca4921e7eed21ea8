package terminal

import (
	"io"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestNamesAreEscaped(t *testing.T) {
	for name, want := range map[string]string{
		"user:é 1": "user:é 1", "a\r\nb": `a\r\nb`, `a\r\nb`: `a\\r\\nb`, "\x1b[2J": `\x1b[2J`, "\xff\u009b\u202e": `\xff\u009b\u202e`,
		strings.Repeat("k", 201): strings.Repeat("k", 200) + "...",
	} {
		if got := Name(name); got != want {
			t.Errorf("Name(%q) = %s, want %s", name, got, want)
		}
	}
	if got := CleanLines("a\n\tb\r\x1b"); got != "a\n\tb\\r\\x1b" {
		t.Errorf("CleanLines gave %q", got)
	}
}

func FuzzClean(f *testing.F) {
	f.Add("a\x1b\xff\ufffd\"")
	f.Fuzz(func(t *testing.T, text string) {
		clean := Clean(text)
		if !utf8.ValidString(clean) || strings.ContainsFunc(clean, func(r rune) bool { return !strconv.IsPrint(r) }) || Clean(clean) != clean {
			t.Errorf("Clean(%q) = %q", text, clean)
		}
	})
}

func TestPageAlignsAndWraps(t *testing.T) {
	page, table := NewPage(io.Discard), NewTable("KEY", ">N")
	table.Add(Red, "日本", "1")
	table.Add(Plain, "a\tb", "100")
	page.Table("Title", table)
	page.Table("Empty", NewTable("KEY"))
	page.width = 16
	page.Item(Red, "note", "one two three")
	if want := "\nTitle\nKEY     N\n日本    1\na\\tb  100\nnote one two\n     three\n"; page.String() != want {
		t.Errorf("got %q, want %q", page, want)
	}
}
