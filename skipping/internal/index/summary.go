package index

import (
	"fmt"
	"strings"

	"github.com/thermocline/thermocline/skipping/internal/footer"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

// summary is what is remembered of a footer.
type summary struct {
	shape *shape
	// columns has an entry for each of the shape's.
	columns packed
}

// shape is a schema. The files that have it share one.
type shape struct {
	types []predicate.Type
	// places has each column's place in types, or ambiguous.
	places map[string]int
}

const absent, ambiguous = -1, -2

func (s *shape) place(column string) int {
	if at, found := s.places[column]; found {
		return at
	}
	return absent
}

func signature(columns []footer.Column) string {
	var text strings.Builder
	for _, column := range columns {
		fmt.Fprintf(&text, "%d:%s%c%c", len(column.Name), column.Name, column.Type.Kind, column.Type.Scale)
	}
	return text.String()
}

func newShape(columns []footer.Column) *shape {
	s := &shape{places: map[string]int{}}
	for at, column := range columns {
		if s.place(column.Name) != absent {
			at = ambiguous
		}
		s.types, s.places[strings.Clone(column.Name)] = append(s.types, column.Type), at
	}
	return s
}

// packed is a run of entries, each of a byte of flags, the lengths of two bounds, and those bounds.
type packed string

const (
	boundedFlag = 1 << iota
	noNullsFlag
	noValuesFlag
	noNaNFlag
	filterFlag
	// sameFlag means that the second bound is left out, being the first.
	sameFlag

	entryHead = 3
	// maxBound is the length to which a long bound is cut.
	maxBound = 64
)

func pack(to []byte, s predicate.Stats, hasFilter bool) []byte {
	low, high := s.Min, s.Max
	if len(low) > maxBound || len(high) > maxBound {
		low = low[:min(len(low), maxBound)]
		if s.Bounded = s.Bounded && s.Type.Kind == predicate.String; s.Bounded && len(high) > maxBound {
			high, s.Bounded = predicate.After(high[:maxBound])
		}
	}
	var flags byte
	for i, isSet := range [...]bool{s.Bounded, s.NoNulls, s.NoValues, s.NoNaN, hasFilter, low == high} {
		if isSet {
			flags |= 1 << i
		}
	}
	if !s.Bounded {
		low, high = "", ""
	} else if low == high {
		high = ""
	}
	return append(append(append(to, flags, byte(len(low)), byte(len(high))), low...), high...)
}

// skip leaves out the first entries.
func (p packed) skip(entries int) packed {
	at := 0
	for range entries {
		at += entryHead + int(p[at+1]) + int(p[at+2])
	}
	return p[at:]
}

func (p packed) hasFilter() bool { return p[0]&filterFlag != 0 }

// unpack reads the first entry.
func (p packed) unpack(of predicate.Type) predicate.Stats {
	flags, middle := p[0], entryHead+int(p[1])
	s := predicate.Stats{
		Type: of, Bounded: flags&boundedFlag != 0, NoNulls: flags&noNullsFlag != 0, NoValues: flags&noValuesFlag != 0, NoNaN: flags&noNaNFlag != 0,
		Min: predicate.Value(p[entryHead:middle]), Max: predicate.Value(p[middle : middle+int(p[2])]),
	}
	if flags&sameFlag != 0 {
		s.Max = s.Min
	}
	return s
}
