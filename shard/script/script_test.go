package script

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/resp"
)

// bareHost answers every command with OK, and ends a script after so many looks at it.
type bareHost struct{ watches int }

var errOutOfTime = engine.Error("ERR out of time")

func (*bareHost) Permits([][]byte) (bool, error) { return true, nil }

func (*bareHost) Call([][]byte, bool) ([]byte, time.Duration, error) {
	return []byte("+OK\r\n"), 0, nil
}

func (h *bareHost) Watch() error {
	if h.watches--; h.watches < 0 {
		return errOutOfTime
	}
	return nil
}

func newEngine(memoryBytes int64) *Engine {
	e := &Engine{}
	e.MemoryBytes.Store(memoryBytes)
	return e
}

func eval(e *Engine, watches int, source string, args ...string) string {
	var out resp.Writer
	var raw [][]byte
	for _, arg := range args {
		raw = append(raw, []byte(arg))
	}
	p, err := e.Load([]byte(source), false)
	if err == nil {
		err = e.Run(p, raw, 0, &bareHost{watches}, &out)
	}
	if err != nil {
		out.Buf = nil
		out.Error(err.Error())
	}
	reply, _ := enginetest.ParseReply(out.Buf)
	return withoutName(reply.String())
}

// withoutName drops the SHA-1 from an error.
func withoutName(reply string) string {
	if before, after, found := strings.Cut(reply, " script: "); found && len(after) > 42 && after[40] == ',' {
		return before + after[41:]
	}
	return reply
}

type recorded struct{ source, reply string }

const (
	arrow = "\n--> "
	// lineBreak stands for one in a case, which must take a single line.
	lineBreak = "¶"
)

func recordedCases(t testing.TB) map[string][]recorded {
	paths, _ := filepath.Glob("testdata/*.txt")
	files := map[string][]recorded{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			line = strings.TrimSuffix(line, "\n")
			if reply, ok := strings.CutPrefix(line, arrow[1:]); ok {
				files[path][len(files[path])-1].reply = reply
			} else {
				files[path] = append(files[path], recorded{source: strings.ReplaceAll(line, lineBreak, "\n")})
			}
		}
	}
	return files
}

// With SCRIPT_REDIS set to the address of a Redis, this first records the replies again.
func TestRepliesAreThoseRecordedFromRedis(t *testing.T) {
	if address := os.Getenv("SCRIPT_REDIS"); address != "" {
		record(t, enginetest.Dial(t, address))
	}
	e := newEngine(DefaultMemoryBytes)
	for _, cases := range recordedCases(t) {
		for _, c := range cases {
			if got := eval(e, 1e6, c.source); got != c.reply {
				t.Errorf("%s\n\t got %s\n\twant %s", c.source, got, c.reply)
			}
		}
	}
}

