package rdb

import (
	"errors"

	"github.com/shoal/shoal/internal/piecewise"
)

// maxLZFRatio follows from the longest match: 264 bytes for three.
const maxLZFRatio = 88

var errLZF = errors.New("damaged LZF string")

// decompress expands src, which must make exactly size bytes, reusing dst.
func decompress(dst, src []byte, size uint64) ([]byte, error) {
	if size > min(uint64(len(src))*maxLZFRatio, maxStringBytes) {
		return nil, errLZF
	}
	dst = piecewise.Grow(dst[:0], int(size))[:size]
	at := 0
	for len(src) >= 2 {
		control := int(src[0])
		if control < 32 {
			n := control + 1
			if n >= len(src) || n > len(dst)-at {
				return nil, errLZF
			}
			at += copy(dst[at:], src[1:1+n])
			src = src[1+n:]
			continue
		}
		n := control>>5 + 2
		if control>>5 == 7 && len(src) > 2 {
			n += int(src[1])
			src = src[1:]
		} else if control>>5 == 7 {
			return nil, errLZF
		}
		from := at - (control&31)<<8 - int(src[1]) - 1
		src = src[2:]
		if from < 0 || n > len(dst)-at {
			return nil, errLZF
		}
		// A match may overlap its own output, and then repeats.
		for end := at + n; at < end; {
			at += copy(dst[at:end], dst[from:at])
		}
	}
	if len(src) != 0 || at != len(dst) {
		return nil, errLZF
	}
	return dst, nil
}
