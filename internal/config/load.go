package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shoal/shoal/internal/words"
)

const (
	passwordVariable = "SHOAL_PASSWORD"
	maxFileBytes     = 16 * megabyte
	maxFiles         = 1000
)

// FromArgs reads the arguments of `shoal [redis.conf] [--name value ...]`,
// without the program's name. Flags override the file, and the file the
// environment. A "-" in the file's place reads standard input.
func FromArgs(args []string) (*Config, error) {
	l := loader{config: Default()}
	if password := os.Getenv(passwordVariable); password != "" {
		l.config.RequirePass = password
		l.config.origins["requirepass"] = passwordVariable
	}
	if len(args) > 0 && !isFlag(args[0]) {
		var err error
		if args[0] == "-" {
			err = l.read("stdin", os.Stdin)
		} else {
			l.config.File = l.config.Path(args[0])
			err = l.readFile(args[0])
		}
		if err != nil {
			return nil, err
		}
		args = args[1:]
	}
	if err := l.readFlags(args); err != nil {
		return nil, err
	}
	if l.daemonizes != "" {
		return nil, fmt.Errorf("%s: daemonize: the only value that Shoal has for it is 'no'; have a service manager run it", l.daemonizes)
	}
	if err := l.config.reconcile(); err != nil {
		return nil, err
	}
	return l.config, nil
}

type loader struct {
	config    *Config
	including []string // The files being read, outermost first.
	filesRead int
	// daemonizes is the origin of a 'daemonize yes' that nothing has overridden.
	daemonizes string
}

func isFlag(arg string) bool { return strings.HasPrefix(arg, "--") }

func (l *loader) readFlags(args []string) error {
	for len(args) > 0 {
		// One argument may hold both the name and the value: "--port 7000".
		fields, err := splitLine(strings.TrimPrefix(args[0], "--"))
		if err != nil || len(fields) == 0 {
			return errors.New("a flag has no name or has unbalanced quotes; write --name value")
		}
		name, _, joined := strings.Cut(fields[0], "=")
		origin := "flag --" + name
		if joined {
			return fmt.Errorf("%s: put a space, not '=', before the value", origin)
		}
		args = args[1:]
		// A first value may look like a flag, as a password can. Only --save may have none.
		if len(fields) == 1 && strings.EqualFold(name, "save") && (len(args) == 0 || isFlag(args[0])) {
			fields = append(fields, "")
		}
		for len(args) > 0 && (len(fields) == 1 || !isFlag(args[0])) {
			fields, args = append(fields, args[0]), args[1:]
		}
		if err := l.directive(origin, fields); err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
	}
	return nil
}

func (l *loader) readFile(path string) error {
	if slices.Contains(l.including, path) {
		return fmt.Errorf("%s includes itself", path)
	}
	if l.filesRead++; l.filesRead > maxFiles {
		return fmt.Errorf("more than %d files are included", maxFiles)
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the config file: %w", err)
	}
	defer file.Close()
	l.including = append(l.including, path)
	defer func() { l.including = l.including[:len(l.including)-1] }()
	return l.read(path, file)
}

// ReadLines returns a text file's lines, whatever its line ends and byte order mark.
func ReadLines(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readLines(path, file)
}

func readLines(name string, r io.Reader) ([]string, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the config file: %w", err)
	}
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is over %d MiB, too large for a config file", name, maxFileBytes/megabyte)
	}
	return strings.Split(lineEnds.Replace(string(content)), "\n"), nil
}

