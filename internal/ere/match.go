package ere

import (
	"bytes"
	"encoding/binary"
	"regexp/syntax"
)

// A state is what the byte before was, then the instructions that wait to run,
// four bytes each. States and their moves are worked out when first needed, so
// most bytes cost one lookup. Package regexp lacks that, and is some fifty
// times slower on a list of words.
type state = string

// What lies to one side of a place in the text.
const (
	edge = iota
	word
	other
)

// A move is an offset in Expression.moves, or one of these.
const (
	unknown = -iota
	matched
	failed
)

// A state's row of moves has one for each byte, then one for the end of the text.
const atEnd, rowLength = 256, 257

// Match reports whether the pattern occurs in text.
func (e *Expression) Match(text []byte) bool {
	if len(e.required) > 0 && !bytes.Contains(text, e.required) {
		return false
	}
	row, moves := 0, e.moves
	for _, b := range text {
		next := int(moves[row+int(b)])
		if next <= unknown {
			if next == unknown {
				next = e.explore(row, int(b))
				moves = e.moves
			}
			if next < unknown {
				return next == matched
			}
		}
		row = next
	}
	if moves[row+atEnd] == unknown {
		return e.explore(row, atEnd) == matched
	}
	return moves[row+atEnd] == matched
}

// forget leaves only the first state, to which no move leads.
func (e *Expression) forget() {
	clear(e.rows)
	e.states, e.moves, e.cachedBytes = e.states[:0], e.moves[:0], 0
	e.add(state(rune(edge)))
}

func (e *Expression) add(s state) (row int) {
	row = len(e.moves)
	e.rows[s], e.states, e.moves = row, append(e.states, s), append(e.moves, make([]int32, rowLength)...)
	e.cachedBytes += len(s) + 4*rowLength
	return row
}

// explore works out a move, and remembers it if there is room.
func (e *Expression) explore(row, input int) int {
	next, move := e.step(e.states[row/rowLength], input)
	if move == unknown {
		if move = e.rows[state(next)]; move == unknown {
			if e.cachedBytes > (64+e.Steps)<<10 {
				e.forget()
				return e.add(state(next))
			}
			move = e.add(state(next))
		}
	}
	e.moves[row+input] = int32(move)
	return move
}

// step returns the state after an input, unless that settles the match.
func (e *Expression) step(s state, input int) (next []byte, move int) {
	after := byte(other)
	if input == atEnd {
		after = edge
	} else if wordBytes[input] {
		after = word
	}
	next, holds := append(e.next[:0], after), assertionsBetween(s[0], after)
	waiting := append(e.waiting[:0], uint32(e.program.Start)) // A match may start anywhere.
	for at := 1; at < len(s); at += 4 {
		waiting = append(waiting, binary.NativeEndian.Uint32([]byte(s[at:at+4])))
	}
	clear(e.seen)
	for len(waiting) > 0 {
		at := waiting[len(waiting)-1]
		if waiting = waiting[:len(waiting)-1]; e.seen[at] {
			continue
		}
		e.seen[at] = true
		switch inst := &e.program.Inst[at]; inst.Op {
		case syntax.InstMatch:
			return nil, matched
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			waiting = append(waiting, inst.Out, inst.Arg)
		case syntax.InstNop, syntax.InstCapture:
			waiting = append(waiting, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				waiting = append(waiting, inst.Out)
			}
		default:
			if inst.MatchRune(rune(input)) {
				next = binary.NativeEndian.AppendUint32(next, inst.Out)
			}
		}
	}
	e.next, e.waiting = next, waiting
	if input == atEnd || len(next) == 1 && e.program.StartCond()&syntax.EmptyBeginText != 0 {
		return nil, failed
	}
	return next, unknown
}

// Package syntax has no assertions for the ends of a word, so those for a line's stand in.
const (
	wordStartSource, wordStart = `(?m:^)`, syntax.EmptyBeginLine
	wordEndSource, wordEnd     = `(?m:$)`, syntax.EmptyEndLine
)

func assertionsBetween(before, after byte) (holds syntax.EmptyOp) {
	if before == edge {
		holds |= syntax.EmptyBeginText
	}
	if after == edge {
		holds |= syntax.EmptyEndText
	}
	if before != word && after == word {
		holds |= wordStart
	}
	if before == word && after != word {
		holds |= wordEnd
	}
	if holds == 0 {
		return syntax.EmptyNoWordBoundary
	}
	return holds | syntax.EmptyWordBoundary // Redis counts the ends of any text as boundaries.
}
