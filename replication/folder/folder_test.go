package folder

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestCreateNamesTheFolderThatCannotBeMade(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing", "log")
	_, err := Disk(dir).Create("file")
	if failure, ok := errors.AsType[*os.PathError](err); !ok || failure.Op != "mkdir" || failure.Path != dir {
		t.Fatalf("got %v", err)
	}
}
