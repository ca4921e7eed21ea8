package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/words"
)

// pages returns the manual's texts by their paths.
func pages(t *testing.T) map[string]string {
	paths, _ := filepath.Glob("../docs/*.md")
	texts := map[string]string{}
	for _, path := range append(paths, "../README.md", "../CHANGELOG.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = string(text)
	}
	return texts
}

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func examples(page, language string) (blocks []string) {
	for _, match := range fenced.FindAllStringSubmatch(page, -1) {
		if match[1] == language {
			blocks = append(blocks, match[2])
		}
	}
	return blocks
}

func splitWords(t *testing.T, line string) (args []string) {
	split, err := words.Split([]byte(line))
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	for _, word := range split {
		args = append(args, string(word))
	}
	return args
}

// shown writes a reply as redis-cli does.
func shown(reply enginetest.Reply, indent string) string {
	switch {
	case reply.Null:
		return "(nil)"
	case reply.Kind == ':':
		return "(integer) " + reply.Text
	case reply.Kind == '-':
		return "(error) " + reply.Text
	case reply.Kind == '$':
		return strconv.Quote(reply.Text)
	case reply.Kind != '*':
		return reply.Text
	case len(reply.Items) == 0:
		return "(empty array)"
	}
	var lines []string
	for i, item := range reply.Items {
		lines = append(lines, fmt.Sprintf("%d) %s", i+1, shown(item, indent+"   ")))
	}
	return strings.Join(lines, "\n"+indent)
}

// A block that starts with "> " is a conversation with a fresh node.
func TestTheManualsConversations(t *testing.T) {
	for path, page := range pages(t) {
		for _, block := range examples(page, "") {
			if !strings.HasPrefix(block, "> ") {
				continue
			}
			t.Run(filepath.Base(path), func(t *testing.T) {
				do := enginetest.Dial(t, startStandalone(t).Addr()).Do
				for _, turn := range strings.Split("\n"+block, "\n> ")[1:] {
					request, want, _ := strings.Cut(strings.TrimSpace(turn), "\n")
					if got := shown(do(splitWords(t, request)...), ""); got != want {
						t.Errorf("%s\ngot:\n%s\nwant:\n%s", request, got, want)
					}
				}
			})
		}
	}
}

func TestTheManualsConfigFiles(t *testing.T) {
	for path, page := range pages(t) {
		for _, block := range examples(page, "conf") {
			file := filepath.Join(t.TempDir(), "shoal.conf")
			if err := os.WriteFile(file, []byte(block), 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := config.FromArgs([]string{file}); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

var shoalLine = regexp.MustCompile(`(?m)^(?:\./shoal|shoal|go run \./cmd/\w+)( [^#<>|\n]*)`)

// The commands that need only the README's cluster are run against one. The flags of the others are checked.
func TestTheManualsCommands(t *testing.T) {
	const example = "127.0.0.1:7001"
	binary, err := launch.Shoal()
	if err != nil {
		t.Fatal(err)
	}
	port := freePorts(t, 6)
	startCluster(t, port, t.TempDir())
	for path, page := range pages(t) {
		dir, script := t.TempDir(), strings.ReplaceAll(strings.Join(examples(page, "sh"), ""), "\\\n", "")
		for _, match := range shoalLine.FindAllStringSubmatch(script, -1) {
			args := splitWords(t, match[1])
			at := slices.Index(args, example)
			switch {
			case len(args) == 0 || args[0] == "-" || strings.HasSuffix(args[0], ".conf"):
				continue
			case strings.HasPrefix(args[0], "--") && args[0] != "--version":
				if _, err := config.FromArgs(args); err != nil {
					t.Errorf("%s: %s: %v", path, match[0], err)
				}
				continue
			case at >= 0 && !slices.ContainsFunc(args, func(arg string) bool {
				return slices.Contains([]string{"import", "remove", "--watch", "--compare"}, arg)
			}):
				args[at] = "127.0.0.1:" + strconv.Itoa(port)
			default:
				args = slices.Insert(args, slices.Index(append(args, "--"), "--"), "--help")
			}
			command := exec.Command(binary, args...)
			command.Dir, command.Env = dir, append(os.Environ(), "SHOAL_PASSWORD=")
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("%s: %s: %v\n%s", path, match[0], err, output)
			}
		}
	}
}

var (
	link       = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInTitle = regexp.MustCompile(`[^\w -]`)
)

func TestTheManualsLinks(t *testing.T) {
	texts := pages(t)
	for path, page := range texts {
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if match[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(texts[target], -1), func(title []string) bool {
				return strings.ReplaceAll(notInTitle.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == match[2]
			}) {
				t.Errorf("%s: %s has no heading #%s", path, target, match[2])
			}
		}
	}
}
