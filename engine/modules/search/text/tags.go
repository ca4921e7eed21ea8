package text

import "bytes"

// NoSeparator makes a whole value one tag, which is the default for JSON.
const NoSeparator = 0

// A TagSplitter yields the tags of one value after another. Its zero value is ready for Reset.
type TagSplitter struct {
	// Tag is the current tag, borrowed until the next call. It is empty for an
	// empty value or piece, which only a field with INDEXEMPTY keeps.
	Tag []byte

	rest      []byte
	more      bool
	separator byte
	fold      bool
	folded    []byte
}

// Reset starts on a value. Pieces between separators lose the spaces around them.
func (s *TagSplitter) Reset(value []byte, separator byte, fold bool) {
	s.rest, s.more, s.separator, s.fold = value, true, separator, fold
}

// Next moves to the next tag, and reports whether there is one.
func (s *TagSplitter) Next() bool {
	if !s.more {
		return false
	}
	if s.separator == NoSeparator {
		s.Tag, s.more = s.rest, false
	} else {
		s.Tag, s.rest, s.more = bytes.Cut(s.rest, []byte{s.separator})
		s.Tag = bytes.Trim(s.Tag, spaces)
	}
	if s.fold {
		s.folded = AppendFold(s.folded[:0], s.Tag)
		s.Tag = s.folded
	}
	return true
}
