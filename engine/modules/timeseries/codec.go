package timeseries

import (
	"encoding/binary"
	"math"
	"math/bits"
)

type sample struct {
	time  int64
	value float64
}

// A sample is the change in its time's step, then its value:
//
//	time   0                        the same step
//	       10, 110, 1110 or 1111    and that change in 7, 12, 20 or 64 bits
//	value  0                        the same value
//	       10 or 110 + size         a decimal: the change in its digits, in 6, 12, 20 or 32 bits
//	       110 + 3                  a decimal with so many places (4 bits), and its digits
//	       111                      the bits that differ, after their start and length (6 bits each)
//
// Decimals are what make it small: 20.1 and 20.2 differ in most of their bits.
const (
	maxSampleBits = 4 + 64 + 3 + 12 + 64
	digitBits     = 54
	// slackBytes follow the last sample, so that whole words can be read and written.
	slackBytes = 8
)

var (
	stepBits   = [...]int{7, 12, 20, 64}
	changeBits = [...]int{12, 20, 32}
	tens       = [16]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}
)

// coder is a place in a run of samples, for writing or for reading. Its zero value is the start.
type coder struct {
	last         sample
	step, digits int64
	bits         int
	places       uint8
	// raw samples are two words each.
	raw bool
}

// bytes returns the size of what has been written.
func (c *coder) bytes() int { return (c.bits + 7) / 8 }

// room returns the size that data needs for one more sample.
func (c *coder) room() int { return (c.bits+maxSampleBits+7)/8 + slackBytes }

// put clears the bits after those that it writes, so that a coder can go back.
func (c *coder) put(data []byte, value uint64, n int) {
	if n > 56 {
		c.put(data, value&math.MaxUint32, 32)
		value, n = value>>32, n-32
	}
	at, shift := c.bits/8, c.bits%8
	binary.LittleEndian.PutUint64(data[at:], uint64(data[at])&(1<<shift-1)|value<<shift)
	c.bits += n
}

func (c *coder) get(data []byte, n int) uint64 {
	if n > 56 {
		return c.get(data, 32) | c.get(data, n-32)<<32
	}
	word := binary.LittleEndian.Uint64(data[c.bits/8:]) >> (c.bits % 8)
	c.bits += n
	return word & (1<<n - 1)
}

// ones reads a prefix of up to most one bits.
func (c *coder) ones(data []byte, most int) int {
	n := min(bits.TrailingZeros64(^(binary.LittleEndian.Uint64(data[c.bits/8:]) >> (c.bits % 8))), most)
	c.bits += min(n+1, most)
	return n
}

func zigzag(n int64) uint64   { return uint64(n<<1 ^ n>>63) }
func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

func decimal(value float64, places uint8) (digits int64, exact bool) {
	scaled := math.RoundToEven(value * tens[places])
	if !(math.Abs(scaled) < 1<<52) {
		return 0, false
	}
	digits = int64(scaled)
	return digits, math.Float64bits(float64(digits)/tens[places]) == math.Float64bits(value)
}

func (c *coder) write(data []byte, s sample) {
	if c.raw {
		c.put(data, uint64(s.time), 64)
		c.put(data, math.Float64bits(s.value), 64)
		c.last = s
		return
	}
	step := s.time - c.last.time
	if change := zigzag(step - c.step); change == 0 {
		c.put(data, 0, 1)
	} else {
		size := 0
		for bits.Len64(change) > stepBits[size] {
			size++
		}
		c.put(data, 1<<(size+1)-1, min(size+2, len(stepBits)))
		c.put(data, change, stepBits[size])
	}
	c.writeValue(data, s.value)
	c.advance(s)
}

func (c *coder) advance(s sample) {
	if c.step = s.time - c.last.time; c.last.time == 0 {
		c.step = 0 // The first time is no step.
	}
	c.last = s
}

func (c *coder) writeValue(data []byte, value float64) {
	const mostPlaces = 9
	differ := math.Float64bits(value) ^ math.Float64bits(c.last.value)
	if differ == 0 {
		c.put(data, 0, 1)
		return
	}
	if digits, exact := decimal(value, c.places); exact && bits.Len64(zigzag(digits-c.digits)) <= changeBits[len(changeBits)-1] {
		change, size := zigzag(digits-c.digits), 0
		if c.digits = digits; change < 1<<6 {
			c.put(data, change<<2|0b01, 2+6)
			return
		}
		for bits.Len64(change) > changeBits[size] {
			size++
		}
		c.put(data, change<<5|uint64(size)<<3|0b011, 5+changeBits[size])
		return
	}
	for places := range uint8(mostPlaces + 1) {
		if digits, exact := decimal(value, places); exact {
			c.digits, c.places = digits, places
			c.put(data, uint64(places)<<5|0b11011, 5+4)
			c.put(data, zigzag(digits), digitBits)
			return
		}
	}
	start := bits.TrailingZeros64(differ)
	length := bits.Len64(differ) - start
	c.put(data, uint64(length-1)<<9|uint64(start)<<3|0b111, 3+12)
	c.put(data, differ>>start, length)
}

// read takes any bits, if data is as long as room says.
func (c *coder) read(data []byte) (s sample) {
	if c.raw {
		c.last = sample{int64(c.get(data, 64)), math.Float64frombits(c.get(data, 64))}
		return c.last
	}
	s = sample{c.last.time + c.step, c.last.value}
	if size := c.ones(data, len(stepBits)); size > 0 {
		s.time += unzigzag(c.get(data, stepBits[size-1]))
	}
	switch c.ones(data, 3) {
	case 1:
		c.digits += unzigzag(c.get(data, 6))
		s.value = float64(c.digits) / tens[c.places]
	case 2:
		if size := int(c.get(data, 2)); size < len(changeBits) {
			c.digits += unzigzag(c.get(data, changeBits[size]))
		} else {
			c.places, c.digits = uint8(c.get(data, 4)), unzigzag(c.get(data, digitBits))
		}
		s.value = float64(c.digits) / tens[c.places]
	case 3:
		start, length := c.get(data, 6), int(c.get(data, 6))+1
		s.value = math.Float64frombits(math.Float64bits(s.value) ^ c.get(data, length)<<start)
	}
	c.advance(s)
	return s
}
