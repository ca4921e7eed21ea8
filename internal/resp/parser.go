package resp

import (
	"bytes"
	"math"

	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/words"
)

const (
	// maxLineBytes bounds an inline request and a line that gives a length.
	maxLineBytes = 64 << 10

	strangerMaxArgs      = 10
	strangerMaxBulkBytes = 16 << 10
)

// ProtocolError is input that is not a request. Nothing after it can be read.
type ProtocolError string

func (e ProtocolError) Error() string { return "ERR Protocol error: " + string(e) }

// Parser splits a stream into requests without copying them. It takes time in
// proportion to the input, however that is cut up.
type Parser struct {
	// MaxBulkBytes bounds one argument.
	MaxBulkBytes int64
	// Stranger applies the tight limits for a client yet to authenticate.
	Stranger bool

	// The unfinished request: how much of it has been checked, how many
	// arguments follow that, and how long it is known to be.
	checked, argsLeft, needed int
}

// Needed returns a length that the unfinished request is known to reach.
func (p *Parser) Needed() int { return p.needed }

// Restart forgets the unfinished request, so that other bytes may come next.
func (p *Parser) Restart() { p.checked, p.argsLeft, p.needed = 0, 0, 0 }

// Parse reads the request at the front of input and appends its arguments,
// which point into input unless it is an inline one, to args. It returns the
// request's length, which is 0 if it is unfinished: call again with the same
// bytes and more. A finished request may be empty.
func (p *Parser) Parse(input []byte, args [][]byte) (_ [][]byte, length int, err error) {
	if len(input) == 0 {
		return args, 0, nil
	}
	if input[0] != '*' {
		return p.parseInline(input, args)
	}
	if p.argsLeft > 0 {
		if _, length, err = p.parseBulks(input, p.checked, p.argsLeft, nil, false); length == 0 {
			return args, 0, err
		}
	}
	count, at := shortLength(input, 0)
	if at == 0 || p.Stranger {
		if count, at, err = p.arrayLength(input); at == 0 {
			return args, 0, err
		}
	}
	return p.parseBulks(input, at, count, args, true)
}

func (p *Parser) parseBulks(input []byte, at, count int, args [][]byte, keep bool) (_ [][]byte, length int, err error) {
	before := args
	for ; count > 0; count-- {
		size, start := shortLength(input, at)
		if start == 0 || input[at] != '$' {
			if size, start, err = p.bulkLength(input, at); start == 0 {
				p.checked, p.argsLeft, p.needed = at, count, 0
				return before, 0, err
			}
		}
		end := start + size
		if end+2 > len(input) {
			p.checked, p.argsLeft, p.needed = at, count, end+2
			return before, 0, nil
		}
		if keep {
			args = append(args, input[start:end:end])
		}
		at = end + 2
	}
	p.Restart()
	return args, at, nil
}

// shortLength reads the usual length line, of one or two digits, which is
// within every limit on bulks. It returns where the line ends, or 0.
func shortLength(input []byte, at int) (length, next int) {
	if at+5 > len(input) {
		return 0, 0
	}
	line := (*[5]byte)(input[at:])
	first, second := line[1]-'0', line[2]-'0'
	if line[2] == '\r' && first <= 9 {
		return int(first), at + 4
	}
	if line[3] == '\r' && first-1 < 9 && second <= 9 {
		return int(first*10 + second), at + 5
	}
	return 0, 0
}

// line returns the text from at to the next CR, and where the next line
// starts, or 0 if that has not arrived. Like Redis, it takes the LF on trust.
func line(input []byte, at int, tooLong ProtocolError) (text []byte, next int, err error) {
	end := bytes.IndexByte(input[at:], '\r')
	if end < 0 && len(input)-at > maxLineBytes {
		return nil, 0, tooLong
	}
	if end < 0 || at+end+2 > len(input) {
		return nil, 0, nil
	}
	return input[at : at+end], at + end + 2, nil
}

func (p *Parser) arrayLength(input []byte) (count, next int, err error) {
	text, next, err := line(input, 0, "too big mbulk count string")
	if next == 0 {
		return 0, 0, err
	}
	n, ok := num.ParseInt(text[1:])
	switch {
	case !ok || n > math.MaxInt32:
		return 0, 0, ProtocolError("invalid multibulk length")
	case p.Stranger && n > strangerMaxArgs:
		return 0, 0, ProtocolError("unauthenticated multibulk length")
	}
	return int(n), next, nil
}

func (p *Parser) bulkLength(input []byte, at int) (size, next int, err error) {
	text, next, err := line(input, at, "too big bulk count string")
	if next == 0 {
		return 0, 0, err
	}
	if input[at] != '$' {
		return 0, 0, ProtocolError("expected '$', got '" + string(input[at:at+1]) + "'")
	}
	n, ok := num.ParseInt(text[1:])
	switch {
	case !ok || n < 0 || n > min(p.MaxBulkBytes, math.MaxInt32):
		return 0, 0, ProtocolError("invalid bulk length")
	case p.Stranger && n > strangerMaxBulkBytes:
		return 0, 0, ProtocolError("unauthenticated bulk length")
	}
	return int(n), next, nil
}

func (p *Parser) parseInline(input []byte, args [][]byte) (_ [][]byte, length int, err error) {
	end := bytes.IndexByte(input[p.checked:], '\n')
	if end < 0 {
		if p.checked = len(input); p.checked > maxLineBytes {
			return args, 0, ProtocolError("too big inline request")
		}
		return args, 0, nil
	}
	end, p.checked = p.checked+end, 0
	split, err := words.Split(bytes.TrimSuffix(input[:end], []byte("\r")))
	if err != nil {
		return args, 0, ProtocolError("unbalanced quotes in request")
	}
	return append(args, split...), end + 1, nil
}
