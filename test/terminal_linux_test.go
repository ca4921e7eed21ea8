package test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// onTerminal returns what a command shows on a pseudo-terminal.
func (g guarded) onTerminal(line string, environment ...string) string {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		g.t.Skip(err)
	}
	defer screen.Close()
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	if err != nil || unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0) != nil {
		g.t.Fatal("cannot unlock the terminal: ", err)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		g.t.Fatal(err)
	}
	command := g.command(guardPassword, line)
	command.Stdout, command.Stderr, command.Env = terminal, terminal, append(command.Env, environment...)
	err = command.Start()
	if terminal.Close(); err != nil {
		g.t.Fatal(err)
	}
	shown, _ := io.ReadAll(screen) // It ends with an error.
	if err := command.Wait(); err != nil {
		g.t.Fatalf("shoal %s: %v\n%s", line, err, shown)
	}
	return string(shown)
}

func TestColourAndBarsAreForTerminals(t *testing.T) {
	g, _ := startGuarded(t)
	for _, test := range []struct {
		line, environment string
		colour, bar       bool
	}{
		{"status URL", "", true, false}, {"status URL", "NO_COLOR=1", false, false},
		{"census URL", "", true, true}, {"census URL", "NO_COLOR=1", false, true}, {"census URL", "TERM=dumb", false, false},
	} {
		shown := g.onTerminal(test.line, strings.Fields(test.environment)...)
		if strings.Contains(shown, "\x1b[0m") != test.colour || strings.Contains(shown, "Counting") != test.bar {
			t.Errorf("%s shoal %s showed %q", test.environment, test.line, shown)
		}
	}
}
