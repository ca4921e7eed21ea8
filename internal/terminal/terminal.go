// Package terminal writes the subcommands' reports: tables, JSON, colour where
// someone is looking, and other people's text in a form that a terminal only shows.
package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

// Is reports whether out is a terminal that can move its cursor.
func Is(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Clean escapes whatever is not printable, line breaks included. Cleaning twice changes nothing more.
func Clean(text string) string {
	var clean strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError || !strconv.IsPrint(r) {
			clean.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		} else {
			clean.WriteRune(r)
		}
		text = text[size:]
	}
	return clean.String()
}

// CleanLines is Clean for a text whose line breaks and tabs are our own.
func CleanLines(text string) string {
	var clean strings.Builder
	for {
		end := strings.IndexAny(text, "\n\t")
		if end < 0 {
			return clean.String() + Clean(text)
		}
		clean.WriteString(Clean(text[:end]) + text[end:end+1])
		text = text[end+1:]
	}
}

// Name escapes a key's name so that no two look alike, and cuts a long one short.
func Name(name string) string {
	const longest = 200
	if len(name) > longest {
		return Name(name[:longest]) + "..."
	}
	return Clean(strings.ReplaceAll(name, `\`, `\\`))
}

// Linef writes one clean line.
func Linef(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, Clean(fmt.Sprintf(format, args...)))
}

// WriteJSON writes one document, indented.
func WriteJSON[T any](out io.Writer, document T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

// Bytes gives a size for people.
func Bytes(size int64) string {
	if size < 0 {
		return "-" + humanize.IBytes(uint64(-size))
	}
	return humanize.IBytes(uint64(size))
}

// Percent gives a share, or a dash for one of nothing.
func Percent(part, whole int64) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}
