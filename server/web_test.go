package server

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/testcert"
)

// visitor makes requests of a node's HTTP port.
type visitor struct {
	t                    *testing.T
	origin               string
	tls                  *tls.Config
	host, user, password string
}

func freePort(t *testing.T) string {
	port, err := launch.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return strconv.Itoa(port)
}

func startWeb(t *testing.T, flags ...string) (*testNode, visitor) {
	port := freePort(t)
	return start(t, append(flags, "--http-port", port)...), visitor{t: t, origin: "http://127.0.0.1:" + port}
}

func (v visitor) as(user, password string) visitor {
	v.user, v.password = user, password
	return v
}

// gets checks the status, and that the body has each of the parts.
func (v visitor) gets(path string, status int, parts ...string) (string, http.Header) {
	v.t.Helper()
	request, _ := http.NewRequestWithContext(v.t.Context(), http.MethodGet, v.origin+path, nil)
	request.Host = v.host
	if request.Header.Set("Origin", "http://elsewhere.test"); v.password != "" {
		request.SetBasicAuth(v.user, v.password)
	}
	response, err := (&http.Transport{ResponseHeaderTimeout: 10 * time.Second, TLSClientConfig: v.tls, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != status {
		v.t.Errorf("%s got %s, want %d: %.200s", path, response.Status, status, body)
	}
	for _, part := range parts {
		if !strings.Contains(string(body), part) {
			v.t.Errorf("%s lacks %q", path, part)
		}
	}
	return string(body), response.Header
}

func TestMetricsFollowInfo(t *testing.T) {
	n, v := startWeb(t, "--maxmemory", "100mb")
	c := n.dial()
	n.converse(c, `
		SET hidden-name hidden-value EX 100 -> OK
		GET hidden-name                     -> "hidden-value"
		GET other                           -> nil
	`)
	n.send(c, "EVAL \"return redis.error_reply('A\\\"\\\\255 x')\" 0\r\nPING\r\n")
	c.Next()
	c.Next()
	metrics, _ := v.gets("/metrics", 200,
		"# TYPE shoal_keyspace_hits_total counter\nshoal_keyspace_hits_total 1\n", "\nshoal_keyspace_misses_total 1\n",
		"# TYPE shoal_maxmemory_bytes gauge\nshoal_maxmemory_bytes 1.048576e+08\n", "\nshoal_primary 1\n", "\nshoal_aof_last_write_status 1\n",
		"\nshoal_durability_weakened 1\n", `shoal_db_expires{db="0"} 1`, `shoal_cmdstat_calls_total{cmd="get"} 2`, `shoal_cmdstat_seconds_total{cmd="set"} `,
		`shoal_command_duration_seconds_bucket{cmd="get",le="4.294967296"} 2`, `maxmemory_policy="noeviction"`, `shoal_errorstat_total{code="\"A\\\"\\xff\""} 1`)
	for line := range strings.Lines(metrics) {
		if !strings.HasPrefix(line, "shoal_") && line[0] != '#' || strings.Contains(line, "replid") {
			t.Errorf("a stray metric: %s", line)
		}
	}
	if state, _ := v.gets("/state", 200, `"keys":1,`, `"clustered":false`); strings.Contains(state+metrics, "hidden") {
		t.Error("a key or value is shown")
	}
}

func TestPageFollowsUsers(t *testing.T) {
	n, v := startWeb(t, "--requirepass", "sesame")
	c := n.dial()
	n.converse(c, `
		AUTH sesame                           -> OK
		ACL SETUSER watcher on >eyes +info    -> OK
		ACL SETUSER app on >data +@all -info  -> OK
		ACL SETUSER former off >gone +@all    -> OK
	`)
	v.gets("/healthz", 200)
	v.gets("/readyz", 200)
	for _, path := range []string{"/", "/state", "/metrics"} {
		if _, header := v.gets(path, 401); header.Get("WWW-Authenticate") == "" {
			t.Error("a browser is not asked for the password")
		}
		v.as("", "wrong").gets(path, 401)
		v.as("former", "gone").gets(path, 401)
		v.as("app", "data").gets(path, 401, "may not run 'info'")
		v.as("", "sesame").gets(path, 200)
		v.as("watcher", "eyes").gets(path, 200)
	}
	v.gets("/state?ticket=0&user=default&until=99999999999", 403)
	if auth, command := info(c, "acl_access_denied_auth"), info(c, "acl_access_denied_cmd"); auth != "6" || command != "3" {
		t.Errorf("ACL LOG counted %s bad logins and %s refusals", auth, command)
	}
}

func TestOtherSitesCannotReadThePage(t *testing.T) {
	n, v := startWeb(t)
	if _, header := v.gets("/state", 200); header.Get("Access-Control-Allow-Origin") != "" {
		t.Error("another site may read the state")
	}
	_, header := v.gets("/", 200)
	if policy := header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	for _, v.host = range []string{"localhost:1", "LocalHost.", "[::1]:80", "10.0.0.1"} {
		v.gets("/metrics", 200)
	}
	for _, v.host = range []string{"127.0.0.1.elsewhere.test", ":80", "cache.test:8080"} {
		v.gets("/metrics", 421, "http-hosts")
	}
	n.converse(n.dial(), `CONFIG SET http-hosts other.test,Cache.test -> OK`)
	v.gets("/metrics", 200)
}

func TestPageSurvivesAChangeOfPort(t *testing.T) {
	n, v := startWeb(t)
	n.converse(n.dial(), "CONFIG SET port "+freePort(t)+" -> OK")
	v.gets("/readyz", 200)
}

func TestBusyNodeStillAnswers(t *testing.T) {
	n, v := startWeb(t)
	c, other := n.dial(), n.dial()
	defer n.converse(other, `SCRIPT KILL -> OK`)
	n.converse(c, `CONFIG SET busy-reply-threshold 1 -> OK`)
	n.send(c, "EVAL \"while true do end\" 0\r\n")
	for !strings.Contains(fmt.Sprint(other.Do("GET", "k")), "BUSY") {
	}
	v.gets("/healthz", 200)
	v.gets("/readyz", 200)
	v.gets("/state", 200, `"up":true,"failure":"busy with a long command"`)
}

func TestPageFollowsTLS(t *testing.T) {
	files, err := testcert.Write(t.TempDir(), "watcher")
	if err != nil {
		t.Fatal(err)
	}
	n, v := startWeb(t, append(files.Flags(), "--tls-port", freePort(t), "--requirepass", "sesame")...)
	v.as("", "sesame").gets("/metrics", 400)

	v.origin, v.tls = strings.Replace(v.origin, "http", "https", 1), files.Client.Clone()
	v.tls.Certificates = nil
	v.gets("/readyz", 200)
	v.as("", "sesame").gets("/metrics", 403, "client certificate")

	v.tls = files.Client
	v.gets("/metrics", 401)
	v.as("", "sesame").gets("/metrics", 200)
	n.converse(n.dial(), `
		AUTH sesame                         -> OK
		ACL SETUSER watcher on +info        -> OK
		CONFIG SET tls-auth-clients-user CN -> OK
	`)
	v.gets("/metrics", 200)
}
