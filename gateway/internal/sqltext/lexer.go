// Package sqltext reads as much of Trino's and Presto's SQL as a gateway needs. It never refuses a
// text: the engine judges syntax, and what is not understood here is reported as unknown.
package sqltext

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// tokenKind is a token's lexical class.
type tokenKind uint8

const (
	end      tokenKind = iota // past the last token
	word                      // a keyword or a bare identifier
	quoted                    // "an identifier"
	text                      // 'a string', U&'…', X'…' or $$…$$
	number                    // without its sign
	symbol                    // an operator, punctuation, or a byte that SQL has no use for
	unclosed                  // a string, identifier or comment that runs to the end of the text
)

// token holds its source exactly as written.
type token struct {
	kind   tokenKind
	source string
}

// is reports whether the token is this symbol, or this keyword in any letter case.
func (t token) is(s string) bool {
	return (t.kind == word || t.kind == symbol) && len(t.source) == len(s) && strings.EqualFold(t.source, s)
}

func (t token) isAny(options ...string) bool {
	for _, s := range options {
		if t.is(s) {
			return true
		}
	}
	return false
}

func (t token) isName() bool { return t.kind == word || t.kind == quoted }

// name is an identifier as the engines compare it: in lower case, even if it was quoted.
func (t token) name() string {
	if t.kind == quoted {
		return strings.ToLower(unquote(t.source))
	}
	return strings.ToLower(t.source)
}

func unquote(s string) string {
	return strings.ReplaceAll(s[1:len(s)-1], s[:1]+s[:1], s[:1])
}

// value is the content of a character string. escape starts a code point in a U&'…' string.
func (t token) value(escape byte) (string, bool) {
	switch {
	case t.kind != text:
		return "", false
	case t.source[0] == '\'':
		return unquote(t.source), true
	case t.source[1] == '&':
		return unescape(unquote(t.source[2:]), escape)
	}
	return "", false
}

func unescape(s string, escape byte) (string, bool) {
	var out []byte
	for {
		before, after, found := strings.Cut(s, string(escape))
		out = append(out, before...)
		if !found {
			return string(out), true
		}
		if after != "" && after[0] == escape {
			out, s = append(out, escape), after[1:]
			continue
		}
		digits := 4
		if strings.HasPrefix(after, "+") {
			digits, after = 6, after[1:]
		}
		if len(after) < digits {
			return "", false
		}
		point, err := strconv.ParseUint(after[:digits], 16, 31)
		if err != nil {
			return "", false
		}
		out, s = utf8.AppendRune(out, rune(point)), after[digits:]
	}
}

// lexer is the text that is still to be read. A copy of it is a bookmark.
type lexer struct{ rest string }

// next returns the next token, past spaces and comments.
func (l *lexer) next() token {
	l.skipBlanks()
	kind, length := measure(l.rest)
	t := token{kind, l.rest[:length]}
	l.rest = l.rest[length:]
	return t
}

func (l *lexer) peek() token {
	ahead := *l
	return ahead.next()
}

// accept reads past the keywords or symbols if all of them come next, and else reads nothing.
func (l *lexer) accept(sequence ...string) bool {
	ahead := *l
	for _, s := range sequence {
		if !ahead.next().is(s) {
			return false
		}
	}
	*l = ahead
	return true
}

func (l *lexer) skipBlanks() {
	for l.rest != "" {
		switch c := l.rest[0]; {
		case c == ' ' || c == '\t' || c == '\n' || c == '\r':
			l.rest = l.rest[1:]
		case strings.HasPrefix(l.rest, "--"):
			stop := strings.IndexAny(l.rest, "\r\n")
			if stop < 0 {
				stop = len(l.rest)
			}
			l.rest = l.rest[stop:]
		case strings.HasPrefix(l.rest, "/*"):
			_, after, closed := strings.Cut(l.rest[2:], "*/") // comments do not nest
			if !closed {
				return
			}
			l.rest = after
		default:
			return
		}
	}
}

// measure gives the kind and the length of the token that s starts with.
func measure(s string) (tokenKind, int) {
	if s == "" {
		return end, 0
	}
	switch c := s[0]; {
	case c == '\'':
		return measureQuoted(s, 0, text)
	case c == '"' || c == '`':
		return measureQuoted(s, 0, quoted)
	case c|0x20 == 'x' && strings.HasPrefix(s[1:], "'"):
		return measureQuoted(s, 1, text)
	case c|0x20 == 'u' && strings.HasPrefix(s[1:], "&'"):
		return measureQuoted(s, 2, text)
	case isLetter(c):
		return word, wordEnd(s, 1)
	case isDigit(c) || c == '.' && len(s) > 1 && isDigit(s[1]):
		return number, numberEnd(s)
	case strings.HasPrefix(s, "/*"):
		return unclosed, len(s)
	case strings.HasPrefix(s, "$$"):
		if length := strings.Index(s[2:], "$$"); length >= 0 {
			return text, length + 4
		}
		return unclosed, len(s)
	}
	if len(s) > 1 {
		switch s[:2] {
		case "<=", ">=", "<>", "!=", "||", "->", "=>", "::":
			return symbol, 2
		}
	}
	_, length := utf8.DecodeRuneInString(s)
	return symbol, length
}

// measureQuoted measures a token whose opening quote is at s[open]. A doubled quote is content.
func measureQuoted(s string, open int, kind tokenKind) (tokenKind, int) {
	for i := open + 1; ; i++ {
		length := strings.IndexByte(s[i:], s[open])
		if length < 0 {
			return unclosed, len(s)
		}
		if i += length + 1; i == len(s) || s[i] != s[open] {
			return kind, i
		}
	}
}

func wordEnd(s string, i int) int {
	for i < len(s) && (isLetter(s[i]) || isDigit(s[i]) || s[i] == '@') {
		i++
	}
	return i
}

// numberEnd takes in letters too, for 0xFF, 1_000 and 1e6.
func numberEnd(s string) int {
	i := wordEnd(s, 0)
	if i < len(s) && s[i] == '.' {
		i = wordEnd(s, i+1)
	}
	hexadecimal := len(s) > 1 && s[1]|0x20 == 'x'
	if !hexadecimal && s[i-1]|0x20 == 'e' && i+1 < len(s) && (s[i] == '+' || s[i] == '-') && isDigit(s[i+1]) {
		i = wordEnd(s, i+1)
	}
	return i
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for _, w := range strings.Fields(words) {
		set[w] = true
	}
	return set
}

// reserved are the words that cannot be a bare identifier.
var reserved = setOf(`alter and as between by case cast constraint create cross cube current_catalog
	current_date current_path current_role current_schema current_time current_timestamp current_user
	deallocate delete describe distinct drop else end escape except execute exists extract false for from
	full group grouping having in inner insert intersect into is join left like localtime localtimestamp
	natural normalize not null on or order outer prepare recursive right rollup select table then true
	uescape union unnest using values when where with`)
