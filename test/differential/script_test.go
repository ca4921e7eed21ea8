package differential

import (
	"crypto/sha1"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A relay runs the command in its arguments. Only commands whose replies have
// one order and owe nothing to the clock go through one.
var scriptCommands = strings.ReplaceAll(`
	40 (EVAL|EVAL|EVAL|EVAL_RO) $relay 0 $command
	EVAL $relay 1 $key $command`, "$command", strings.ReplaceAll(relayed, "\n", " "))

const relayed = `(
	SET $str $value [NX] [GET]|GET $str|INCRBY $str $int|INCRBYFLOAT $str $float|MGET {$str}|DEL {$key}|TYPE $key|
	HSET $hash {$member $value}|HMGET $hash {$member}|RPUSH $list {$member}|LPOP $list [$count]|LRANGE $list $index $index|
	BLPOP $list 0|LMOVE $list $list LEFT RIGHT|SADD $set {$member}|SMISMEMBER $set {$member}|SORT $set BY nosort|
	ZADD $zset {$float $member}|ZSCORE $zset $member|ZRANGE $zset $index $index WITHSCORES|ZPOPMIN $zset [$count]|
	SELECT $db|PING|ECHO $value|PUBLISH news $value|MULTI|NOSUCH)`

const functionCommands = `
	120 EVAL $program 0
	4 SCRIPT LOAD $relay
	10 (EVALSHA|EVALSHA_RO) $relaysha 0 (GET $str|INCR $str)
	3 SCRIPT EXISTS {$relaysha}
	1 SCRIPT FLUSH [SYNC|ASYNC]
	1 (SCRIPT|FUNCTION) KILL
	8 FUNCTION LOAD [REPLACE] $library
	2 FUNCTION DELETE (lib0|lib1|LIB0)
	1 FUNCTION FLUSH [SYNC|ASYNC]
	3 FUNCTION LIST LIBRARYNAME (lib0|LIB1|none) [WITHCODE]
	2 FUNCTION STATS
	20 (FCALL|FCALL|FCALL_RO) (f0|f1|F1|f2) (0|1 $str) (GET $str|INCR $str|ZSCORE $zset $member)`

var scriptValues = map[string]func(*generator) string{
	"$relay":    (*generator).relay,
	"$relaysha": func(g *generator) string { return fmt.Sprintf("%x", sha1.Sum([]byte(g.relay()))) },
	"$library":  (*generator).library,
	"$program":  func(g *generator) string { return (&programmer{generator: g}).program() },
}

func (g *generator) relay() string {
	return pick(g, "", "", "", "#!lua\n", "#!lua flags=no-writes\n") + pick(g, "", "redis.setresp(3) ") + pick(g,
		"return redis.call(unpack(ARGV))",
		"return redis.pcall(unpack(ARGV))",
		"redis.call(unpack(ARGV)) return {KEYS, redis.pcall(unpack(ARGV))}",
		"local ok, reply = pcall(redis.call, unpack(ARGV)) return {ok, type(reply), reply}")
}

func (g *generator) library() string {
	return fmt.Sprintf("#!lua name=lib%d\nredis.register_function{function_name='f%d', flags={%s}, callback=function(keys, args)\nreturn {keys, redis.call(unpack(args))} end}",
		g.IntN(2), g.IntN(3), pick(g, "", "", "'no-writes'", "'allow-oom', 'no-cluster'", "'nosuch'"))
}

// programmer writes a program that ends, and whose result owes nothing to the
// order of a table's keys or to where a table with holes ends.
type programmer struct {
	*generator
	depth int
}

const (
	programStart = `local a, b, c, s, t, out = 1, 2, 3, 'x', {1, 2, 3, n = 4}, {}
local function show(...) for i = 1, select('#', ...) do local v = select(i, ...)
if type(v) == 'string' then v = v:gsub("%a+ '.*' %((.*)%)", '%1') end -- Lua names the t in (nil or t).
out[#out + 1] = v ~= v and 'nan' or v == 0 and '0' or (type(v) == 'table' or type(v) == 'function') and type(v) or tostring(v) end end
local function two(x, y) return y, x end
local function f() return a, b end
`
	programEnd = "\nshow(a, b, c, s, t[1], t[2], t[3], t[4], t[9], t.n, f()) return out"
)

func (p *programmer) program() string {
	return programStart + p.fill("show(pcall(function() $block end)) $block") + programEnd
}

// productions lists each part's forms, the first two of which end the recursion.
var productions = map[string][]string{
	"$block": {"$statement", "$statement", "$statement; $statement", "$statement;\n$statement; $statement"},
	"$statement": {
		"show($any)", "$place = $number", "$place, $place = $number, $number", "$variable, $variable = two($number, $number)",
		"$variable, $variable = $variable, $variable", "local $variable = $number", "local a, b = $number, $number", "s = ($text):sub(-9)",
		"if $any then $block end", "if $any then $block elseif $any then $block else $block end", "do $block end",
		"for c = 1, 3 do $block; if $any then break end end", "for _, b in ipairs{$number, $number} do $block end",
		"do local i = 0 while i < 2 and $any do i = i + 1 $block end end", "do local i = 0 repeat i = i + 1 local j = i $block until j > 1 or $any end",
		"f = function() return $number, $variable end", "show(pcall(function(...) $block; return $any, ... end, $any))",
		"do local function g(a, ...) $block; return two(a, ...) end show(g($number, $any)) end", "show($any, two($any, $any))",
		"show(unpack({$any, [5] = $any, n = 1, two($any, $any)}, 1, 5))", "show(pcall(function() return $any + $any, $any .. $any, $any < $any end))",
	},
	"$variable": {"a", "b", "c"},
	"$place":    {"$variable", "t.n", "$variable", "t[1]", "t[$key]"},
	"$key":      {"1", "2", "3", "4", "9", "'n'", "$any and 2 or 9"},
	"$number": {
		"$variable", "7", "$variable", "0.5", "#s", "t.n", "(t[$key] or 5)", "($number + $number)", "$number - $number", "$number * $number", "($number) / 4",
		"$number % 3", "- $number", "($any and $number or $number)", "(two($any, $number))", "math.floor($number)", "('12' + $number)",
	},
	"$text": {"s", "'k'", "$text .. $text", "$text .. #s .. $text", "($any and $text or $text)", "($text):upper()", "type($any)"},
	"$any": {
		"$variable", "nil", "false", "true", "$number", "($text)", "(not $any)", "($any and $any)", "($any or $any)", "($any and $any or $any)",
		"($number < $number)", "($number >= $number)", "($any == $any)", "($any ~= $any)", "($text <= $text)", "t[$key]", "t",
	},
}

func (p *programmer) fill(form string) string {
	const maxDepth = 7
	before, rest, found := strings.Cut(form, "$")
	if !found {
		return form
	}
	after := strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz")
	forms := productions["$"+rest[:len(rest)-len(after)]]
	if p.depth++; p.depth > maxDepth {
		forms = forms[:2]
	}
	part := p.fill(pick(p.generator, forms...))
	p.depth--
	return before + part + p.fill(after)
}

func TestFunctionsCrossToRedisAndBack(t *testing.T) {
	needRedis(t)
	// Redis compresses a source as repetitive as this.
	source := "#!lua name=lib\nredis.register_function('f', function() return 7 end)" + strings.Repeat("\n-- filler", 50)
	for _, binaries := range [][2]string{{*binary, "redis-server"}, {"redis-server", *binary}} {
		server := start(t, binaries[0], "--appendonly", "no")
		from := connect(t, server)
		from.must("FUNCTION", "LOAD", source)
		from.must("SAVE")
		restored := connect(t, start(t, binaries[1], "--appendonly", "no"))
		restored.must("FUNCTION", "RESTORE", from.must("FUNCTION", "DUMP").text)
		folder := t.TempDir()
		if err := os.Link(filepath.Join(server.Dir, "dump.rdb"), filepath.Join(folder, "dump.rdb")); err != nil {
			t.Fatal(err)
		}
		for _, to := range []*client{restored, connect(t, start(t, binaries[1], "--appendonly", "no", "--dir", folder))} {
			for _, c := range []command{{"FUNCTION", "LIST", "WITHCODE"}, {"FCALL", "f", "0"}} {
				if difference := differ(to.must(c...), from.must(c...)); difference != "" {
					t.Errorf("%s, from %q to %q:\n%s", c, binaries[0], binaries[1], difference)
				}
			}
		}
	}
}
