package launch

import (
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// Shoal builds cmd/node of the enclosing module, once per process, and returns
// the binary's path. The binary stays in the user's cache folder, one for each
// source tree, so that the test packages of a run share a single link step.
func Shoal() (string, error) { return buildOnce() }

// OptimizedShoal is Shoal as it is released: guided by a profile, which takes minutes the first time.
func OptimizedShoal() (string, error) { return build("shoal-optimized", "cmd/shoal/cpu.pgo") }

// Root returns the folder of the enclosing module.
func Root() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(goMod))), nil
}

var buildOnce = sync.OnceValues(func() (string, error) { return build("shoal", "off") })

func build(name, profile string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "shoal", fmt.Sprintf("build-%08x", crc32.ChecksumIEEE([]byte(root))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	binary := filepath.Join(dir, name)
	build := exec.Command("go", "build", "-buildvcs=false", "-pgo", profile, "-o", binary, "./cmd/node")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build Shoal: %w\n%s", err, output)
	}
	return binary, nil
}
