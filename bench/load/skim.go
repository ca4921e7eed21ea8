package load

import (
	"bytes"
	"fmt"
)

// skimmer counts RESP2 and RESP3 replies as they arrive, without decoding them.
type skimmer struct {
	open    int    // Elements still to come in the current reply.
	skip    int    // Bytes still to come in the current string.
	partial []byte // A header line that has not ended yet.
	misses  int64  // Replies that were null or empty.

	mayRefuse bool
	refusals  int64
}

// feed returns how many replies data completes. An error reply is an error.
func (s *skimmer) feed(data []byte) (replies int, err error) {
	if len(s.partial) > 0 {
		data, s.partial = append(s.partial, data...), nil
	}
	for at := 0; at < len(data); {
		if s.skip == 0 {
			// Lines are a few bytes long, so a plain loop beats IndexByte.
			end, length := at+1, 0
			for ; end < len(data) && data[end] != '\r'; end++ {
				length = length*10 + int(data[end]-'0')
			}
			if end+1 >= len(data) {
				s.partial = append(s.partial, data[at:]...)
				break
			}
			if err := s.header(data[at:end], length); err != nil {
				return replies, err
			}
			at = end + 2
		}
		skipped := min(s.skip, len(data)-at)
		at, s.skip = at+skipped, s.skip-skipped
		if s.skip == 0 && s.open == 0 {
			replies++
		}
	}
	return replies, nil
}

// header takes an element's first line, and its digits as a length.
func (s *skimmer) header(line []byte, length int) error {
	outermost := s.open == 0
	if !outermost {
		s.open--
	}
	missing := false
	switch line[0] {
	case '+', ':', ',', '#', '(':
	case '_':
		missing = true
	case '$', '=':
		if missing = len(line) < 2 || line[1] == '-'; !missing {
			s.skip = length + 2
		}
	case '%':
		length *= 2
		fallthrough
	case '*', '~', '>':
		if missing = length == 0 || line[1] == '-'; !missing {
			s.open += length
		}
	default:
		if !s.mayRefuse || !bytes.HasPrefix(line, []byte("-OOM")) {
			return fmt.Errorf("the server answered %q", line)
		}
		s.refusals++
	}
	if missing && outermost {
		s.misses++
	}
	return nil
}
