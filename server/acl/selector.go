package acl

import (
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
)

// A rule's errors are worded as Redis words them, since replies pass them on.
const (
	errSyntax       engine.Error = "Syntax error"
	errUnknownName  engine.Error = "Unknown command or category name in ACL"
	errDeepArgument engine.Error = "Allowing first-arg of a subcommand is not supported"
	errAfterAllKeys engine.Error = "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any effect. " +
		"Try 'resetkeys' to start with an empty list of patterns"
	errAfterAllChannels engine.Error = "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any effect. " +
		"Try 'resetchannels' to start with an empty list of channels"
)

// Selector is one set of commands, keys and channels. A request needs one
// selector that allows all of it.
type Selector struct {
	// allCommands is where the command rules start from.
	allCommands, allKeys, allChannels bool

	rules    []commandRule
	keys     []keyPattern
	channels []string

	// allowed and firstArgs, by command id, are what the rules come to.
	allowed   []bool
	firstArgs map[int][]string
}

type commandRule struct {
	allow bool
	// name is in lower case: "@category", "command" or "command|word".
	name string
	// ids has the commands that it covers.
	ids []int
	// firstArg, if set, narrows the one command to requests that start with it.
	firstArg string
}

type keyPattern struct {
	glob   []byte
	access access
}

type access uint8

const (
	mayRead access = 1 << iota
	mayWrite
)

func (s Selector) clone() Selector {
	s.rules, s.keys, s.channels = slices.Clone(s.rules), slices.Clone(s.keys), slices.Clone(s.channels)
	return s
}

// hasBlank finds what would split a word in an ACL file.
func hasBlank(word string) bool { return strings.ContainsAny(word, " \t\n\v\f\r\x00") }

func (s *Selector) apply(rule string, commands *engine.Index) error {
	switch strings.ToLower(rule) {
	case "allkeys", "~*":
		s.allKeys, s.keys = true, nil
	case "resetkeys":
		s.allKeys, s.keys = false, nil
	case "allchannels", "&*":
		s.allChannels, s.channels = true, nil
	case "resetchannels":
		s.allChannels, s.channels = false, nil
	case "allcommands", "+@all":
		s.allCommands, s.rules = true, nil
	case "nocommands", "-@all":
		s.allCommands, s.rules = false, nil
	case "":
		return errSyntax
	default:
		return s.add(rule, commands)
	}
	return nil
}

func (s *Selector) add(rule string, commands *engine.Index) error {
	switch kind := rule[0]; {
	case kind == '+' || kind == '-':
		return s.addCommandRule(kind == '+', strings.ToLower(rule[1:]), commands)
	case kind == '~' || kind == '%':
		return s.addKeys(rule)
	case kind == '&' && s.allChannels:
		return errAfterAllChannels
	case kind != '&' || hasBlank(rule):
		return errSyntax
	}
	s.channels = append(s.channels, rule[1:])
	return nil
}

func (s *Selector) addKeys(rule string) error {
	if s.allKeys {
		return errAfterAllKeys
	}
	prefix, glob, _ := strings.Cut(rule, "~")
	pattern := keyPattern{[]byte(glob), mayRead | mayWrite}
	if prefix != "" {
		letters := strings.ToUpper(prefix[1:])
		if letters == "" || strings.Trim(letters, "RW") != "" {
			return errSyntax
		}
		if !strings.Contains(letters, "R") {
			pattern.access = mayWrite
		} else if !strings.Contains(letters, "W") {
			pattern.access = mayRead
		}
	}
	if hasBlank(glob) {
		return errSyntax
	}
	s.keys = append(s.keys, pattern)
	return nil
}

