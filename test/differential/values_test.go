package differential

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

// No key expires during a run: a deadline is either past or more than a day away.
const (
	shortestLifetime = 100_000_000
	lifetimeStep     = 1000
	// Absolute deadlines fall in a span, in seconds, that no relative one reaches.
	firstDeadline = 5_000_000_000
	deadlineSpan  = 4
)

var (
	keysByType = map[string][]string{
		"$str": {"str0", "str1", "str2", "str3"}, "$hash": {"hash0", "hash1", "hash2"}, "$list": {"list0", "list1", "list2"},
		"$set": {"set0", "set1", "set2"}, "$ints": {"ints0", "ints1"}, "$zset": {"zset0", "zset1", "zset2"}, "$lex": {"lex0", "lex1"},
	}
	edgeIntegers = []string{
		"0", "1", "-1", "127", "128", "-4097", "32767", "32768", "2147483647", "2147483648", "-2147483649", "4294967296",
		"9007199254740993", "9223372036854775807", "9223372036854775806", "-9223372036854775808", "-9223372036854775807",
		"9223372036854775808", "-0", "+1", "007", " 1", "1 ", "",
	}
	edgeFloats = []string{
		"inf", "-inf", "+inf", "Infinity", "nan", "-0.0", "0.1", "3.3333333333333335", ".5", "5.", "1e3", "1E-7", "1e17", "1e21",
		"1.7976931348623157e308", "-1e308", "5e-324", "1e400", "1e-400", "0x10", "1_0", "1e", "1,5",
	}
	oddStrings = []string{"", "z\x00\r\n\xff", "é ü", strings.Repeat("L", 64), strings.Repeat("L", 65)}
)

// draw returns a value for a $name, and any other word as it is.
func (g *generator) draw(word string) string {
	if keys := keysByType[word]; keys != nil {
		if g.percent(4) {
			return g.draw("$key")
		}
		return g.tag + pick(g, keys...)
	}
	if draw := scriptValues[word]; draw != nil {
		return draw(g)
	}
	switch word {
	case "$key":
		if g.percent(4) {
			return pick(g, "missing", "", "k\x00{\r\n}", strings.Repeat("K", 300))
		}
		return g.tag + pick(g, keysByType[pick(g, "$str", "$hash", "$list", "$set", "$ints", "$zset", "$lex")]...)
	case "$member":
		return g.member()
	case "$value":
		return g.value()
	case "$int":
		return g.integer()
	case "$float":
		if g.percent(10) {
			return pick(g, edgeFloats...)
		}
		return pick(g, g.integer(), fmt.Sprint(float64(g.IntN(80)-20)/8))
	case "$bound":
		return pick(g, "", "", "(") + pick(g, "-inf", "+inf", g.draw("$float"), g.draw("$float"), strconv.Itoa(g.IntN(1000)))
	case "$lexbound":
		return pick(g, "-", "+", "["+g.member(), "("+g.member(), "[m"+strconv.Itoa(g.IntN(1000)))
	case "$index":
		return strconv.Itoa(pick(g, 0, -1, g.IntN(5), g.IntN(13)-6, g.IntN(400)-200))
	case "$count":
		return strconv.Itoa(pick(g, 1, 2, g.IntN(5), g.IntN(8)-1, g.IntN(4)*g.IntN(60)))
	case "$ttl":
		if g.percent(5) {
			return pick(g, "0", "-1")
		}
		return strconv.Itoa(shortestLifetime + lifetimeStep*g.IntN(1_000_000))
	case "$at":
		if g.percent(5) {
			return "1"
		}
		return strconv.Itoa(firstDeadline + g.IntN(deadlineSpan))
	case "$atms":
		return g.draw("$at") + pick(g, "000", "499", "500")
	case "$db":
		return pick(g, "0", "0", "0", "1", "1", "15", "16", "-1")
	case "$pattern":
		return pick(g, "*", "m1*", "*1", "?", "[hl]*[^0]", "s?t[0-1]", `\m2`, "str0", "[", "")
	case "$digest":
		return fmt.Sprintf(pick(g, "%016x", "%016X"), xxh3.HashString(g.value()))
	case "$timeout":
		return pick(g, "0.001", "1e-9", "0.001", "-1", "nan", "1e99")
	case "$field":
		return pick(g, "i", "u") + strconv.Itoa(pick(g, 1+g.IntN(9), g.IntN(66), 63, 64))
	case "$bit":
		return pick(g, "", "#") + strconv.Itoa(g.IntN(40)-1)
	case "$geo":
		return pick(g, "geo0", "geo1", "geo0", "geo1", "geo0", "geo1", "str0", "missing")
	case "$lon":
		return fmt.Sprint(pick(g, 10+g.Float64(), 10+g.Float64(), 362*g.Float64()-181))
	case "$lat":
		return fmt.Sprint(pick(g, 50+g.Float64(), 50+g.Float64(), 120*g.Float64()-60))
	case "$length":
		return pick(g, "0", "-1", fmt.Sprint(100*g.Float64()), fmt.Sprint(100*g.Float64()), fmt.Sprint(1000*g.Float64()))
	case "$unit":
		return pick(g, "km", "KM", "km", "mi", "m", "ft")
	case "$payload":
		return g.payload
	case "$self":
		return "#"
	}
	if strings.HasPrefix(word, "$") {
		panic("no such value: " + word)
	}
	return word
}

func (g *generator) integer() string {
	switch {
	case g.wide:
		return strconv.Itoa(g.IntN(1500) - 200)
	case g.percent(8):
		return pick(g, edgeIntegers...)
	}
	return strconv.Itoa(g.IntN(14) - 3)
}

func (g *generator) member() string {
	switch {
	case g.wide || g.percent(10):
		return "m" + strconv.Itoa(g.IntN(1000))
	case g.percent(3):
		return pick(g, oddStrings...)
	case g.percent(25):
		return g.integer()
	}
	return "m" + strconv.Itoa(g.IntN(8))
}

func (g *generator) value() string {
	switch {
	case g.percent(4):
		return strings.Repeat("v", pick(g, 20, 44, 45, 255, 256, 1000, 4200))
	case g.percent(5):
		return pick(g, oddStrings...)
	case g.percent(40):
		return g.draw("$float")
	}
	return pick(g, "a", "shoal of fish", "school of wishes")
}
