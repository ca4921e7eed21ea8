package pipeline

import (
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

// Args are the words of a command that are yet to be read. Each reader names,
// for its errors, the option that it reads for.
type Args [][]byte

const (
	noArgument = "Expected an argument, but none provided"
	wrongType  = "Could not convert argument to expected type"
	outOfRange = "Value is outside acceptable bounds"
)

func parseError(text string) error { return engine.Error("SEARCH_PARSE_ARGS " + text) }

func badArguments(option, cause string) error {
	return engine.Errorf("SEARCH_PARSE_ARGS Bad arguments for %s: %s", option, cause)
}

// Accept takes the next word if it is keyword, which is given in lower case.
func (a *Args) Accept(keyword string) bool {
	found := len(*a) > 0 && engine.Is((*a)[0], keyword)
	if found {
		*a = (*a)[1:]
	}
	return found
}

// Word takes any word.
func (a *Args) Word(option string) (string, error) {
	if len(*a) == 0 {
		return "", badArguments(option, noArgument)
	}
	word := string((*a)[0])
	*a = (*a)[1:]
	return word, nil
}

// Count takes an integer that is not negative.
func (a *Args) Count(option string) (int, error) {
	word, err := a.Word(option)
	if err != nil {
		return 0, err
	}
	n, err := strconv.Atoi(word)
	switch {
	case err != nil:
		return 0, badArguments(option, wrongType)
	case n < 0:
		return 0, badArguments(option, outOfRange)
	}
	return n, nil
}

// Float takes a number.
func (a *Args) Float(option string) (float64, error) {
	word, err := a.Word(option)
	if err != nil {
		return 0, err
	}
	x, ok := extension.ParseFloat([]byte(word))
	if !ok {
		return 0, badArguments(option, wrongType)
	}
	return x, nil
}

// List takes a count and that many words.
func (a *Args) List(option string) (Args, error) {
	n, err := a.Count(option)
	if err != nil {
		return nil, err
	}
	if n > len(*a) {
		return nil, badArguments(option, noArgument)
	}
	list := (*a)[:n]
	*a = (*a)[n:]
	return list, nil
}
