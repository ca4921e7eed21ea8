package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// Style is an ANSI graphic rendition.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Page gathers a report. Everything that is put on it is cleaned.
type Page struct {
	text     strings.Builder
	coloured bool
	// width is 0 where lines are left unbroken, for grep.
	width int
}

// NewPage begins a page that suits out.
func NewPage(out io.Writer) *Page {
	p := new(Page)
	if Is(out) {
		p.coloured = os.Getenv("NO_COLOR") == ""
		p.width, _, _ = term.GetSize(int(out.(*os.File).Fd()))
	}
	return p
}

func (p *Page) String() string { return p.text.String() }

func (p *Page) paint(style Style, text string) string {
	if !p.coloured || style == Plain {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Linef adds a line.
func (p *Page) Linef(style Style, format string, args ...any) {
	p.text.WriteString(p.paint(style, Clean(fmt.Sprintf(format, args...))) + "\n")
}

// Gap adds an empty line.
func (p *Page) Gap() { p.text.WriteByte('\n') }

// Item adds a label, and beside it a text that wraps at the terminal's edge.
func (p *Page) Item(style Style, label, text string) {
	p.text.WriteString(p.paint(style, label))
	column := len(label)
	for word := range strings.SplitSeq(Clean(text), " ") {
		width := 1 + uniseg.StringWidth(word)
		if p.width > 0 && column+width >= p.width && column > len(label) {
			p.text.WriteString("\n" + strings.Repeat(" ", len(label)))
			column = len(label)
		}
		p.text.WriteString(" " + word)
		column += width
	}
	p.Gap()
}

// Table is rows under headings. A heading that starts with > aligns its column to the right.
type Table struct {
	headings []string
	rows     []row
}

type row struct {
	style Style
	cells []string
}

// NewTable begins a table.
func NewTable(headings ...string) *Table { return &Table{headings: headings} }

// Add takes at most one cell for each heading.
func (t *Table) Add(style Style, cells ...string) {
	clean := make([]string, len(cells))
	for i, cell := range cells {
		clean[i] = Clean(cell)
	}
	t.rows = append(t.rows, row{style, clean})
}

// Table adds a gap, the title if any, and the table, unless that has no rows.
func (p *Page) Table(title string, t *Table) {
	if len(t.rows) == 0 {
		return
	}
	if p.Gap(); title != "" {
		p.Linef(Bold, "%s", title)
	}
	rows, widths := append([]row{{style: Faint}}, t.rows...), make([]int, len(t.headings))
	for _, heading := range t.headings {
		rows[0].cells = append(rows[0].cells, strings.TrimPrefix(heading, ">"))
	}
	for _, r := range rows {
		for i, cell := range r.cells {
			widths[i] = max(widths[i], uniseg.StringWidth(cell))
		}
	}
	for _, r := range rows {
		var line string
		for i, cell := range r.cells {
			if padding := strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell)); strings.HasPrefix(t.headings[i], ">") {
				line += padding + cell + "  "
			} else {
				line += cell + padding + "  "
			}
		}
		p.text.WriteString(p.paint(r.style, strings.TrimRight(line, " ")) + "\n")
	}
}
