// Package acl keeps a node's users, and decides what each may do.
//
// Rules are never changed once they are in force, so a check takes no lock.
// The package imports engine for the command table, and knows no connections.
package acl

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
)

const (
	errNoSuchPassword engine.Error = "The password you are trying to remove from the user does not exist"
	errBadHash        engine.Error = "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
)

// Rules are all that is set for one user.
type Rules struct {
	Enabled, NoPassword bool
	// Hashes has each password's SHA-256, in hexadecimal.
	Hashes []string
	// Selectors starts with the rules outside parentheses.
	Selectors []Selector

	// skipsSanitizing is only remembered: every payload is checked.
	skipsSanitizing bool
	unrestricted    bool
}

// grammar is what the meaning of a rule depends on.
type grammar struct {
	commands *engine.Index
	// allChannels is what a new selector may use.
	allChannels bool
}

func (g grammar) blank() *Rules { return &Rules{Selectors: []Selector{{allChannels: g.allChannels}}} }

// RuleError is a rule that could not be applied.
type RuleError struct {
	Rule  string
	Cause error
}

// Error leaves out a rule that may be a password.
func (e *RuleError) Error() string {
	if strings.ContainsAny(e.Rule, "<>#!") {
		return fmt.Sprintf("a password rule: %v", e.Cause)
	}
	return fmt.Sprintf("%.200q: %v", e.Rule, e.Cause)
}

// ErrUnmatched is the Cause for a selector that is never closed.
const ErrUnmatched engine.Error = "Unmatched parenthesis in acl selector"

// edit returns old with words applied in order, or a *RuleError.
func (g grammar) edit(old *Rules, words []string) (*Rules, error) {
	words, err := joinSelectors(words)
	if err != nil {
		return nil, err
	}
	r := *old
	r.Hashes, r.Selectors = slices.Clone(r.Hashes), slices.Clone(r.Selectors)
	r.Selectors[0] = r.Selectors[0].clone()
	for _, word := range words {
		if err := g.apply(&r, word); err != nil {
			return nil, &RuleError{word, err}
		}
	}
	root := &r.Selectors[0]
	root.compile(g.commands)
	r.Hashes = distinct(r.Hashes)
	r.unrestricted = root.allKeys && root.allChannels && !slices.Contains(root.allowed, false)
	return &r, nil
}

// joinSelectors makes one word of each selector that was given as several.
func joinSelectors(words []string) (joined []string, err error) {
	for len(words) > 0 {
		end := 0
		if strings.HasPrefix(words[0], "(") {
			if end = slices.IndexFunc(words, func(word string) bool { return strings.HasSuffix(word, ")") }); end < 0 {
				return nil, &RuleError{words[0], ErrUnmatched}
			}
		}
		joined, words = append(joined, strings.Join(words[:end+1], " ")), words[end+1:]
	}
	return joined, nil
}

func (g grammar) apply(r *Rules, rule string) error {
	switch lower := strings.ToLower(rule); lower {
	case "":
	case "on", "off":
		r.Enabled = lower == "on"
	case "nopass", "resetpass":
		r.NoPassword, r.Hashes = lower == "nopass", nil
	case "sanitize-payload", "skip-sanitize-payload":
		r.skipsSanitizing = lower != "sanitize-payload"
	case "clearselectors":
		r.Selectors = r.Selectors[:1]
	case "reset":
		*r = *g.blank()
	default:
		switch rule[0] {
		case '>', '<', '#', '!':
			return r.changePassword(rule[0], rule[1:])
		case '(':
			return g.addSelector(r, rule[1:len(rule)-1])
		}
		return r.Selectors[0].apply(rule, g.commands)
	}
	return nil
}

func (g grammar) addSelector(r *Rules, text string) error {
	selector := Selector{allChannels: g.allChannels}
	for _, rule := range splitWords(text) {
		if strings.HasSuffix(rule, ")") {
			return errSyntax // In a saved file it would end the selector.
		}
		if err := selector.apply(rule, g.commands); err != nil {
			return err
		}
	}
	selector.compile(g.commands)
	r.Selectors = append(r.Selectors, selector)
	return nil
}

// splitWords splits only at ASCII blanks, since a pattern may hold any other byte.
func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || r >= '\t' && r <= '\r' })
}

// HashOf returns a password as Rules has it.
func HashOf(password []byte) string {
	sum := sha256.Sum256(password)
	return hex.EncodeToString(sum[:])
}

func (r *Rules) changePassword(kind byte, hash string) error {
	if kind == '>' || kind == '<' {
		hash = HashOf([]byte(hash))
	} else if len(hash) != 2*sha256.Size || strings.Trim(hash, "0123456789abcdef") != "" {
		return errBadHash
	}
	switch {
	case kind == '>' || kind == '#':
		r.Hashes, r.NoPassword = append(r.Hashes, hash), false
	case !slices.Contains(r.Hashes, hash):
		return errNoSuchPassword
	default:
		r.Hashes = slices.DeleteFunc(r.Hashes, func(other string) bool { return other == hash })
	}
	return nil
}

// Open reports whether the user needs no password at all.
func (r *Rules) Open() bool { return r.Enabled && r.NoPassword }

// Accepts reports whether the user can log in with the password that has a hash.
func (r *Rules) Accepts(hash string) bool {
	matches := 0
	for _, known := range r.Hashes {
		matches |= subtle.ConstantTimeCompare([]byte(known), []byte(hash))
	}
	return r.Open() || r.Enabled && matches != 0
}

// Flags returns the words that ACL GETUSER calls flags.
func (r *Rules) Flags() []string {
	flags := []string{"off"}
	if r.Enabled {
		flags[0] = "on"
	}
	if r.NoPassword {
		flags = append(flags, "nopass")
	}
	if r.skipsSanitizing {
		return append(flags, "skip-sanitize-payload")
	}
	return append(flags, "sanitize-payload")
}

// String returns words that make the rules again.
func (r *Rules) String() string {
	words := r.Flags()
	for _, hash := range r.Hashes {
		words = append(words, "#"+hash)
	}
	words = append(words, r.Selectors[0].String())
	for _, selector := range r.Selectors[1:] {
		words = append(words, "("+selector.String()+")")
	}
	return strings.Join(words, " ")
}
