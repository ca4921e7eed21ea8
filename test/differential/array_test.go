package differential

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var arrayCommands = strings.NewReplacer(
	"$array", "(array0|array0|array0|array1|array1|array2|array2|$key)",
	"$place", "("+arrayPlaces+")",
	"$end", "(-|+|-|+|"+arrayPlaces+")",
	"$element", "($member|$member|$value|$int|$float|$lon|$length|0.7|23.4|Fish)",
).Replace(`
	30 ARSET $array $place {$element}
	3 ARSET $array $count *{$element}
	ARMSET $array {$place $element}
	20 ARINSERT $array {$element}
	30 ARRING $array (5|5|5|70|$count) {$element}
	2 ARRING $array (70|300) *{$int}
	ARSEEK $array (0|$place|18446744073709551615)
	ARDEL $array {$place}
	5 ARDELRANGE $array {$place $place}
	ARGET $array $place
	ARMGET $array {$place}
	ARGETRANGE $array ($count $count|$count 18446744073709551614|18446744073709551614 18446744073709551610)
	20 (ARLEN|ARCOUNT|ARNEXT) $array
	ARINFO $array [FULL]
	20 ARLASTITEMS $array $count [REV]
	ARSCAN $array $place $place [LIMIT $count]
	50 AROP $array $place $place (SUM|SUM|MIN|MAX|AND|OR|XOR|USED|MATCH $element)
	30 ARGREP $array $end $end {(EXACT $element|MATCH (m|FISH|1)|GLOB $pattern|RE (^m.$|\d\.\d|fish$|^\d?$)|AND|OR|NOCASE|WITHVALUES|LIMIT $count)}
	6 (DUMP $array|TYPE $array|OBJECT ENCODING $array|COPY array0 array1 REPLACE|RENAME array1 array2|RESTORE array2 0 $payload REPLACE)
	3 DEL $array`)

const arrayPlaces = "0|0|$count|$count|$count|$count|$index|63|64|4095|4096|1000000|9223372036854775808|18446744073709551613|18446744073709551614"

func (c *client) arrayContent(key string) string {
	return fmt.Sprint("array ", c.must("ARNEXT", key), c.must("ARSCAN", key, "0", "18446744073709551614"))
}

// arrayInfo compares the names of all fields, and the values that do not describe Redis's allocations.
func (p pair) arrayInfo(c command) string {
	got, want := p.both(c...)
	for i := 9; i < min(len(got.items), len(want.items)); i += 2 {
		if want.items[i-1].text != "slice-size" {
			got.items[i] = want.items[i]
		}
	}
	return differ(got, want)
}

// Redis insists on an assertion even where a repeat or an empty alternative makes it optional.
var optionalAssertion = regexp.MustCompile(`([$^]|\\[<>bB])\)*[*+?{|]`)

func TestSameExpressionsAsRedis(t *testing.T) {
	needRedis(t)
	p := pair{subject: connect(t, start(t, *binary, "--appendonly", "no")), redis: connect(t, start(t, "redis-server"))}
	p.both("ARSET", "a", "0", "", "a", "b", "A", "ab", "aab", "abab", "a b", "B-a", "a\nb", "1", "a1_", "é", "É", "\xff", "]", `\`, "a)", " ")
	pieces := strings.Fields(`a a a b b A 1 - é . . * + ? | | ( ( ) ) (?: (?i) (?-i) ^ $ [ab] [^a] [a-c] []] [\d] [[:upper:]] [^[:alpha:]] [ ]
		{2} {1,} {,2} {0,1} {3,2} \d \w \W \s \S \< \> \b \B \. \\ \n \xff \x{2d} \Qa)\E`)
	random, reported := rand.New(rand.NewPCG(*seed, 0)), 0
	for step := 0; step < *steps && reported < *failures; step++ {
		c := command{"ARGREP", "a", "-", "+", "RE", "", []string{"OR", "OR", "NOCASE"}[random.IntN(3)]}
		for range 1 + random.IntN(5) {
			c[5] += pieces[random.IntN(len(pieces))]
		}
		if optionalAssertion.MatchString(c[5]) {
			continue
		}
		got, want := p.both(c...)
		if difference := differ(got, want); difference != "" {
			t.Errorf("%s\n%s", c, difference)
			reported++
		}
	}
}

func TestArraysCrossInFiles(t *testing.T) {
	needRedis(t)
	for _, binaries := range [][2]string{{*binary, "redis-server"}, {"redis-server", *binary}} {
		folder := t.TempDir()
		writer, g := connect(t, start(t, binaries[0], "--appendonly", "no", "--dir", folder)), newGenerator(arrayCommands, 5)
		for range *steps {
			writer.do(g.next()...)
		}
		writer.must("SELECT", "0")
		writer.must("ARINSERT", "sure", "1.5", "-7", "short", "not so short")
		writer.must("SAVE")
		copied := t.TempDir()
		if err := os.Link(filepath.Join(folder, "dump.rdb"), filepath.Join(copied, "dump.rdb")); err != nil {
			t.Fatal(err)
		}
		reader := connect(t, start(t, binaries[1], "--appendonly", "no", "--dir", copied))
		if _, difference := firstDifference(reader.keyspace(), writer.keyspace(), func(got, want int64) bool { return got == want }); difference != "" {
			t.Errorf("from %q to %q: %s", binaries[0], binaries[1], difference)
		}
	}
}
