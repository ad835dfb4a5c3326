// Package predicate reads a SQL condition, and tells from a file's statistics whether a row of it may match.
// It answers for DuckDB, Spark and Trino at once: it says no only where none of them would find a row.
package predicate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	// MaxBytes bounds an expression.
	MaxBytes   = 256 << 10
	maxDepth   = 100
	maxColumns = 1000
)

// Predicate is a parsed condition. It is safe for concurrent use.
type Predicate struct {
	root    node
	zone    *time.Location
	columns []string
	tests   []*test
	unread  []string
}

// Parse reads what follows WHERE. The empty text matches every row. The zone is that of the engine's
// session; with nil, it may be any.
func Parse(text string, zone *time.Location) (*Predicate, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the expression is longer than %d KiB", MaxBytes>>10)
	}
	if !utf8.ValidString(text) {
		return nil, errors.New("the expression is not UTF-8")
	}
	p := parser{lexer{source: text}, &Predicate{root: constant(true), zone: zone}}
	tokens, err := p.group(token{}, 0)
	if err != nil {
		return nil, err
	}
	if at := hasWord(tokens, clauses...); at >= 0 {
		return nil, p.errorAt(tokens[at].start, "%s has no place here: give only the condition that follows WHERE", tokens[at].text)
	}
	if len(tokens) == 0 {
		return p.Predicate, nil
	}
	if p.root, err = p.condition(tokens, len(text), false); err != nil {
		return nil, err
	}
	if len(p.columns) > maxColumns {
		return nil, fmt.Errorf("the expression names more than %d columns", maxColumns)
	}
	excludeNaN(p.root, nil)
	return p.Predicate, nil
}

// Fold spells a column's name as Columns does. Engines ignore its letter case.
func Fold(name string) string { return strings.ToLower(name) }

// Columns returns the columns that the understood parts test. A struct's field is "struct.field".
func (p *Predicate) Columns() []string { return p.columns }

// Unread returns the parts that are not understood, each of which is taken to match any row.
func (p *Predicate) Unread() []string { return p.unread }

// MayMatch takes a file's statistics in the order of Columns.
func (p *Predicate) MayMatch(columns []Stats) bool { return p.root.mayBeTrue(columns) }

// Equates reports whether a column is tested with = or IN, where a bloom filter can help.
func (p *Predicate) Equates(column int) bool {
	return slices.ContainsFunc(p.tests, func(t *test) bool { return t.column == column && t.op == in && !t.negated })
}

// Pinned returns values of which a column has one in every matching row, if the condition lists such values.
func (p *Predicate) Pinned(column int, of Type) (_ []Value, found bool) {
	return pinned(p.root, column, of)
}

func pinned(n node, column int, of Type) (values []Value, found bool) {
	switch n := n.(type) {
	case *test:
		if n.column != column || n.op != in || n.negated {
			return nil, false
		}
		bound := n.bind(of)
		for _, s := range bound.passing {
			if s.equals == nil {
				return nil, false
			}
			values = append(values, s.equals...)
		}
		return values, bound.fits
	case *junction:
		for _, part := range n.parts {
			more, found := pinned(part, column, of)
			if found == n.isAnd {
				return more, found
			}
			values = append(values, more...)
		}
		return values, !n.isAnd
	}
	return nil, false
}

// Doubts says, in sentences, what makes the tests on a column of some type rule out less than one might expect.
func (p *Predicate) Doubts(column int, of Type) (doubts []string) {
	for _, t := range p.tests {
		switch {
		case t.column != column, t.op == isNull, t.op == isNaN:
		case of.Kind == Opaque:
			doubts = append(doubts, fmt.Sprintf("The values of %s have no order that is known here, so only its nulls count.", p.columns[column]))
		case !t.bind(of).fits, t.mayCompareAsText(of):
			doubts = append(doubts, fmt.Sprintf("%.200s is taken to match any value, since the column's type is %s.", t.spelling, of.Kind))
		case p.zone == nil && of.Kind >= Date && slices.ContainsFunc(t.literals, func(l literal) bool {
			m, _ := parseMoment(l.text)
			return m.dependsOnZone(l.form, of.Kind)
		}):
			doubts = append(doubts, fmt.Sprintf("%.200s depends on the engine's time zone. None was given, so it allows for all.", t.spelling))
		}
	}
	return slices.Compact(doubts)
}
