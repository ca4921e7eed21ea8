package hyperloglog

import (
	"fmt"
	"math"
	"strconv"

	"github.com/shoal/shoal/engine"
)

// DebugCommands look inside sketches.
var DebugCommands = engine.Family(engine.InHyperLogLog, []engine.Command{
	{Name: "pfdebug", Arity: 3, Flags: engine.Write | engine.DenyOOM | engine.Admin, Keys: []engine.KeySpec{engine.KeyAt(2, engine.RW|engine.Access)},
		Run: cmdPfdebug, Syntax: "GETREG|DECODE|ENCODING|TODENSE key", Summary: "Shows a HyperLogLog's registers or encoding, or makes it dense."},
	{Name: "pfselftest", Arity: 1, Flags: engine.Admin | engine.NoData, Run: cmdPfselftest,
		Summary: "Checks the packing of registers and the error of estimates."},
})

func cmdPfdebug(c *engine.Call) error {
	action := c.Args[1]
	if engine.Is(action, "simd") {
		if !engine.Is(c.Args[2], "on") && !engine.Is(c.Args[2], "off") {
			return engine.Error("ERR Argument must be ON or OFF")
		}
		if vectorsOff.Store(engine.Is(c.Args[2], "off")); usesVectors() {
			c.Reply.Status("enabled")
		} else {
			c.Reply.Status("disabled")
		}
		return nil
	}
	k, err := open(c.Args[2], c.Write)
	if err != nil {
		return err
	}
	if !k.Exists() {
		return engine.Error("ERR The specified key does not exist")
	}
	switch wasSparse := k.Bytes[encodingAt] == sparse; {
	case engine.Is(action, "encoding"):
		c.Reply.Status([]string{dense: "dense", sparse: "sparse"}[k.Bytes[encodingAt]])
	case engine.Is(action, "decode"):
		if !wasSparse {
			return engine.Error("ERR HLL encoding is not sparse")
		}
		c.Reply.Bulk(describeRuns(k.Bytes))
	case engine.Is(action, "todense"):
		_, err = densify(k)
		c.Reply.Flag(wasSparse)
	case engine.Is(action, "getreg"):
		var all *registers
		all, err = densify(k)
		c.Reply.Array(registerCount)
		for _, rank := range all {
			c.Reply.Int(int(rank))
		}
	default:
		return engine.Errorf("ERR Unknown PFDEBUG subcommand '%s'", action)
	}
	return err
}

func densify(k *engine.Key) (*registers, error) {
	all := new(registers)
	err := all.merge(k.Bytes)
	if err == nil && k.Bytes[encodingAt] == sparse {
		toDense(k, all)
	}
	return all, err
}

// describeRuns goes on past the last register, since it serves to look at damage.
func describeRuns(s []byte) (text []byte) {
	for at := headerBytes; at < len(s); {
		r, size := readRun(s, at)
		if size == 0 {
			break
		}
		if at > headerBytes {
			text = append(text, ' ')
		}
		if at += size; r.value > 0 {
			text = fmt.Appendf(text, "v:%d,%d", r.value, r.length)
		} else {
			text = fmt.Appendf(text, "%c:%d", "zZ"[size-1], r.length)
		}
	}
	return text
}

// cmdPfselftest fills a dense sketch beside plain registers.
func cmdPfselftest(c *engine.Call) error {
	const elements, tolerance = 1_000_000, 6 * 0.0081
	var want registers
	var element []byte
	packed, salt := make([]byte, denseBytes), c.Random.Uint64()
	for count, checkAt := uint64(1), uint64(1); count <= elements; count++ {
		element = strconv.AppendUint(element[:0], count^salt, 16)
		index, rank := locate(element)
		raiseDense(packed, index, rank)
		if want[index] = max(want[index], rank); count != checkAt {
			continue
		}
		var got registers
		if got.merge(packed) != nil || got != want {
			return engine.Errorf("TESTFAILED Registers differ after %d elements", count)
		}
		// Two more allow for collisions among the first few elements.
		if estimate := got.estimate(); math.Abs(float64(estimate)-float64(count)) > tolerance*float64(count)+2 {
			return engine.Errorf("TESTFAILED %d elements were estimated as %d", count, estimate)
		}
		checkAt *= 10
	}
	c.Reply.OK()
	return nil
}