func record(t *testing.T, redis *enginetest.Client) {
	for path, cases := range recordedCases(t) {
		var text strings.Builder
		for _, c := range cases {
			redis.Do("SCRIPT", "FLUSH") // Resets cjson's settings.
			text.WriteString(strings.ReplaceAll(c.source, "\n", lineBreak) + arrow + withoutName(redis.Do("EVAL", c.source, "0").String()) + "\n")
		}
		if err := os.WriteFile(path, []byte(text.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestARunawayGetsAnError(t *testing.T) {
	const memory, time = "not enough memory", "out of time"
	for source, want := range map[string]string{
		`while true do end`:                                                             time,
		`repeat until false`:                                                            time,
		`local function f() return f() end f()`:                                         time,
		`while true do pcall(function() while true do end end) end`:                     time,
		`while true do xpcall(error, function() while true do end end) end`:             time,
		`coroutine.resume(coroutine.create(function() while 1 do end end))`:             time,
		`for _ in math.abs, 1 do end`:                                                   time,
		`table.insert({}, -2^50, 1)`:                                                    time,
		`return string.find(("a"):rep(40), ("a*"):rep(20) .. "b")`:                      time,
		`local a = {} for i = 1, 60 do a = {a, a} end return #cjson.encode(a)`:          time,
		`local a = {} for i = 1, 60 do a = {a, a} end return a`:                         time,
		`local function f() return 1 + f() end f()`:                                     "stack overflow",
		`local function f() assert(pcall(f)) end f()`:                                   "stack overflow",
		`local function f() pcall(type, 1) return 1 + f() end f()`:                      "stack overflow",
		`local function f(...) return f(1, ...) end f(unpack({}, 1, 7000))`:             time,
		`local function f() coroutine.wrap(f)() end f()`:                                "stack overflow",
		`local t = setmetatable({}, {__index = function(t) return t.x end}) return t.x`: "stack overflow",
		`local s = "x" while true do s = s .. s end`:                                    memory,
		`return #("x"):rep(2^40)`:                                                       memory,
		`return pcall(string.rep, "xx", 2^62)`:                                          memory,
		`local s = ("x"):rep(1e6) return #s:gsub(".", s)`:                               memory,
		`local s = ("x"):rep(1e6) return #table.concat({s, s}, s):gsub("x", s)`:         memory,
		`return cjson.decode(("["):rep(1e6))`:                                           "too many nested",
		`cjson.decode_max_depth(2^31 - 1) return cjson.decode(("["):rep(1e6))`:          "too many nested",
		`cjson.encode_max_depth(2^31 - 1) local a = {} a[1] = a cjson.encode(a)`:        "excessive nesting",
		`return cmsgpack.unpack(("\145"):rep(1e6))`:                                     "stack overflow",
		`return cmsgpack.unpack("\221\255\255\255\255")`:                                "Missing bytes",
		`return select(2, loadstring(("("):rep(1e5)))`:                                  "too many syntax levels",
		`return select(2, loadstring("return 1" .. ("+a"):rep(1e5)))`:                   "too complex",
		`return select(2, loadstring("x = ((a" .. (("+a"):rep(9e3) .. ")"):rep(2)))`:    "too complex",
		`return select(2, loadstring("x = ((a" .. ((".a"):rep(9e3) .. ")"):rep(2)))`:    "too complex",
		`return type(loadstring(("x = a" .. ("+a"):rep(9e3) .. ";"):rep(3)))`:           "function",
		`return string.find(("a"):rep(1e4), ("a?"):rep(1e4))`:                           "pattern too complex",
	} {
		e := newEngine(32 << 20)
		watches := 1 << 20
		if want == time {
			watches = 20
		}
		if got := eval(e, watches, source); !strings.Contains(got, want) {
			t.Errorf("%s\n\tgot %.200s, want %s", source, got, want)
		}
		if got := eval(e, 0, "return 1 + 1"); got != "2" {
			t.Errorf("after %s, a sum gives %s", source, got)
		}
	}
}

func TestMemoryThatIsHeldCountsAndGarbageDoesNot(t *testing.T) {
	e := newEngine(8 << 20)
	for source, want := range map[string]string{
		`local t = {} while true do t = {t} end`:                                            "not enough memory",
		`local t = {} for i = 1, 1e9 do t["k" .. i] = i end`:                                "not enough memory",
		`local t = {} for i = 1, 1e9 do t[i] = coroutine.create(function() end) end`:        "not enough memory",
		`local n = 0 for i = 1, 500 do n = n + #("x"):rep(1e5) end return n`:                "50000000",
		`local t = {} for i = 1, 1000 do t[i] = {[60000000] = i} end return t[9][60000000]`: "9",
	} {
		if got := eval(e, 1<<30, source); !strings.Contains(got, want) {
			t.Errorf("%s\n\tgot %.200s, want %s", source, got, want)
		}
	}
}

// Each would run for minutes if its time grew with the square.
func TestEmptyingATableTakesLinearTime(t *testing.T) {
	e := newEngine(DefaultMemoryBytes)
	for _, source := range []string{
		`local t = {} for i = 1, 2e5 do t[i] = i end t[1e6] = 1 while #t > 0 do t[#t] = nil end return t[1e6]`,
		`local t = {} for i = 1, 2e5 do t[i] = i end t[1e6] = 1 while table.remove(t) do end return t[1e6]`,
		`local t = {k = 1} for i = 1, 1e5 do t[next(t)] = nil t["k" .. i] = 1 end return t.k100000`,
	} {
		began := time.Now()
		if got := eval(e, 1<<30, source); got != "1" || time.Since(began) > 15*time.Second {
			t.Errorf("%s\n\tgot %.200s after %v", source, got, time.Since(began))
		}
	}
}

// The model is a Go map. Each step changes one key, then checks every way of reading.
func TestTablesMatchAPlainModel(t *testing.T) {
	const checker = `
		local t, out = setmetatable({}, ARGV[1] == 'meta' and {} or nil), {}
		for i = 2, #ARGV, 2 do
			local key = tonumber(ARGV[i]) or ARGV[i]
			t[key] = tonumber(ARGV[i + 1])
			local count, sum, first = 0, 0, next(t)
			for k, v in pairs(t) do
				assert(t[k] == v and rawget(t, k) == v and (count > 0 or k == first))
				count, sum = count + 1, sum + v
			end
			assert(t[#t + 1] == nil and (#t == 0 or t[#t] ~= nil))
			out[#out + 1] = count .. ':' .. sum .. ':' .. tostring(t[key])
		end
		return table.concat(out, ' ')`
	e := newEngine(DefaultMemoryBytes)
	keys := strings.Fields("1 2 3 4 5 6 9 1000 60000000 70000000 0 -1 1.5 a b c")
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		chosen := keys[random.IntN(2)*9:]
		model, args, want := map[string]int{}, []string{[]string{"meta", "plain"}[seed%2]}, []string{}
		for step := 1; step <= 60; step++ {
			key, value := chosen[random.IntN(len(chosen))], strconv.Itoa(step)
			if model[key] = step; random.IntN(2) == 0 {
				delete(model, key)
				value = "nil"
			}
			sum := 0
			for _, n := range model {
				sum += n
			}
			args, want = append(args, key, value), append(want, fmt.Sprintf("%d:%d:%s", len(model), sum, value))
		}
		if got := eval(e, 1e6, checker, args...); got != strconv.Quote(strings.Join(want, " ")) {
			t.Fatalf("seed %d, %v\n\t got %s\n\twant %v", seed, args, got, want)
		}
	}
}

func TestAScriptLeavesNothingForTheNext(t *testing.T) {
	e := newEngine(DefaultMemoryBytes)
	const probe = `return {#KEYS, #ARGV, next(KEYS) == nil, next(ARGV, 1) == nil, getmetatable(ARGV) == nil, cjson.encode(1/3), KEYS[2] or 0,
		cjson.encode(redis.call('ping')), getmetatable(redis.call('ping')) == nil, redis.call('ping') ~= redis.call('ping')}`
	want := eval(e, 0, probe, "a")
	for _, source := range []string{
		`KEYS.x, KEYS[1], KEYS[2], ARGV[100] = 1, 2, 3, 4`,
		`setmetatable(KEYS, {__index = function() return 7 end}) setmetatable(ARGV, {})`,
		`for i = 1, 100 do KEYS[i] = i end for i = 100, 2, -1 do KEYS[i] = nil end`,
		`redis.call('ping').ok = 'changed'`,
		`table.insert(redis.call('ping'), 1)`,
		`setmetatable(redis.call('ping'), {__is_cjson_array = true})`,
		`cjson.encode_number_precision(2) error("stop")`,
	} {
		eval(e, 0, source, "x", "y", "z")
		if got := eval(e, 0, probe, "a"); got != want {
			t.Errorf("after %s\n\t got %s\n\twant %s", source, got, want)
		}
	}
	eval(e, 0, `math.randomseed(1)`)
	first := eval(e, 0, `return tostring(math.random())`)
	if eval(e, 0, `math.randomseed(1)`); first == eval(e, 0, `return tostring(math.random())`) {
		t.Error("a seed outlived its script")
	}
}

func TestSuspendedCoroutinesEndWithTheScript(t *testing.T) {
	e, before := newEngine(DefaultMemoryBytes), runtime.NumGoroutine()
	eval(e, 1e6, `for i = 1, 50 do coroutine.wrap(function() while true do pcall(coroutine.yield) end end)() coroutine.wrap(function() end) end`)
	if after := runtime.NumGoroutine(); after > before {
		t.Errorf("%d goroutines are left", after-before)
	}
}

// fuzzed fails on an error that comes from Go rather than from Lua.
func fuzzed(t *testing.T, e *Engine, source string, args ...string) {
	if got := eval(e, 5, source, args...); strings.Contains(got, "runtime error") || strings.Contains(got, "interface conversion") {
		t.Fatal(got)
	}
}

func FuzzScript(f *testing.F) {
	for _, cases := range recordedCases(f) {
		for _, c := range cases {
			f.Add(c.source)
		}
	}
	e := newEngine(64 << 20)
	f.Fuzz(func(t *testing.T, source string) { fuzzed(t, e, source) })
}

func FuzzLibraryParsers(f *testing.F) {
	f.Add(`{"a":[1,-2.5e3,"\ud83d\ude00\n",null,true]}`, "(%a+)[^%d-]-%b()%f[%w]%1$")
	f.Add("\x82\xa1a\x93\x01\xcb\x00\x00\x00\x00\x00\x00\x00\x00\xc0\xd9\x01b\xd1\xff\x00", ">!4i3Bc0sd")
	f.Add("0x1p4", "%5.2f %-3s %q %#x")
	e := newEngine(64 << 20)
	f.Fuzz(func(t *testing.T, data, layout string) {
		for _, call := range []string{
			"cjson.encode(cjson.decode(a))", "cmsgpack.pack(cmsgpack.unpack(a))", "struct.unpack(b, a)", "struct.pack(b, 1, a, -2, a)",
			"a:find(b)", "a:gsub(b, a)", "b:format(1.5, a, a, -1)", "tonumber(a), tonumber(a, 16)",
		} {
			fuzzed(t, e, "local a, b = unpack(ARGV) return {"+call+"}", data, layout)
		}
	})
}

func FuzzLibraries(f *testing.F) {
	const source = "#!lua name=a\nredis.register_function{function_name='f', callback=function() end, flags={'no-writes'}}"
	f.Add([]byte(source))
	f.Add(rdb.AppendLibrary(nil, []byte(source)))
	e := newEngine(64 << 20)
	f.Fuzz(func(t *testing.T, data []byte) {
		for subcommand, arg := range map[string][]byte{"load": data, "restore": rdb.AppendDumpFooter(slices.Clone(data), 0)} {
			e.FlushLibraries()
			_, err := e.Change([][]byte{nil, []byte(subcommand), arg}, false)
			if _, isReply := errors.AsType[engine.Error](err); err != nil && (!isReply || len(e.Libraries()) > 0) {
				t.Fatalf("%s gave %v, and left %d libraries", subcommand, err, len(e.Libraries()))
			}
		}
	})
}

func TestWalkOutlastsAnInnerNext(t *testing.T) {
	source := `local t, n = {k = 1}, 0 next(t) for i = 1, 99 do t["k" .. i] = 1 end
		for k in pairs(setmetatable(t, {})) do setmetatable(t, nil)[k] = nil next(t) n = n + 1 end return n`
	if got := eval(newEngine(DefaultMemoryBytes), 1<<30, source); got != "100" {
		t.Errorf("got %s", got)
	}
}

func TestKeyMayBePutBackDuringAWalk(t *testing.T) {
	source := `local t, n = {}, 0 for i = 1, 100 do t["k" .. i] = 1 end
		for k in pairs(t) do t[k] = nil t[k] = 2 end
		for _, v in pairs(t) do n = n + v end return n`
	if got := eval(newEngine(DefaultMemoryBytes), 1<<30, source); got != "200" {
		t.Errorf("got %s", got)
	}
}
