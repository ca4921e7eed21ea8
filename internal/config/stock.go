package config

import (
	"fmt"
	"strings"
)

// stockOnly has the lines of Redis's stock redis.conf that set nothing in Shoal.
// Nobody chose those values, so such a line is passed over. Any other value is
// a wish that Shoal cannot grant, and is refused.
var stockOnly = map[string]string{
	"always-show-logo":                "no",
	"aof-load-truncated":              "yes",
	"aof-timestamp-enabled":           "no",
	"appenddirname":                   "appendonlydir",
	"appendfilename":                  "appendonly.aof",
	"locale-collate":                  "",
	"no-appendfsync-on-rewrite":       "no",
	"oom-score-adj":                   "no",
	"oom-score-adj-values":            "0 200 800",
	"proc-title-template":             "{title} {listen-addr} {server-mode}",
	"rdb-del-sync-files":              "no",
	"repl-disable-tcp-nodelay":        "no",
	"repl-diskless-load":              "disabled",
	"repl-diskless-sync-max-replicas": "0",
	"replica-priority":                "100",
	"set-proc-title":                  "yes",
}

// passOver takes a line that names no parameter.
func (c *Config) passOver(name string, values []string) error {
	stock, known := stockOnly[strings.ToLower(name)]
	if !known {
		return unknownParameter(name)
	}
	if !strings.EqualFold(strings.Join(values, " "), stock) {
		return fmt.Errorf("%q is a Redis setting that Shoal lacks; remove the line", name)
	}
	c.PassedOver = append(c.PassedOver, strings.ToLower(name))
	return nil
}