func (s *Selector) addCommandRule(allow bool, name string, commands *engine.Index) (err error) {
	rule := commandRule{allow: allow, name: name}
	if category, isCategory := strings.CutPrefix(name, "@"); isCategory {
		members, known := InCategory(commands, category)
		if !known {
			return errUnknownName
		}
		for _, command := range members {
			rule.ids = append(rule.ids, command.ID)
		}
	} else if command := commands.Named(name); command != nil {
		rule.ids = []int{command.ID}
		for i := range command.Subcommands {
			rule.ids = append(rule.ids, command.Subcommands[i].ID)
		}
	} else if err = rule.narrow(commands); err != nil {
		return err
	}
	// The new rule decides all that these did.
	s.rules = append(slices.DeleteFunc(s.rules, func(old commandRule) bool {
		return old.name == name || strings.HasPrefix(old.name, name+"|")
	}), rule)
	return nil
}

// narrow reads a name such as "select|0".
func (r *commandRule) narrow(commands *engine.Index) error {
	bar := strings.LastIndexByte(r.name, '|')
	if bar < 0 || !r.allow {
		return errUnknownName
	}
	command := commands.Named(r.name[:bar])
	switch r.firstArg = r.name[bar+1:]; {
	case command == nil:
		return errUnknownName
	case strings.Contains(command.Name, "|"):
		return errDeepArgument
	case r.firstArg == "" || hasBlank(r.firstArg):
		return errSyntax
	case command.Subcommands != nil:
		return errUnknownName
	}
	r.ids = []int{command.ID}
	return nil
}

// InCategory lists the commands and subcommands of a category, named without '@'.
func InCategory(commands *engine.Index, name string) (members []*engine.Command, known bool) {
	bit := slices.Index((^engine.Categories(0)).Names(), "@"+strings.ToLower(name))
	for _, command := range commands.All() {
		if bit >= 0 && command.AllCategories()>>bit&1 != 0 {
			members = append(members, command)
		}
	}
	return members, bit >= 0
}

// compile readies a selector that has been edited for use.
func (s *Selector) compile(commands *engine.Index) {
	s.allowed, s.firstArgs = slices.Repeat([]bool{s.allCommands}, len(commands.All())), map[int][]string{}
	for _, rule := range s.rules {
		for _, id := range rule.ids {
			if rule.firstArg != "" {
				s.firstArgs[id] = append(s.firstArgs[id], rule.firstArg)
			} else {
				s.allowed[id] = rule.allow
				delete(s.firstArgs, id)
			}
		}
	}
	var keys []keyPattern
	places := map[string]int{}
	for _, pattern := range s.keys {
		if place, seen := places[string(pattern.glob)]; seen {
			keys[place].access |= pattern.access
		} else {
			places[string(pattern.glob)], keys = len(keys), append(keys, pattern)
		}
	}
	s.keys, s.channels = keys, distinct(s.channels)
}

func distinct(words []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(words, func(word string) bool {
		defer func() { seen[word] = true }()
		return seen[word]
	})
}

// Commands returns the command rules as text.
func (s *Selector) Commands() string {
	sign := map[bool]string{true: "+", false: "-"}
	words := []string{sign[s.allCommands] + "@all"}
	for _, rule := range s.rules {
		words = append(words, sign[rule.allow]+rule.name)
	}
	return strings.Join(words, " ")
}

// Keys returns the key patterns as text.
func (s *Selector) Keys() string {
	if s.allKeys {
		return "~*"
	}
	var words []string
	for _, pattern := range s.keys {
		words = append(words, []string{mayRead: "%R~", mayWrite: "%W~", mayRead | mayWrite: "~"}[pattern.access]+string(pattern.glob))
	}
	return strings.Join(words, " ")
}

// Channels returns the channel patterns as text.
func (s *Selector) Channels() string {
	if s.allChannels {
		return "&*"
	}
	if len(s.channels) == 0 {
		return ""
	}
	return "&" + strings.Join(s.channels, " &")
}

// String returns rules that make the selector again, whatever acl-pubsub-default is.
func (s *Selector) String() string {
	words := []string{s.Keys(), "resetchannels", s.Channels(), s.Commands()}
	if s.allChannels {
		words[1] = ""
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}
