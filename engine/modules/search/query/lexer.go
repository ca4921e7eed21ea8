package query

import (
	"bytes"
	"strings"
)

// A class is a sort of token. Each is one bit, so that a set of them is a class too.
type class uint32

const (
	tEnd class = 1 << iota
	tWord
	tNumber
	tQuoted
	tParam
	tField
	tComparison // A field and an operator, as in @price >= 5.
	tAffix
	tWildcard
	tArrow
	tStrayQuote
	tBar
	tMinus
	tTilde
	tStar
	tPercent
	tColon
	tSemicolon
	tOpenParen
	tCloseParen
	tOpenBrace
	tCloseBrace
	tOpenBracket
	tCloseBracket
)

// marks are the tokens of one byte. Other punctuation parts words, as a space does.
var marks = [256]class{
	'"': tStrayQuote, '|': tBar, '-': tMinus, '~': tTilde, '*': tStar, '%': tPercent, ':': tColon, ';': tSemicolon,
	'(': tOpenParen, ')': tCloseParen, '{': tOpenBrace, '}': tCloseBrace, '[': tOpenBracket, ']': tCloseBracket,
}

var comparisons = []string{"==", "!=", "<=", ">=", "<", ">"}

type token struct {
	class  class
	affix  Kind // Prefix, Suffix or Infix.
	param  bool // The text names a parameter.
	offset int
	// text is still escaped, and lacks its quotes, stars, @ or $. A mark keeps
	// the text of the token before it, which is what an error says it is near.
	text     []byte
	operator string
}

// A lexer is copied to look ahead.
type lexer struct {
	token  // The next one to be parsed.
	source []byte
	end    int  // Of the token.
	modern bool // Dialect 2 or later.
}

func (l *lexer) is(set class) bool { return l.class&set != 0 }

// take returns the current token and moves on.
func (l *lexer) take() token {
	taken := l.token
	l.advance()
	return taken
}

// accept moves past a token that is in the set.
func (l *lexer) accept(set class) bool {
	if !l.is(set) {
		return false
	}
	l.advance()
	return true
}

func (l *lexer) advance() {
	l.param = false
	for i := l.end; i < len(l.source); i++ {
		if l.source[i] != ' ' && l.scan(i) {
			l.offset = i
			return
		}
	}
	l.class, l.end = tEnd, len(l.source)
}

// at returns a byte of the source, or 0 past its end.
func (l *lexer) at(i int) byte {
	if i < len(l.source) {
		return l.source[i]
	}
	return 0
}

// scan reads the token that starts at i, if one does.
func (l *lexer) scan(i int) bool {
	switch c := l.source[i]; {
	case c == '@' && l.scanField(i), c == 'w' && l.modern && l.scanWildcard(i):
	case c == '*' && l.scanValue(i+1):
		l.class, l.affix = tAffix, Suffix
		if l.at(l.end) == '*' {
			l.affix = Infix
			l.end++
		}
	case l.scanValue(i):
		if l.at(l.end) == '*' && (l.modern || l.is(tWord|tNumber)) {
			l.class, l.affix = tAffix, Prefix
			l.end++
		}
	case c == '=' && l.at(i+1) == '>':
		l.class, l.end = tArrow, i+2
	case marks[c] != 0:
		l.class, l.end = marks[c], i+1
	default:
		return false
	}
	return true
}

// scanValue reads a word, a number, a parameter or a quoted string.
func (l *lexer) scanValue(i int) bool {
	switch c := l.at(i); {
	case c == '$':
		end := l.wordEnd(i + 1)
		if end == i+1 {
			return false
		}
		l.class, l.text, l.end, l.param = tParam, l.source[i+1:end], end, true
	case c == '"', c == '\'' && l.modern:
		end := l.closingQuote(i)
		if end < 0 || end == i+1 && !l.modern {
			return false
		}
		l.class, l.text, l.end = tQuoted, l.source[i+1:end], end+1
	default:
		class, end := tWord, l.wordEnd(i)
		if number := l.numberEnd(i); number > i && number >= end {
			class, end = tNumber, number
		}
		if end == i {
			return false
		}
		l.class, l.text, l.end = class, l.source[i:end], end
	}
	return true
}

func (l *lexer) scanField(i int) bool {
	end := l.wordEnd(i + 1)
	if end == i+1 {
		return false
	}
	l.class, l.text, l.end = tField, l.source[i+1:end], end
	if !l.modern {
		return true
	}
	rest := bytes.TrimLeft(l.source[end:], " \t\r\n")
	for _, operator := range comparisons {
		if bytes.HasPrefix(rest, []byte(operator)) {
			l.class, l.operator, l.end = tComparison, operator, len(l.source)-len(rest)+len(operator)
			break
		}
	}
	return true
}

func (l *lexer) scanWildcard(i int) bool {
	if quote := l.at(i + 1); quote != '\'' && quote != '"' {
		return false
	}
	end := l.closingQuote(i + 1)
	if end <= i+2 {
		return false
	}
	l.class, l.end = tWildcard, end+1
	l.text, l.param = bytes.CutPrefix(l.source[i+2:end], []byte("$"))
	return true
}

// closingQuote returns the offset of the quote that pairs with the one at open, or -1.
func (l *lexer) closingQuote(open int) int {
	for i := open + 1; i < len(l.source); i++ {
		switch l.source[i] {
		case l.source[open]:
			return i
		case '\\':
			i++
		}
	}
	return -1
}

func (l *lexer) wordEnd(i int) int {
	for {
		switch c := l.at(i); {
		case isWordByte(c):
			i++
		case c == '\\' && isEscapable(l.at(i+1)):
			i += 2
		default:
			return i
		}
	}
}

// numberEnd returns the end of the number at start, or start if there is none.
func (l *lexer) numberEnd(start int) int {
	body := start
	if c := l.at(start); c == '-' || c == '+' {
		body++
	}
	end := l.digitsEnd(body)
	if l.at(end) == '.' && isDigit(l.at(end+1)) && (l.modern || end > body) {
		end = l.digitsEnd(end + 1)
	}
	switch {
	case end > body && l.at(end)|0x20 == 'e':
		exponent := end + 1
		if c := l.at(exponent); c == '-' || c == '+' {
			exponent++
		}
		if isDigit(l.at(exponent)) {
			end = l.digitsEnd(exponent)
		}
	case end == body && body+3 <= len(l.source) && l.at(body)|0x20 == 'i' && named(l.source[body:body+3], "inf"):
		end += 3
	}
	// In -information and -3d, the sign is a negation.
	if end == body || body > start && isWordByte(l.at(end)) {
		return start
	}
	return end
}

func (l *lexer) digitsEnd(i int) int {
	for isDigit(l.at(i)) {
		i++
	}
	return i
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool { return c >= 0x80 || c|0x20-'a' < 26 || isDigit(c) || c == '_' }

// isEscapable reports whether c is punctuation or white space.
func isEscapable(c byte) bool {
	return c == '_' || '\t' <= c && c <= '\r' || ' ' <= c && c <= '~' && !isWordByte(c)
}

func named(word []byte, name string) bool { return strings.EqualFold(string(word), name) }

// unescape drops each backslash that protects punctuation or white space. It returns s if there is none.
func unescape(s []byte) []byte {
	if bytes.IndexByte(s, '\\') < 0 {
		return s
	}
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && isEscapable(s[i+1]) {
			i++
		}
		out = append(out, s[i])
	}
	return out
}
