// Package words reads the arguments of search commands, and words their errors as Redis does.
package words

import (
	"math"
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

// Reader takes arguments from the front. After its first error it has none left.
type Reader struct {
	Rest [][]byte
	Err  error
}

// More reports whether any argument is left.
func (r *Reader) More() bool { return len(r.Rest) > 0 }

// Take drops the next argument if it is a keyword, which is given in lower case.
func (r *Reader) Take(keyword string) bool {
	if !r.More() || !engine.Is(r.Rest[0], keyword) {
		return false
	}
	r.Rest = r.Rest[1:]
	return true
}

// Fail keeps the first error, if there is one.
func (r *Reader) Fail(err error) {
	if r.Err == nil && err != nil {
		r.Rest, r.Err = nil, err
	}
}

// Refusal is an error about the arguments.
func Refusal(text string) error { return engine.Error("SEARCH_PARSE_ARGS " + text) }

// Refuse fails with a Refusal.
func (r *Reader) Refuse(text string) { r.Fail(Refusal(text)) }

// Bad fails with the cause for which an option's value is wrong.
func (r *Reader) Bad(option, cause string) { r.Refuse("Bad arguments for " + option + ": " + cause) }

// The causes that Redis gives.
const (
	Absent     = "Expected an argument, but none provided"
	WrongType  = "Could not convert argument to expected type"
	OutOfRange = "Value is outside acceptable bounds"
	Unknown    = "Unknown argument"
)

// Need takes an argument, or fails with an error of its own.
func (r *Reader) Need(lack error) string {
	if !r.More() {
		r.Fail(lack)
	}
	return r.Word("")
}

// Word is Next as a string.
func (r *Reader) Word(option string) string { return string(r.Next(option)) }

// Count takes an integer that is not negative.
func (r *Reader) Count(option string) int { return r.Int(option, 0, math.MaxInt) }

// Next takes an option's value.
func (r *Reader) Next(option string) []byte {
	if !r.More() {
		r.Bad(option, Absent)
		return nil
	}
	word := r.Rest[0]
	r.Rest = r.Rest[1:]
	return word
}

// Int takes an integer within a range.
func (r *Reader) Int(option string, least, most int) int {
	n, err := strconv.Atoi(string(r.Next(option)))
	if err != nil {
		r.Bad(option, WrongType)
	} else if n < least || n > most {
		r.Bad(option, OutOfRange)
	}
	return min(max(n, least), most)
}

// Float takes a number.
func (r *Reader) Float(option string) float64 {
	x, ok := extension.ParseFloat(r.Next(option))
	if !ok {
		r.Bad(option, WrongType)
	}
	return x
}

// List takes a count and that many arguments.
func (r *Reader) List(option string) [][]byte {
	count := r.Count(option)
	if count > len(r.Rest) {
		r.Bad(option, Absent)
	}
	if r.Err != nil {
		return nil
	}
	list := r.Rest[:count:count]
	r.Rest = r.Rest[count:]
	return list
}

// StartsWithInt reports whether the next argument is an integer.
func (r *Reader) StartsWithInt() bool {
	if !r.More() {
		return false
	}
	_, err := engine.Int(r.Rest[0])
	return err == nil
}

// Limit takes the two numbers of LIMIT, neither of which may pass most.
func (r *Reader) Limit(most int) (offset, count int) {
	if len(r.Rest) < 2 {
		r.Refuse("LIMIT requires two arguments")
	}
	numbers := Reader{Rest: [][]byte{r.Next("LIMIT"), r.Next("LIMIT")}}
	switch offset, count = numbers.Count(""), numbers.Count(""); {
	case numbers.Err != nil:
		r.Refuse("LIMIT needs two numeric arguments")
	case count == 0 && offset != 0:
		r.Fail(engine.Error("SEARCH_LIMIT_OVER The `offset` of the LIMIT must be 0 when `num` is 0"))
	case count > most:
		r.Fail(engine.Errorf("SEARCH_LIMIT_OVER LIMIT exceeds maximum of %d", most))
	case offset > most:
		r.Fail(engine.Errorf("SEARCH_LIMIT_OVER OFFSET exceeds maximum of %d", most))
	}
	return offset, count
}

// Quote makes a user's word fit for an error.
func Quote[T string | []byte](word T) string { return "`" + engine.Quotable([]byte(word)) + "`" }
