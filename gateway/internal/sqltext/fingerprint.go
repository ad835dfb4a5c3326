package sqltext

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Fingerprint is 16 hexadecimal digits that stand for a Shape. Operators write fingerprints in
// their settings, so a change to Shape is a change of format.
func Fingerprint(shape string) string {
	sum := sha256.Sum256([]byte(shape))
	return hex.EncodeToString(sum[:8])
}

// Shape is sql without its comments, letter case, spacing and literals. An item that repeats in an
// IN list, an ARRAY or VALUES is given once, so a list's length does not matter.
func Shape(sql string) string {
	s := shaper{lexer: lexer{sql}}
	for t := s.next(); t.kind != end; t = s.next() {
		if s.acceptLiteral(t) {
			t = token{symbol, "?"}
		}
		s.add(t)
		s.beforeLast, s.last = s.last, t
	}
	s.closeLists(0)
	return string(bytes.Trim(s.out, " ;"))
}

// maxLists bounds the memory that nested lists take. Deeper ones keep their length.
const maxLists = 64

type shaper struct {
	lexer
	out              []byte
	last, beforeLast token
	depth            int // of brackets
	lists            []list
}

// list is an open list whose items are being compared. Its offsets are into shaper.out.
type list struct {
	depth          int
	previous, item int // where the last two items start; equal during the first
}

var literalTypes = setOf(`date time timestamp decimal real double bigint integer int smallint tinyint
	boolean char varchar json uuid ipaddress`)

// acceptLiteral reports whether t starts a literal, and reads the rest of it.
func (s *shaper) acceptLiteral(t token) bool {
	switch {
	case t.kind == text:
		if s.accept("uescape") {
			s.next()
		}
		return true
	case t.kind == number:
		return true
	case t.isAny("true", "false", "null"):
		return !s.last.is("is") && (!s.last.is("not") || !s.beforeLast.is("is"))
	case t.isAny("-", "+"):
		if following := s.peek(); !s.afterOperand() && (following.kind == number || following.kind == text) {
			return s.acceptLiteral(s.next())
		}
	case t.kind == word && s.peek().kind == text && literalTypes[t.name()]:
		return s.acceptLiteral(s.next())
	}
	return false
}

// afterOperand tells a minus from a sign.
func (s *shaper) afterOperand() bool {
	if s.last.kind != word {
		return s.last.kind == quoted || s.last.isAny(")", "]", "?")
	}
	name := s.last.name()
	return !reserved[name] && name != "interval" || name == "end" || volatileSyntax[name]
}

func (s *shaper) add(t token) {
	switch {
	case t.isAny(")", "]"), t.isAny("order", "limit", "offset", "fetch", "union", "except", "intersect", ";"):
		s.closeLists(s.depth)
	case t.is(",") && len(s.lists) > 0 && s.lists[len(s.lists)-1].depth == s.depth:
		open := &s.lists[len(s.lists)-1]
		s.endItem(open)
		s.out = append(s.out, ',')
		open.previous, open.item = open.item, len(s.out)
		return
	}
	s.write(t)
	switch {
	case t.isAny(")", "]"):
		s.depth = max(s.depth-1, 0)
	case t.isAny("(", "["):
		s.depth++
		if s.last.isAny("in", "array") && !s.peek().isAny("select", "with", "values") {
			s.openList()
		}
	case t.is("values"):
		s.openList()
	}
}

func (s *shaper) openList() {
	if len(s.lists) < maxLists {
		s.lists = append(s.lists, list{s.depth, len(s.out), len(s.out)})
	}
}

func (s *shaper) closeLists(depth int) {
	for n := len(s.lists); n > 0 && s.lists[n-1].depth >= depth; n-- {
		s.endItem(&s.lists[n-1])
		s.lists = s.lists[:n-1]
	}
}

// endItem takes back the item just written, with its comma, if it repeats the one before.
func (s *shaper) endItem(l *list) {
	if l.item > l.previous && bytes.Equal(bytes.TrimLeft(s.out[l.previous:l.item-1], " "), bytes.TrimLeft(s.out[l.item:], " ")) {
		s.out, l.item = s.out[:l.item-1], l.previous
	}
}

// write spaces tokens as a person would, since operators read shapes.
func (s *shaper) write(t token) {
	call := t.isAny("(", "[") && s.last.isName() && (s.last.kind == quoted || !reserved[s.last.name()])
	if !call && !t.isAny(",", ")", "]", ".") && !s.last.isAny("(", "[", ".") {
		s.out = append(s.out, ' ')
	}
	switch {
	case t.kind == unclosed:
		s.out = append(s.out, '?') // it may hold a literal
	case t.is("!="):
		s.out = append(s.out, "<>"...)
	case t.kind == quoted && !isBare(t.name()):
		s.out = append(s.out, `"`+strings.ReplaceAll(t.name(), `"`, `""`)+`"`...)
	default:
		s.out = append(s.out, t.name()...)
	}
}

// isBare reports whether the name means the same without quotes.
func isBare(name string) bool {
	return name != "" && isLetter(name[0]) && wordEnd(name, 0) == len(name) && !reserved[name]
}
