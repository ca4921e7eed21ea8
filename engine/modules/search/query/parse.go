package query

import "errors"

// Parse reads a query. The tree is never nil, and an error's text is the reply.
func Parse(_ []byte, _ Options) (*Node, error) {
	return nil, errors.New("ERR the query parser is not written yet")
}
