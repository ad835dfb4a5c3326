package sqltext

import (
	"errors"
	"slices"
)

const (
	maxNodes = 100_000
	maxDepth = 100
)

// ErrTooComplex is for a text that would take too long to follow.
var ErrTooComplex = errors.New("the statement is too long or too deeply nested to be followed")

// node is a token, or an opening bracket with all up to its closing one. CASE and END count as brackets.
type node struct {
	token
	inner span
}

type span []node

// grouper builds the nodes of a text, and puts arguments in the place of question marks.
type grouper struct {
	lexer
	arguments []span
	nodes     int
}

func group(sql string, arguments []span) (span, error) {
	return (&grouper{lexer: lexer{sql}, arguments: arguments}).until(0)
}

func (g *grouper) until(depth int) (s span, err error) {
	for t := g.next(); t.kind != end && !t.isAny(")", "]", "end", ";"); t = g.next() {
		if g.nodes++; g.nodes > maxNodes || depth > maxDepth {
			return nil, ErrTooComplex
		}
		n := node{token: t}
		switch {
		case t.isAny("(", "[", "case"):
			if n.inner, err = g.until(depth + 1); err != nil {
				return nil, err
			}
		case t.is("?") && len(g.arguments) > 0:
			s, g.arguments = append(s, g.arguments[0]...), g.arguments[1:]
			continue
		}
		s = append(s, n)
	}
	return s, nil
}

// size counts the nodes at every depth.
func (s span) size() int {
	size := len(s)
	for _, n := range s {
		size += n.inner.size()
	}
	return size
}

// at is safe past either end.
func (s span) at(i int) node {
	if i < 0 || i >= len(s) {
		return node{}
	}
	return s[i]
}

func (s span) from(i int) span { return s[min(i, len(s)):] }

// index finds the first of the keywords, and returns the length if there is none.
func (s span) index(keywords ...string) int {
	if i := slices.IndexFunc(s, func(n node) bool { return n.isAny(keywords...) }); i >= 0 {
		return i
	}
	return len(s)
}

func (s span) split(separators ...string) (parts []span) {
	for {
		i := s.index(separators...)
		if parts = append(parts, s[:i]); i == len(s) {
			return parts
		}
		s = s[i+1:]
	}
}

// dotted reads a dotted name from the start, and returns what follows it.
func (s span) dotted() (parts []string, rest span) {
	for s.at(0).isName() && (s[0].kind == quoted || !reserved[s[0].name()]) {
		if parts = append(parts, s[0].name()); !s.at(1).is(".") {
			return parts, s[1:]
		}
		s = s[2:]
	}
	return nil, s
}

// call matches a span that is just one call of a function.
func (s span) call(names ...string) (arguments span, ok bool) {
	return s.at(1).inner, len(s) == 2 && s[0].isAny(names...) && s[1].is("(")
}

// isQuery tells a subquery from an expression or a join in brackets.
func (s span) isQuery() bool {
	if s.at(0).is("(") {
		return (len(s) == 1 || s[1].isAny("union", "intersect", "except", "order", "limit")) && s[0].inner.isQuery()
	}
	return s.at(0).isAny("select", "with", "values") || s.at(0).is("table") && s.at(1).isName()
}
