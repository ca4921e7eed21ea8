package acl

import (
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/glob"
)

// Reason says what was refused. Of several selectors' reasons, the greatest is given.
type Reason uint8

// The reasons.
const (
	Allowed Reason = iota
	Command
	Key
	// Pattern is an option that would read keys which the request does not name.
	Pattern
	Channel
	Auth
	Certificate
	Reasons
)

// String returns ACL LOG's name for the reason.
func (r Reason) String() string {
	return [...]string{Command: "command", Key: "key", Pattern: "key", Channel: "channel", Auth: "auth", Certificate: "tls-cert"}[r]
}

// Denial is the outcome of a check. The zero value allows.
type Denial struct {
	Reason Reason
	// Object is the refused key, channel or option.
	Object []byte
	// passed counts the keys or channels before it.
	passed int
}

// Unrestricted reports whether Check would allow any request.
func (r *Rules) Unrestricted() bool { return r.unrestricted }

// Check decides on a request whose arity is right.
func (r *Rules) Check(command *engine.Command, args [][]byte) (worst Denial) {
	if r.unrestricted {
		return Denial{}
	}
	for i := range r.Selectors {
		d := r.Selectors[i].check(command, args)
		if d.Reason == Allowed {
			return d
		}
		if d.Reason > worst.Reason || d.Reason == worst.Reason && d.passed > worst.passed {
			worst = d
		}
	}
	return worst
}

// MayRead reports whether a command may show a key that its request does not name.
func (r *Rules) MayRead(command *engine.Command, name []byte) bool {
	return r.may(mayRead, command, name)
}

// MayWrite reports whether it may change one.
func (r *Rules) MayWrite(command *engine.Command, name []byte) bool {
	return r.may(mayWrite, command, name)
}

func (r *Rules) may(needed access, command *engine.Command, name []byte) bool {
	return r.unrestricted || slices.ContainsFunc(r.Selectors, func(s Selector) bool {
		return s.allowed[command.ID] && (s.allKeys || s.grants(needed, name))
	})
}

// MayReadAll reports whether MayRead holds for every name.
func (r *Rules) MayReadAll(command *engine.Command) bool {
	return r.unrestricted || slices.ContainsFunc(r.Selectors, func(s Selector) bool {
		return s.allowed[command.ID] && (s.allKeys || slices.ContainsFunc(s.keys, func(p keyPattern) bool { return p.access&mayRead != 0 && string(p.glob) == "*" }))
	})
}

func (s *Selector) grants(needed access, name []byte) bool {
	return slices.ContainsFunc(s.keys, func(p keyPattern) bool { return p.access&needed == needed && glob.Match(p.glob, name) })
}

func (s *Selector) check(command *engine.Command, args [][]byte) Denial {
	if !s.allowed[command.ID] && command.Flags&engine.NoAuth == 0 &&
		!slices.ContainsFunc(s.firstArgs[command.ID], func(word string) bool { return len(args) > 1 && engine.Is(args[1], word) }) {
		return Denial{Reason: Command}
	}
	if !s.allKeys {
		if d := s.checkKeys(command, args); d.Reason != Allowed {
			return d
		}
	}
	for i, name := range command.Channels.In(args) {
		if !s.allowsChannel(name, command.Channels == engine.ChannelPatterns) {
			return Denial{Channel, name, i}
		}
	}
	return Denial{}
}

func (s *Selector) checkKeys(command *engine.Command, args [][]byte) Denial {
	passed := 0
	for name, flags := range command.KeysIn(args) {
		var needed access
		if flags&engine.Access != 0 {
			needed = mayRead
		}
		if flags&(engine.Insert|engine.Update|engine.Delete) != 0 {
			needed |= mayWrite
		}
		if flags&engine.NotKey == 0 && !s.grants(needed, name) {
			return Denial{Key, name, passed}
		}
		passed++
	}
	if command.KeyPattern != nil && !slices.ContainsFunc(s.keys, func(p keyPattern) bool { return p.access&mayRead != 0 && string(p.glob) == "*" }) {
		if option := command.KeyPattern(args); option != "" {
			return Denial{Reason: Pattern, Object: []byte(option)}
		}
	}
	return Denial{}
}

// allowsChannel wants a pattern to be one of the selector's own, letter for letter.
func (s *Selector) allowsChannel(name []byte, isPattern bool) bool {
	return s.allChannels || slices.ContainsFunc(s.channels, func(pattern string) bool {
		if isPattern {
			return pattern == string(name)
		}
		return glob.Match([]byte(pattern), name)
	})
}

// MayListen reports whether a subscription may go on.
func (r *Rules) MayListen(name []byte, isPattern bool) bool {
	return slices.ContainsFunc(r.Selectors, func(s Selector) bool { return s.allowsChannel(name, isPattern) })
}
