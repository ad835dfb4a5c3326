// Package hotset keeps a node's copy of the locations that are tagged for its cluster.
package hotset

import (
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
)

// set holds the hot columns of each location, or none for whole files. It is never changed once
// readers can see it.
type set map[lake.Location][]string

// covers reports whether a location is in the set, or lies under one that is.
func (s set) covers(location lake.Location) bool {
	_, covered := s.find(location)
	return covered
}

// find goes by the deepest of the set's locations at or over one.
func (s set) find(location lake.Location) (columns []string, covered bool) {
	for {
		if columns, ok := s[location]; ok {
			return columns, true
		}
		slash := strings.LastIndexByte(string(location), '/')
		if slash < 0 {
			return nil, false
		}
		location = location[:slash]
	}
}
