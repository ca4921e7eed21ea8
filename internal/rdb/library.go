package rdb

import "errors"

// opLibrary precedes the source of a library of functions.
const opLibrary = 0xF5

// AppendLibrary appends a library of functions, to a file or to FUNCTION DUMP's payload.
func AppendLibrary(b, source []byte) []byte { return AppendString(append(b, opLibrary), source) }

// OpenLibraries returns the sources in FUNCTION DUMP's payload.
func OpenLibraries(payload []byte) (sources []string, err error) {
	in, _, err := openPayload(payload)
	if err != nil {
		return nil, err
	}
	var scratch []byte
	for in.pos < len(in.buf) && in.err == nil {
		if in.byte() != opLibrary {
			return nil, errors.New("given type is not a function")
		}
		sources = append(sources, string(in.string(&scratch)))
	}
	if in.err != nil {
		return nil, in.err
	}
	return sources, nil
}

func (r *Reader) readLibrary() {
	if source := r.in.string(&r.value.second); r.in.err == nil && r.Library != nil {
		if err := r.Library(source); err != nil {
			r.in.fail(err)
		}
	}
}
