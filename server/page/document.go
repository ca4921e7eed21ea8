package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
)

//go:embed assets
var assets embed.FS

func asset(names ...string) (text string) {
	for _, name := range names {
		content, err := assets.ReadFile("assets/" + name)
		if err != nil {
			panic(err)
		}
		text += string(content)
	}
	// A browser hashes them with plain line ends, whatever the checkout had.
	return strings.ReplaceAll(text, "\r\n", "\n")
}

// document is one file, with its style and script inside.
type document struct{ main string }

func (d document) script() string {
	return asset("text.js", "plot.js", "cluster.js", "board.js", d.main)
}

// policy lets the document run its own style and script, and load nothing.
func (d document) policy() string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
		hash(d.script()), hash(asset("page.css")))
}

func (d document) write(w io.Writer, head string) error {
	_, err := strings.NewReplacer("{{head}}", head, "{{style}}", asset("page.css"), "{{script}}", d.script()).WriteString(w, asset("page.html"))
	return err
}

var live, replay = document{"live.js"}, document{"replay.js"}

// WriteLive writes the page that polls "state", beside its own address, for Updates.
func WriteLive(w io.Writer) error { return live.write(w, "") }

// LivePolicy is that page's Content-Security-Policy, for a header.
func LivePolicy(doors []Door) string {
	policy := live.policy() + "; frame-ancestors 'none'; connect-src 'self'"
	for _, door := range doors {
		// A policy cannot name an IPv6 address.
		if strings.Trim(door.Origin, "abcdefghijklmnopqrstuvwxyz0123456789-.:/") == "" {
			policy += " " + door.Origin
		}
	}
	return policy
}

// Update is what the live page polls for.
type Update struct {
	*Frame
	// From is the address of the node that answered.
	From string `json:"from"`
	// Mirrors are URLs that give Updates too, for a few minutes.
	Mirrors []string `json:"mirrors"`
}

// Recording is a drill, to be drawn.
type Recording struct {
	Title string `json:"title"`
	Runs  []Run  `json:"runs"`
}

// Run is one pass through a drill.
type Run struct {
	Passed bool      `json:"passed"`
	Began  time.Time `json:"began"`
	// Verdicts are labels with their texts.
	Verdicts [][2]string `json:"verdicts"`
	Frames   []Frame     `json:"frames"`
	Events   []Event     `json:"events"`
	Traffic  []Traffic   `json:"traffic"`
}

// Traffic is what the drill's clients saw in a short while.
type Traffic struct {
	At time.Time `json:"at"`
	// Writes has each shard's acknowledged writes per second.
	Writes []float64 `json:"writes"`
	// Median and Tail are percentiles 50 and 99 of their round trips, in seconds.
	Median float64 `json:"median,omitempty"`
	Tail   float64 `json:"tail,omitempty"`
}

// Write makes a page that needs no other file.
func (r Recording) Write(w io.Writer) error {
	// Marshal escapes <, so no string can end the element.
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return replay.write(w, fmt.Sprintf(`<meta http-equiv="Content-Security-Policy" content="%s"><script type="application/json" id="recording">%s</script>`, replay.policy(), data))
}
