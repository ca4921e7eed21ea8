package census

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/embedded"
	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/remote"
)

type subject struct {
	*testing.T
	client *redis.Client
}

// onEach runs a test on Shoal and, if it is installed, on Redis.
func onEach(t *testing.T, test func(subject), settings ...string) {
	run := func(t *testing.T, address string) {
		client := remote.Server{Address: address, Password: os.Getenv("SHOAL_PASSWORD")}.Connect()
		defer client.Close()
		test(subject{t, client})
	}
	t.Parallel()
	t.Run("Shoal", func(t *testing.T) {
		t.Parallel()
		node, err := embedded.Start(settings...)
		if err != nil {
			t.Fatal(err)
		}
		defer node.Close()
		run(t, node.Addr())
	})
	t.Run("Redis", func(t *testing.T) {
		if _, err := exec.LookPath("redis-server"); err != nil {
			t.Skip(err)
		}
		t.Parallel()
		server, err := launch.Start(launch.Options{Binary: "redis-server", Args: append([]string{"--requirepass", os.Getenv("SHOAL_PASSWORD")}, settings...)})
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		run(t, server.Addr())
	})
}

// do runs a command a number of times, with # standing for the turn.
func (s subject) do(times int, command string) {
	s.Helper()
	batch := s.client.Pipeline()
	for i := range times {
		var args []any
		for word := range strings.SplitSeq(strings.ReplaceAll(command, "#", fmt.Sprint(i)), " ") {
			args = append(args, word)
		}
		batch.Do(s.Context(), args...)
	}
	if _, err := batch.Exec(s.Context()); err != nil && err != redis.Nil { //nolint:errorlint // It comes unwrapped.
		s.Fatal(command, err)
	}
}

func (s subject) run(args ...string) (string, error) {
	var out bytes.Buffer
	command := Command()
	command.SetOut(&out)
	command.SetErr(io.Discard)
	command.SetArgs(append(args, s.client.Options().Addr))
	err := command.ExecuteContext(s.Context())
	return out.String(), err
}

func (s subject) census(args ...string) (report Report) {
	s.Helper()
	text, err := s.run(append(args, "--json")...)
	if err == nil {
		err = json.Unmarshal([]byte(text), &report)
	}
	if err != nil {
		s.Fatal(err)
	}
	return report
}

// advises takes codes, of which those after a minus must be absent.
func (s subject) advises(report Report, codes string) {
	s.Helper()
	for code := range strings.FieldsSeq(codes) {
		name, absent := strings.CutPrefix(code, "-")
		if strings.Contains(fmt.Sprint(report.Findings), " "+name+" ") == absent {
			s.Errorf("want %s, got %v", code, report.Findings)
		}
	}
}

func (s subject) hits() int64 {
	return remote.ParseInfo(s.client.Info(s.Context(), "stats").Val()).Int("keyspace_hits")
}

func (s subject) equal(got any, want string) {
	s.Helper()
	if text := fmt.Sprint(got); text != want {
		s.Errorf("got %s\nwant %s", text, want)
	}
}

func TestKeys(t *testing.T) {
	onEach(t, func(s subject) {
		s.do(1500, "HSET user:#:profile name ann")
		s.do(2, "SET user:900#0:profile oops EX 1000")
		s.do(140, "ZADD near # m#")
		s.do(400, "ZADD far # m#")
		s.do(600, "SADD ids #")
		s.do(1, "HSET wide f "+strings.Repeat("v", 70))
		s.do(1, "HSET wider f "+strings.Repeat("v", 700))
		s.do(1, "SETRANGE big\x1b[2J\xff 11000000 x")
		s.do(1, "MOVE far 3")
		r := s.census()

		s.equal([]int64{r.Keys, r.Expiring}, "[1508 2]")
		var encodings, thresholds []string
		for _, e := range r.Encodings {
			encodings = append(encodings, fmt.Sprint(e.Type, " ", e.Encoding, " ", e.Keys))
		}
		for _, t := range r.Thresholds {
			thresholds = append(thresholds, fmt.Sprint(t.Example, " ", t.Setting, " ", t.Needed))
		}
		s.equal(slices.Sorted(slices.Values(encodings)), "[hash hashtable 2 hash listpack 1500 set hashtable 1 string embstr 2 string raw 1 zset skiplist 2]")
		s.equal(slices.Sorted(slices.Values(thresholds)), "[ids set-max-intset-entries 600 near zset-max-listpack-entries 140 wide hash-max-listpack-value 70]")
		s.equal(r.Biggest[0].Name, `big\x1b[2J\xff`)
		s.equal(r.Biggest[0].Bytes, fmt.Sprint(s.client.MemoryUsage(s.Context(), "big\x1b[2J\xff").Val()))
		s.equal(slices.ContainsFunc(r.Biggest, func(k Key) bool { return k.Name == "far" && k.DB == 3 && k.Items == 400 }), "true")
		s.equal([]any{len(r.Mixed), r.Mixed[0].Pattern, r.Mixed[0].Types[1].Type, r.Mixed[0].Types[1].Keys}, "[1 user:*:profile string 2]")
		s.advises(r, "big-key mixed-types -threshold -headroom -skipped-keys")

		s.do(1, "DEL big\x1b[2J\xff")
		s.do(1, "ACL SETUSER limited on nopass ~user:* ~near +@all -config")
		s.advises(s.census(), "-big-key threshold")
		limited := subject{s.T, redis.NewClient(&redis.Options{Addr: "redis://limited:any@" + s.client.Options().Addr})}
		defer limited.client.Close()
		r = limited.census()
		s.equal([]int64{r.Keys, r.Skipped}, "[1503 4]")
		s.advises(r, "skipped-keys unread-settings -threshold")
	})
}

