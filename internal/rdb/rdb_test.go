package rdb

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/redis/go-redis/v9"
)

var record = flag.String("record", "", "NAME=BINARY: have that server write testdata/NAME.rdb")

type key struct {
	db       int
	kind     Kind
	deadline int64
	// items holds a member, then its value or score if the kind has one.
	items [][]string
}

// sample reaches every encoding, and every width of integer and length in them.
func sample() map[string]key {
	random := rand.New(rand.NewPCG(1, 2))
	noise := func(n int) string {
		b := make([]byte, n)
		for i := range b {
			b[i] = byte(random.Uint32())
		}
		return string(b)
	}
	numbers := strings.Fields("0 12 13 127 128 -1 -128 4095 -4096 4096 32767 -32769 8388607 -8388609 2147483647 -2147483649 9223372036854775807 -9223372036854775808")
	short := append([]string{"", "007", "a\r\n\x00", strings.Repeat("x", 63), strings.Repeat("y", 64)}, numbers...)
	long := slices.Clone(short)
	for _, n := range []int{125, 126, 253, 254, 300, 4095, 4096, 16377, 16378, 16379, 16384, 70000} {
		long = append(long, strings.Repeat("abc", n)[:n])
	}
	scores := []string{"0", "1", "-2.5", "1e+100", "+Inf", "-Inf", "7.368309078806528e+15"}
	keys := map[string]key{"": {items: [][]string{{noise(100)}}}, "dated": {db: 3, deadline: 4102444800123, items: [][]string{{"v"}}}}
	for i, s := range append(long, strings.Repeat("0123456789", windowBytes/5)) {
		keys[strconv.Itoa(i*1000)] = key{items: [][]string{{s}}}
	}
	for name, members := range map[string][]string{"int16": numbers[:11], "int32": numbers[:15], "int64": numbers, "short": short, "long": long} {
		for _, kind := range []Kind{List, Set, Hash, SortedSet} {
			k := key{db: 1, kind: kind}
			for i, member := range members {
				second := map[Kind][]string{Hash: {members[len(members)-1-i]}, SortedSet: {scores[i%len(scores)]}}
				k.items = append(k.items, append([]string{member}, second[kind]...))
			}
			keys[fmt.Sprint(name, kind)] = k.sorted()
		}
	}
	return keys
}

func (k key) sorted() key {
	if k.kind != List {
		slices.SortFunc(k.items, slices.Compare)
	}
	return k
}

func readValue(v *Value) (key, error) {
	k := key{kind: v.Kind}
	for item, ok := v.Next(); ok; item, ok = v.Next() {
		second := map[Kind][]string{Hash: {string(item.Value)}, SortedSet: {strconv.FormatFloat(item.Score, 'g', -1, 64)}}
		k.items = append(k.items, append([]string{string(item.Member)}, second[v.Kind]...))
	}
	return k.sorted(), v.Err()
}

func readAll(src io.Reader) (map[string]key, error) {
	r, err := NewReader(src)
	if err != nil {
		return nil, err
	}
	keys := map[string]key{}
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return keys, nil
		}
		if err != nil {
			return nil, err
		}
		k, err := readValue(entry.Value)
		if err != nil {
			return nil, err
		}
		k.db, k.deadline = entry.DB, entry.Deadline
		keys[string(entry.Key)] = k
	}
}

func (k key) appendValue(b []byte) []byte {
	if k.kind != String {
		b = AppendLen(b, len(k.items))
	}
	for _, item := range k.items {
		switch b = AppendString(b, []byte(item[0])); k.kind {
		case Hash:
			b = AppendString(b, []byte(item[1]))
		case SortedSet:
			score, _ := strconv.ParseFloat(item[1], 64)
			b = AppendScore(b, score)
		default:
		}
	}
	return b
}

func fileOf(body []byte) []byte {
	var file bytes.Buffer
	_ = WriteFile(&file, bytes.NewReader(body), Aux{"name", "value"})
	return file.Bytes()
}

func write(keys map[string]key) []byte {
	var b []byte
	for name, k := range keys {
		b = append(AppendSelectDB(b, k.db), opResizeDB, 1, 0)
		if k.deadline != 0 {
			b = AppendDeadline(b, k.deadline)
		}
		b = k.appendValue(AppendString(AppendKind(b, k.kind), []byte(name)))
	}
	return fileOf(b)
}

func expectSample(t *testing.T, src io.Reader) {
	t.Helper()
	got, err := readAll(src)
	want := sample()
	if err != nil || len(got) != len(want) {
		t.Fatalf("%d of %d keys: %v", len(got), len(want), err)
	}
	for name, k := range want {
		if !reflect.DeepEqual(got[name], k) {
			t.Errorf("%q is %.20q", name, got[name].items)
		}
	}
}

func TestReadsWhatRealServersWrote(t *testing.T) {
	for _, server := range []string{"redis-6.2", "redis-8.8", "valkey-9.1"} {
		file, err := os.ReadFile(filepath.Join("testdata", server+".rdb"))
		if err != nil {
			t.Fatal(err)
		}
		expectSample(t, bytes.NewReader(file))
		expectSample(t, iotest.OneByteReader(bytes.NewReader(file)))
	}
}

func TestReadsWhatItWrote(t *testing.T) {
	file := write(sample())
	expectSample(t, iotest.HalfReader(bytes.NewReader(file)))
	r, err := NewReader(bytes.NewReader(file))
	if err != nil || r.Aux("name") != "value" {
		t.Fatal(err)
	}
	for err == nil { // values may be left unread
		_, err = r.Next()
	}
	if !errors.Is(err, io.EOF) || r.Offset() != int64(len(file)) {
		t.Fatal(r.Offset(), err)
	}
}

