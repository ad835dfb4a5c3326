package predicate

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"
)

// span is the values from first on, and before end unless it is endless.
type span struct {
	first, end Value
	endless    bool
	// equals is nil, or lists all of them that matter.
	equals []Value
}

// spans are sorted, apart and not empty.
type spans []span

func merged(all []span) (s spans) {
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	for _, next := range all {
		if !next.endless && next.end <= next.first {
			continue
		}
		if len(s) == 0 || !s[len(s)-1].endless && s[len(s)-1].end <= next.first {
			s = append(s, next)
			continue
		}
		last := &s[len(s)-1]
		last.end, last.endless = max(last.end, next.end), last.endless || next.endless
		if last.equals == nil || next.equals == nil {
			last.equals = nil
		} else {
			last.equals = append(last.equals, next.equals...)
		}
	}
	return s
}

func (s spans) complement() spans {
	gaps := []span{{endless: true}}
	for _, next := range s {
		last := &gaps[len(gaps)-1]
		if last.end, last.endless = next.first, false; !next.endless {
			gaps = append(gaps, span{first: next.end, endless: true})
		}
	}
	return merged(gaps)
}

// meet reports whether the column may have a value in one of them.
func (s spans) meet(column *Stats) bool {
	if column.Bounded {
		s = s[sort.Search(len(s), func(i int) bool { return s[i].endless || s[i].end > column.Min }):]
	}
	for i := range s {
		if column.Bounded && s[i].first > column.Max {
			break
		}
		if column.Holds == nil || s[i].equals == nil || slices.ContainsFunc(s[i].equals, column.holdsPadded) {
			return true
		}
	}
	return false
}

// holdsPadded allows for a CHAR(n) that Spark has padded, all of whose values are of one length.
func (s *Stats) holdsPadded(v Value) bool {
	if s.Type.Kind != String || !s.Bounded {
		return s.Holds(v)
	}
	width := utf8.RuneCountInString(string(s.Min))
	spaces := width - utf8.RuneCountInString(string(v))
	return s.Holds(v) || spaces > 0 && width == utf8.RuneCountInString(string(s.Max)) && s.Holds(v+Value(strings.Repeat(" ", spaces)))
}
