package cluster

import (
	"errors"
	"strings"
)

// reply is an error whose text is a whole Redis error line.
type reply string

func (r reply) Error() string { return string(r) }

// asReply gives an error its Redis prefix.
func asReply(err error) error {
	var whole reply
	if err == nil || errors.As(err, &whole) {
		return err
	}
	return reply("ERR " + printable(err.Error()))
}

// printable keeps text on one line.
var printable = strings.NewReplacer("\r", " ", "\n", " ").Replace