func TestDumpPayloads(t *testing.T) {
	for name, k := range sample() {
		payload := AppendDumpFooter(k.appendValue(AppendKind([]byte("before"), k.kind)), 6)[6:]
		v, err := OpenDump(payload)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := readValue(v); err != nil || !reflect.DeepEqual(got.items, k.items) {
			t.Errorf("%q: %v", name, err)
		}
		payload[len(payload)/2]++
		if _, err := OpenDump(payload); !errors.Is(err, ErrDumpFooter) {
			t.Errorf("%q, damaged: %v", name, err)
		}
	}
}

func TestEveryCutAndFlippedBitIsRefused(t *testing.T) {
	file := write(map[string]key{"h": sample()[fmt.Sprint("int16", Hash)], "dated": sample()["dated"]})
	for at := range file {
		if _, err := readAll(bytes.NewReader(file[:at])); err == nil || errors.Is(err, io.EOF) {
			t.Errorf("cut at %d: %v", at, err)
		}
		damaged := slices.Clone(file)
		damaged[at] ^= 1 << (at % 8)
		if _, err := readAll(bytes.NewReader(damaged)); err == nil {
			t.Errorf("damage at %d passed", at)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	huge := string(AppendLen(nil, math.MaxInt32))
	for body, want := range map[string]string{
		"\x16\x01h":                      `key "h": a hash from a release candidate of Redis 7.4 is not supported`,
		"\xF6":                           "a function from a release candidate of Redis 7.0 is not supported",
		"\x00\x01k" + huge:               "ends early",
		"\x01\x01k" + huge + "\x00":      "unknown length encoding",
		"\x00\x01k\xC3\x01" + huge + "x": "damaged LZF string",
		"\x03\x01k\x01\x01m\xFD":         "not a number",
		"\x10\x01k\x09\x09\x00\x00\x00\x01\x00\x01\x01\xFF": "damaged listpack", // a field without a value
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := readAll(bytes.NewReader(fileOf([]byte(body))))
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), want) || spent > 4*windowBytes {
			t.Errorf("%q: %v, for %d bytes of memory", body, err, spent)
		}
	}
}

func TestChecksumIsRedis(t *testing.T) {
	if sum := checksum(0, []byte("123456789")); sum != 0xE9C6D914C4B8D9CA {
		t.Fatalf("%#x", sum)
	}
}

func FuzzValue(f *testing.F) {
	f.Add([]byte("\x10\x0B\x0B\x00\x00\x00\x02\x00\x01\x01\x02\x01\xFF"))
	f.Add([]byte("\x0E\x01\x0D\x0D\x00\x00\x00\x0A\x00\x00\x00\x01\x00\x00\xF2\xFF"))
	f.Add([]byte("\x0B\x0A\x02\x00\x00\x00\x01\x00\x00\x00\x07\x00"))
	f.Add([]byte("\x00\xC3\x05\x0A\x00a\xE0\x00\x00"))
	f.Fuzz(func(t *testing.T, value []byte) {
		v, err := OpenDump(AppendDumpFooter(slices.Clone(value), 0))
		if err != nil {
			return
		}
		first, err := readValue(v)
		// The other kinds are written back by their own packages' fuzzers.
		if err != nil || !slices.Contains([]Kind{String, List, Set, Hash, SortedSet}, first.kind) {
			return
		}
		if again, err := readAll(bytes.NewReader(write(map[string]key{"k": first}))); err != nil || !reflect.DeepEqual(again["k"], first) {
			t.Fatalf("%v came back as %v: %v", first, again, err)
		}
	})
}

func FuzzFile(f *testing.F) {
	f.Add(write(map[string]key{"dated": sample()["dated"]}))
	f.Fuzz(func(t *testing.T, file []byte) {
		whole, err := readAll(bytes.NewReader(file))
		bytewise, other := readAll(iotest.OneByteReader(bytes.NewReader(file)))
		if (err == nil) != (other == nil) || !reflect.DeepEqual(whole, bytewise) {
			t.Fatalf("%v at once, and %v byte by byte", err, other)
		}
	})
}

func BenchmarkChecksum(b *testing.B) {
	data := make([]byte, windowBytes)
	b.SetBytes(windowBytes)
	for b.Loop() {
		checksum(1, data)
	}
}

func TestRecord(t *testing.T) {
	name, binary, found := strings.Cut(*record, "=")
	if !found {
		t.Skip("only with -record")
	}
	dir, _ := filepath.Abs("testdata")
	socket := filepath.Join(t.TempDir(), "s")
	server := exec.CommandContext(t.Context(), binary, "--port", "0", "--unixsocket", socket, "--dir", dir, "--dbfilename", name+".rdb",
		"--maxmemory-policy", "allkeys-lfu")
	if err := errors.Join(os.RemoveAll(filepath.Join(dir, name+".rdb")), server.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	client := redis.NewClient(&redis.Options{Network: "unix", Addr: socket, MaxRetries: 20})
	defer client.Close()
	batch := client.Pipeline()
	for name, k := range sample() {
		batch.Select(t.Context(), k.db)
		for _, item := range k.items {
			args := []any{map[Kind]string{String: "SET", List: "RPUSH", Set: "SADD", Hash: "HSET", SortedSet: "ZADD"}[k.kind], name, item[0]}
			switch k.kind {
			case Hash:
				args = append(args, item[1])
			case SortedSet:
				args = slices.Insert(args, 2, any(item[1]))
			default:
			}
			batch.Do(t.Context(), args...)
		}
		if k.deadline != 0 {
			batch.Do(t.Context(), "PEXPIREAT", name, k.deadline)
		}
	}
	batch.Save(t.Context())
	if _, err := batch.Exec(t.Context()); err != nil {
		t.Fatal(err)
	}
}