func (l *loader) read(name string, r io.Reader) error {
	lines, err := readLines(name, r)
	if err != nil {
		return err
	}
	for i, line := range lines {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		origin := fmt.Sprintf("%s:%d", name, i+1)
		fields, err := splitLine(line)
		if err == nil {
			err = l.directive(origin, fields)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
	}
	return nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// directive applies one line or flag: a name and its values.
func (l *loader) directive(origin string, fields []string) error {
	name, values := fields[0], fields[1:]
	if strings.EqualFold(name, "include") {
		return l.include(values)
	}
	c, p := l.config, lookup(cmp.Or(valkeyNames[strings.ToLower(name)], name))
	if strings.EqualFold(name, "daemonize") && len(values) == 1 {
		// Service files override the 'daemonize yes' of a packaged redis.conf.
		if l.daemonizes = ""; strings.EqualFold(values[0], "yes") {
			l.daemonizes = origin
			return nil
		}
	}
	if strings.EqualFold(name, "user") && len(values) > 0 {
		c.Users = append(c.Users, User{origin, values[0], values[1:], len(l.including) != 1})
		return nil
	}
	if p == nil {
		return c.passOver(name, values)
	}
	var err error
	earlierSaves := c.Save
	switch {
	case len(values) == 1:
		err = p.assign(c, values[0])
	case len(values) > 1 && p.takesList:
		err = p.set(c, values)
	default:
		err = fmt.Errorf("%w: got %d", errArgumentCount, len(values))
	}
	if err != nil {
		if p.traits&secret == 0 {
			name = strings.Join(fields, " ")
		}
		return fmt.Errorf("%.200q: %w", name, err)
	}
	// Save lines add up, until an empty one clears them.
	if p.name == "save" && len(c.Save) > 0 {
		c.Save = append(earlierSaves, c.Save...)
	}
	c.origins[p.name] = origin
	return nil
}

func (l *loader) include(values []string) error {
	if len(values) != 1 {
		return fmt.Errorf("include: %w", errArgumentCount)
	}
	paths := []string{l.config.Path(values[0])}
	if strings.ContainsAny(values[0], "*?[") {
		var err error
		if paths, err = filepath.Glob(paths[0]); err != nil {
			return fmt.Errorf("include %q: %w", values[0], err)
		}
	}
	for _, path := range paths {
		if err := l.readFile(path); err != nil {
			return err
		}
	}
	return nil
}

// reconcile checks the settings that depend on one another.
func (c *Config) reconcile() error {
	conflict := func(name, cause string) error { return fmt.Errorf("%s: %s", c.origins[name], cause) }
	switch {
	case c.ClusterEnabled && c.ReplicaOf != Endpoint{}:
		return conflict("replicaof", "replicaof directive not allowed in cluster mode")
	case c.ClusterEnabled && c.BusPort() > maxPort:
		return conflict("port", "the bus port, 10000 higher, would pass 65535; lower port or set cluster-port")
	case !c.ClusterEnabled && len(c.ClusterSeeds) > 0:
		return conflict("cluster-seeds", "cluster-seeds needs 'cluster-enabled yes'")
	case c.ClusterSecret != "" && c.ClusterSecretFile != "":
		return conflict("cluster-secret", "set cluster-secret or cluster-secret-file, not both")
	case c.ClusterEnabled && c.Port == 0 && c.TLS.Port == 0:
		return conflict("port", "a cluster's node needs port or tls-port")
	case c.ClusterEnabled && c.TLS.Cluster && c.ClusterSecret+c.ClusterSecretFile+c.RequirePass == "":
		return conflict("tls-cluster", "the bus is encrypted from a secret, not from the certificates that clients also hold; set cluster-secret, cluster-secret-file or requirepass")
	case c.ACLFile != "" && len(c.Users) > 0:
		return conflict("aclfile", "declare users in the ACL file or in the config, not both")
	case c.ExternalPort != 0 && c.ExternalPort == c.Port:
		return conflict("external-port", "external-port must differ from port")
	}
	if c.ClusterEnabled {
		c.Databases = 1
	}
	c.defaultSave()
	return nil
}

// defaultSave gives a node without a log Redis's save points, unless told
// otherwise: with a Redis config, only an empty save means keeping nothing.
func (c *Config) defaultSave() {
	if c.origins["save"] != "" {
		return
	}
	if c.Save = nil; !c.AppendOnly {
		c.Save = []SavePoint{{time.Hour, 1}, {5 * time.Minute, 100}, {time.Minute, 10000}}
	}
}

func splitLine(line string) ([]string, error) {
	split, err := words.Split([]byte(line))
	fields := make([]string, len(split))
	for i, word := range split {
		fields[i] = string(word)
	}
	return fields, err
}
