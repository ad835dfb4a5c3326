package predicate

import (
	"fmt"
	"regexp"
	"strings"
)

type tokenKind uint8

const (
	wordToken tokenKind = iota + 1
	// nameToken is a name in double quotes or backticks.
	nameToken
	stringToken
	numberToken
	symbolToken
	// groupToken is all that stands in brackets, or from CASE to END. Its text is what opens it.
	groupToken
)

type token struct {
	kind tokenKind
	// text is without its quotes, and in upper case for a word.
	text       string
	start, end int
	inside     []token
}

func (t token) is(text string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) && t.text == text
}

func (t token) isParentheses() bool { return t.kind == groupToken && t.text == "(" }

var (
	blankPattern  = regexp.MustCompile(`^(?:[\s\p{Z}\x{FEFF}]+|--[^\r\n]*|(?s:/\*.*?\*/))`)
	numberPattern = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?[\pL\pN_]*`)
	wordPattern   = regexp.MustCompile(`^[\pL_][\pL\pM\pN_]*`)
	symbolPattern = regexp.MustCompile(`^(?:<=>|<=|>=|<>|!=|==|::|[-+*/%<>=!~^&|,.:?@()\[\]{}])`)
	closers       = map[string]string{"(": ")", "[": "]", "{": "}", "CASE": "END"}
)

type lexer struct {
	source string
	at     int
}

func (l *lexer) errorAt(offset int, format string, args ...any) error {
	return fmt.Errorf("at character %d: %s", len([]rune(l.source[:offset]))+1, fmt.Sprintf(format, args...))
}

// group reads tokens up to the one that closes opener, or to the end if that is the zero token.
func (l *lexer) group(opener token, depth int) (tokens []token, _ error) {
	if depth > maxDepth {
		return nil, l.errorAt(opener.start, "the expression is nested more than %d deep", maxDepth)
	}
	for {
		next, err := l.next()
		switch {
		case err != nil:
			return nil, err
		case next.kind == 0 && depth > 0:
			return nil, l.errorAt(opener.start, "%s has no %s", opener.text, closers[opener.text])
		case next.kind == 0, depth > 0 && next.is(closers[opener.text]):
			return tokens, nil
		case next.is(")"), next.is("]"), next.is("}"):
			return nil, l.errorAt(next.start, "%s closes nothing", next.text)
		case next.is(next.text) && closers[next.text] != "":
			if next.inside, err = l.group(next, depth+1); err != nil {
				return nil, err
			}
			next.kind, next.end = groupToken, l.at
		}
		tokens = append(tokens, next)
	}
}

// next returns the zero token at the end.
func (l *lexer) next() (token, error) {
	for blank := "start"; blank != ""; l.at += len(blank) {
		blank = blankPattern.FindString(l.source[l.at:])
		if strings.HasPrefix(blank, "/*") && strings.Contains(blank[2:], "/*") {
			return token{}, l.errorAt(l.at, "engines disagree on where a comment within a comment ends")
		}
	}
	rest := l.source[l.at:]
	take := func(kind tokenKind, text string, length int) (token, error) {
		l.at += length
		return token{kind: kind, text: text, start: l.at - length, end: l.at}, nil
	}
	switch {
	case rest == "":
		return token{}, nil
	case strings.HasPrefix(rest, "/*"):
		return token{}, l.errorAt(l.at, "the comment does not end")
	case rest[0] == '\'', rest[0] == '"', rest[0] == '`':
		text, length, err := l.quoted(rest)
		if err != nil {
			return token{}, err
		}
		if rest[0] == '\'' {
			return take(stringToken, text, length)
		}
		return take(nameToken, text, length)
	}
	if number := numberPattern.FindString(rest); number != "" {
		return take(numberToken, number, len(number))
	}
	if word := wordPattern.FindString(rest); word != "" {
		return take(wordToken, strings.ToUpper(word), len(word))
	}
	if symbol := symbolPattern.FindString(rest); symbol != "" {
		return take(symbolToken, symbol, len(symbol))
	}
	return token{}, l.errorAt(l.at, "%.1q has no place outside quotes", rest)
}

// quoted reads text in which a quote is written twice.
func (l *lexer) quoted(rest string) (text string, length int, _ error) {
	quote := rest[:1]
	for length = 1; ; length++ {
		to := strings.Index(rest[length:], quote)
		if to < 0 {
			return "", 0, l.errorAt(l.at, "the quote %s is not closed", quote)
		}
		length += to + 1
		body := rest[1 : length-1]
		if backslashes := len(body) - len(strings.TrimRight(body, `\`)); backslashes%2 == 1 && strings.Contains(rest[length:], quote) {
			return "", 0, l.errorAt(l.at+length-2, "engines disagree on a backslash before a quote; within quotes, write the quote twice")
		}
		if !strings.HasPrefix(rest[length:], quote) {
			return strings.ReplaceAll(body, quote+quote, quote), length, nil
		}
	}
}
