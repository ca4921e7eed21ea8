package test

import (
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoal/shoal/internal/launch"
)

// buildOutside compiles the example as a module of its own, which cannot import our internal packages.
func buildOutside(t *testing.T) string {
	root, _ := filepath.Abs("..")
	dir := t.TempDir()
	source, sourceErr := os.ReadFile("../examples/tally/main.go")
	sums, sumsErr := os.ReadFile("../go.sum")
	ours, oursErr := os.ReadFile("../go.mod")
	if sourceErr != nil || sumsErr != nil || oursErr != nil {
		t.Fatal(sourceErr, sumsErr, oursErr)
	}
	// It takes our requirements, so that nothing need be downloaded.
	const module = "github.com/shoal/shoal"
	theirs := strings.Replace(string(ours), module, "example.com/tally", 1) + "\nrequire " + module + " v0.0.0\nreplace " + module + " => " + root + "\n"
	for name, content := range map[string][]byte{"main.go": source, "go.sum": sums, "go.mod": []byte(theirs)} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	command := exec.CommandContext(t.Context(), "go", "build", "-o", "shoal", ".")
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(dir, "shoal")
}

func startBinary(t *testing.T, binary string) member {
	server, err := launch.Start(launch.Options{Binary: binary})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return member{server, t}
}

func startStandalone(t *testing.T) member {
	binary, err := launch.Shoal()
	if err != nil {
		t.Fatal(err)
	}
	return startBinary(t, binary)
}

func TestExtensionFromAnotherModule(t *testing.T) {
	t.Parallel()
	node := startBinary(t, buildOutside(t))
	node.say(`
		TALLY.ADD k tea    -> 1
		TALLY.ADD k coffee -> 1
		TYPE k             -> vote-list
		GET k              -> -WRONGTYPE Operation against a key holding the wrong kind of value
		BGREWRITEAOF       -> Background append only file rewriting started
		EVAL "return redis.call('tally.add', KEYS[1], 'tea')" 1 k -> 2
		COPY k copy        -> 1
		ACL CAT tally      -> ["tally.add" "tally.top"]
		COMMAND LIST FILTERBY MODULE tally -> ["tally.add" "tally.top"]`)
	node.await(`"name" "tally" "ver" 1`, "MODULE", "LIST")
	node.await("module:name=tally,ver=1", "INFO", "MODULES")
	dump := node.do("DUMP", "copy").Text
	if node.Kill(); node.Restart() != nil {
		t.Fatal(node.LogTail())
	}
	node.await("tea", "TALLY.TOP", "k")
	node.say("TALLY.ADD copy tea -> 3")

	if got := startStandalone(t).do("RESTORE", "k", "0", dump).String(); !strings.HasPrefix(got, "-ERR") {
		t.Errorf("a node without the extension gives %s", got)
	}
	wantReply(t, node.do("RESTORE", "again", "0", dump), "OK")
}

func TestBundledExtensionsUseOnlyThePublicInterface(t *testing.T) {
	dirs, _ := filepath.Glob("../engine/modules/*")
	nested, _ := filepath.Glob("../engine/modules/*/*")
	for _, dir := range append(append(dirs, nested...), "../examples/tally") {
		found, _ := build.ImportDir(dir, 0)
		for _, path := range found.Imports {
			if strings.Contains(path, "shoal/internal/") {
				t.Errorf("%s imports %s", dir, path)
			}
		}
	}
}
