package predicate

import (
	"slices"
	"sync/atomic"
	"time"
)

type node interface {
	mayBeTrue(columns []Stats) bool
}

type constant bool

func (c constant) mayBeTrue([]Stats) bool { return bool(c) }

type junction struct {
	isAnd bool
	parts []node
}

func join(parts []node, isAnd bool) node {
	if len(parts) == 1 {
		return parts[0]
	}
	j := &junction{isAnd: isAnd}
	for _, part := range parts {
		if inner, ok := part.(*junction); ok && inner.isAnd == isAnd {
			j.parts = append(j.parts, inner.parts...)
		} else {
			j.parts = append(j.parts, part)
		}
	}
	return j
}

func (j *junction) mayBeTrue(columns []Stats) bool {
	for _, part := range j.parts {
		if part.mayBeTrue(columns) != j.isAnd {
			return !j.isAnd
		}
	}
	return j.isAnd
}

// excludeNaN tells each test when another one beside it already turns NaN away, as in "x > 1 AND x < 2".
func excludeNaN(n node, excluded []int) {
	switch n := n.(type) {
	case *test:
		n.passesNaN = n.passesNaN && !slices.Contains(excluded, n.column)
	case *junction:
		for _, part := range n.parts {
			if t, ok := part.(*test); ok && n.isAnd && !t.passesNaN && t.isAboutNumbers() && !slices.Contains(excluded, t.column) {
				excluded = append(slices.Clip(excluded), t.column)
			}
		}
		for _, part := range n.parts {
			excludeNaN(part, excluded)
		}
	}
}

type operator uint8

const (
	in operator = iota
	less
	atMost
	between
	hasPrefix
	isNull
	isNaN
)

// test is a condition on one column.
type test struct {
	column   int
	op       operator
	literals []literal
	negated  bool
	// hasString means that one of the literals is.
	hasString bool
	// passesNaN means that it is true of NaN in some engine.
	passesNaN bool
	zone      *time.Location
	spelling  string

	// bindings only saves work, so an update that is lost in a race does no harm.
	bindings atomic.Pointer[[]*binding]
}

// binding is a test for columns of one type.
type binding struct {
	to Type
	// passing has the values for which it may be true. It means nothing unless the literals fit the type.
	passing spans
	fits    bool
}

func (t *test) isAboutNumbers() bool { return t.op == isNaN || t.bind(Type{Kind: Float64}).fits }

func (t *test) mayBeTrue(columns []Stats) bool {
	if folder := columns[t.column].Folder; folder != nil {
		return folder.mayPass(t)
	}
	column := &columns[t.column]
	return t.mayCompareAsText(column.Type) && !column.NoValues || t.mayPass(column)
}

// mayCompareAsText allows for a table whose column has become a string since the file was written with numbers,
// and for Spark's NOT IN, which spells a time in its own way beside a string.
func (t *test) mayCompareAsText(stored Type) bool {
	if stored.Kind == Date || stored.Kind == Timestamp || stored.Kind == Instant {
		return t.hasString && t.op == in && t.negated
	}
	return t.hasString && (t.op != in || t.negated) && stored.Kind >= Integer && stored.Kind <= Float64
}

func (t *test) mayPass(column *Stats) bool {
	switch {
	case t.op == isNull && !t.negated:
		return !column.NoNulls
	case t.op == isNaN && column.NoValues:
		return t.negated // Spark's isnan is false for null
	case column.NoValues:
		return false
	case t.op == isNull:
		return true
	case t.op == isNaN:
		return t.negated || !column.Type.Kind.isFloat() || !column.NoNaN
	case t.passesNaN && column.MayHideNaN():
		return true
	}
	bound := t.bind(column.Type)
	return !bound.fits || bound.passing.meet(column)
}

func (t *test) bind(to Type) *binding {
	var known []*binding
	if held := t.bindings.Load(); held != nil {
		known = *held
	}
	for _, b := range known {
		if b.to == to {
			return b
		}
	}
	b := &binding{to: to}
	b.passing, b.fits = t.passing(to)
	known = append(slices.Clip(known), b)
	t.bindings.Store(&known)
	return b
}

// passing works out where the test is true to some engine, and where to all. Its opposite may be true outside the latter.
func (t *test) passing(to Type) (_ spans, fits bool) {
	places := make([]place, len(t.literals))
	for i, l := range t.literals {
		if places[i], fits = l.place(to, t.zone); !fits {
			return nil, false
		}
	}
	var some, all []span
	switch t.op {
	case in:
		for _, p := range places {
			some, all = append(some, span{first: p.first, end: p.end, equals: p.equals}), append(all, span{first: p.notLess, end: p.greater})
		}
	case less:
		some, all = []span{{end: places[0].notLess}}, []span{{end: places[0].first}}
	case atMost:
		some, all = []span{{end: places[0].end}}, []span{{end: places[0].greater}}
	case between:
		some, all = []span{{first: places[0].first, end: places[1].end}}, []span{{first: places[0].notLess, end: places[1].greater}}
	case hasPrefix:
		if to.Kind != String {
			return nil, false
		}
		prefix := Value(t.literals[0].text)
		end, found := After(prefix)
		some, all = []span{{first: places[0].first, end: end, endless: !found}}, []span{{first: prefix, end: end, endless: !found}}
	default:
		return nil, false
	}
	if t.negated {
		return merged(all).complement(), true
	}
	return merged(some), true
}

// After returns the least String that is above all those with a prefix, if there is one.
func After(prefix Value) (_ Value, found bool) {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return prefix[:i] + Value([]byte{prefix[i] + 1}), true
		}
	}
	return "", false
}
