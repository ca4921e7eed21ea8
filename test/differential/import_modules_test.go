package differential

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/internal/rdb"
)

func TestImportVerifiesJSONInRedissFormat(t *testing.T) {
	const text, reJSON3 = `{"a":[1,2.5,"x"],"b":null}`, "\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03"
	file := []byte("REDIS0011\x07\x03doc" + reJSON3)
	file = append(append(file, byte(rdb.FieldString), byte(len(text))), text+"\x00\xff\x00\x00\x00\x00\x00\x00\x00\x00"...)
	path, target := filepath.Join(t.TempDir(), "dump.rdb"), connect(t, start(t, *binary))
	noError(t, os.WriteFile(path, file, 0o600))
	if out, err := runImport(t, path, "--to", target.server.Addr()); err != nil || target.do("JSON.GET", "doc").text != text {
		t.Fatal(out, err)
	}
}

func TestImportVerifiesVectorSets(t *testing.T) {
	needRedis(t)
	old, random := connect(t, start(t, "redis-server", "--repl-diskless-sync-delay", "0")), rand.New(rand.NewPCG(*seed, 0))
	copied, following := connect(t, start(t, *binary)), connect(t, start(t, *binary))
	churnVectors(random, 200, func(c command) { old.must(c...) })
	if out, err := runImport(t, "redis://"+old.server.Addr(), "--to", copied.server.Addr()); err != nil {
		t.Fatal(out, err)
	}
	f := startFollowing(t, old, following)
	// Only new elements, since Redis does not replicate a VADD that changes one.
	for i := range 200 {
		old.must(slices.Concat(command{"VADD", "int8"}, randomVector(random), command{"new" + strconv.Itoa(i)})...)
	}
	f.finish()
	for key := range vectorShapes {
		if following.vectorContent(key) != old.vectorContent(key) || strings.Contains(f.output(), "differs") {
			t.Errorf("%s differs:\n%s", key, f.output())
		}
	}
}

func TestImportNoticesKeysThatTheTargetLoses(t *testing.T) {
	needRedis(t)
	for want, lose := range map[string]string{
		"the target has 99 keys": "DEL 7",
		"has evicted":            "CONFIG SET maxmemory-policy allkeys-random; CONFIG SET maxmemory 1; DEL none; CONFIG SET maxmemory 0",
	} {
		old, target := connect(t, start(t, "redis-server", "--repl-diskless-sync-delay", "0")), connect(t, start(t, *binary))
		for i := range 100 {
			old.must("SET", strconv.Itoa(i), "value")
		}
		f := startFollowing(t, old, target)
		f.await("Following the source")
		target.script(lose)
		noError(t, f.command.Process.Signal(os.Interrupt))
		if err := f.command.Wait(); err == nil || !strings.Contains(f.output(), want) {
			t.Errorf("after %s: %v: %s", lose, err, f.output())
		}
	}
}

func TestImportRefusesAnEmptiedFile(t *testing.T) {
	target, folder := connect(t, start(t, *binary)), t.TempDir()
	for name, text := range map[string]string{
		"dump": "", "a.1.base.rdb": "", "a.1.incr.aof": "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$1\r\nv\r\n",
		"a.manifest": "file a.1.base.rdb seq 1 type b\nfile a.1.incr.aof seq 1 type i\n",
	} {
		noError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	for _, path := range []string{filepath.Join(folder, "dump"), folder} {
		if out, err := runImport(t, path, "--to", target.server.Addr()); err == nil || !strings.Contains(out, "is empty") {
			t.Errorf("%s: %v: %s", path, err, out)
		}
	}
}
