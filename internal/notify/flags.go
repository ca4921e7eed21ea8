package notify

import (
	"errors"
	"strings"
)

// letters has one for each flag, from the lowest bit.
const letters = "g$lshzxetdanocmKESTIV"

// usual are the classes that the letter A stands for.
const usual = New - 1

var errLetter = errors.New("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.") //nolint:staticcheck // Redis's text.

// Parse reads the value of notify-keyspace-events.
func Parse(text string) (flags Flags, err error) {
	for _, letter := range []byte(text) {
		if bit := strings.IndexByte(letters, letter); bit >= 0 {
			flags |= 1 << bit
		} else if flags |= usual; letter != 'A' {
			return 0, errLetter
		}
	}
	return flags, nil
}

// String lists the flags in the order that Redis does.
func (f Flags) String() string {
	var text []byte
	if f&usual == usual {
		text, f = append(text, 'A'), f&^usual
	}
	for _, letter := range []byte("g$lshzxetdanocKEmSTIV") {
		if f>>strings.IndexByte(letters, letter)&1 != 0 {
			text = append(text, letter)
		}
	}
	return string(text)
}

// Audible returns the flags, or none if no event would reach a channel.
func (f Flags) Audible() Flags {
	if f&Channels == 0 || f&^Channels == 0 {
		return 0
	}
	return f
}
