package suggest

import (
	"errors"
	"math"
	"unicode/utf8"

	"github.com/shoal/shoal/engine/extension"
)

// A dictionary is saved as Redis saves one: a count, and for each entry its
// text, its score, its payload and a number that only an index's trie uses.
// Strings end in a NUL.
const (
	versionWithPayloads = 1
	versionWithCounts   = 2
)

var (
	dictionaries = extension.NewObjectType("trietype0", versionWithCounts, load)
	errFormat    = errors.New("the suggestion dictionary is malformed")
)

func (d *dictionary) Save(to *extension.Encoder) {
	to.Uint(uint64(d.len))
	var buffer []byte
	terminated := func(s string) []byte {
		buffer = append(append(buffer[:0], s...), 0)
		return buffer
	}
	d.root.each(func(e *entry) {
		to.Bytes(terminated(e.text))
		to.Float64(float64(e.score))
		to.Bytes(terminated(e.payload))
		to.Uint(0)
	})
}

func load(from *extension.Decoder, _ *extension.Arena) (*dictionary, error) {
	unterminated := func() []byte {
		s := from.Bytes()
		return s[:max(len(s)-1, 0)]
	}
	d := new(dictionary)
	for count := from.Uint(); count > 0; count-- {
		n, score, payload := nameOf(unterminated()), from.Float64(), ""
		if from.Version() >= versionWithPayloads {
			payload = string(unterminated())
		}
		if from.Version() >= versionWithCounts {
			from.Uint()
		}
		switch {
		case from.Err() != nil:
			return nil, from.Err()
		case n.text == "" || utf8.RuneCountInString(n.text) > MaxLength || math.IsNaN(score):
			return nil, errFormat
		}
		d.put(n, float32(score), payload)
	}
	return d, from.Err()
}