func TestItLeavesNoTraceAndKeepsToItsRate(t *testing.T) {
	onEach(t, func(s subject) {
		s.do(140, "ZADD near # m#")
		s.do(200, "SET key:# #")
		s.do(7, "GET key:#")
		uses := func() []int64 {
			return []int64{s.client.ObjectFreq(s.Context(), "near").Val(), s.client.ObjectFreq(s.Context(), "key:99").Val()}
		}
		usesBefore, hitsBefore, began := uses(), s.hits(), time.Now()
		first := s.census("--rate", "1000")
		if took := time.Since(began); took < 200*time.Millisecond {
			s.Errorf("201 keys at 1000 a second took %v", took)
		}
		if first.Product == "Shoal" {
			s.equal(s.hits(), fmt.Sprint(hitsBefore))
		}
		if again := s.census().Traffic.Hits; again < first.Traffic.Hits || again > first.Traffic.Hits+2 {
			s.Errorf("hits went from %d to %d", first.Traffic.Hits, again)
		}
		s.equal(uses(), fmt.Sprint(usesBefore))
	}, "--maxmemory-policy", "allkeys-lfu", "--lfu-log-factor", "0", "--lfu-decay-time", "0")
}

func TestCompare(t *testing.T) {
	onEach(t, func(s subject) {
		s.do(30, "XADD jobs * n #")
		s.do(1, "XGROUP CREATE jobs stalled 0")
		s.do(1, "XGROUP CREATE jobs busy 0")
		s.do(1, "XREADGROUP GROUP stalled c COUNT 10 STREAMS jobs >")
		s.do(50, "SET gone:# v")
		s.do(2000, "GET absent:#")
		text, err := s.run("--json", "--depth", "1")
		old := filepath.Join(s.TempDir(), "old.json")
		if err != nil || os.WriteFile(old, []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600) != nil || !strings.Contains(text, "misses-unwritten") {
			s.Fatal(err, text)
		}
		hitsBefore := s.hits()
		s.do(1, "XREADGROUP GROUP stalled c COUNT 15 STREAMS jobs >")
		s.do(1, "XREADGROUP GROUP busy c COUNT 3 STREAMS jobs >")
		s.do(50, "DEL gone:#")
		s.do(1200, "SET new:#:x v")
		s.do(1200, "GET new:#:x")
		hitsBetween := s.hits() - hitsBefore
		r := s.census("--compare", old)
		s.equal([]any{r.Pending[0].Group, r.Pending[0].Entries, r.Pending[0].Growth, r.Pending[0].Undelivered, r.Pending[1].Growth}, "[stalled 25 15 5 0]")
		changes := map[string][2]int64{}
		for _, c := range r.Changes.Prefixes {
			changes[c.Name] = [2]int64{c.KeysBefore, c.Keys}
		}
		s.equal([]any{r.Changes.Total.KeysBefore, r.Changes.Total.Keys, changes["gone:*"], changes["new:*"]}, "[51 1201 [50 0] [0 1200]]")
		s.equal(r.Changes.Traffic.Hits, fmt.Sprint(hitsBetween))
		s.advises(r, "pending-growing -misses-unwritten")

		for content, want := range map[string]string{"{}": "is not what", "Keys: 7": "is not what", `{"census_format": 2}`: "later version", text: "grouped alike"} {
			_ = os.WriteFile(old, []byte(content), 0o600)
			if _, err := s.run("--compare", old, "--depth", "2"); err == nil || !strings.Contains(err.Error(), want) {
				s.Errorf("%.20s: got %v, want %s", content, err, want)
			}
		}
	})
}

func TestAdviceOnEvictionAndCommands(t *testing.T) {
	onEach(t, func(s subject) {
		value := strings.Repeat("v", 1000)
		s.do(100, "SET kept:# "+value)
		s.advises(s.census("--machine-memory", "8GiB"), "volatile-no-ttl -headroom -costly-command")
		s.do(1, "SET brief v EX 1000")
		s.advises(s.census("--machine-memory", "16MiB"), "volatile-few-ttls -volatile-no-ttl headroom")

		s.do(1000, "SET short:# v PX 1")
		time.Sleep(5 * time.Millisecond)
		s.do(1000, "GET short:#")
		s.advises(s.census(), "misses-expired -misses-evicted")
		s.do(9000, "SET long:# "+value+" EX 1000")
		s.do(9000, "EXISTS long:#")
		s.advises(s.census(), "misses-evicted -misses-expired -volatile-few-ttls")

		s.do(1, "CONFIG SET slowlog-log-slower-than 0")
		s.do(1, "KEYS kept*")
		s.do(1, "ECHO secret")
		if text, _ := s.run("--top", "100"); strings.Contains(text, "secret") || !strings.Contains(text, "on kept*. Use SCAN.") {
			s.Error(text)
		}
	}, "--maxmemory", "4mb", "--maxmemory-policy", "volatile-lru", "--slowlog-log-slower-than", "-1")
}
