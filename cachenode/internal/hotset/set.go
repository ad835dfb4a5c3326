// Package hotset keeps a node's copy of the locations that are tagged for its cluster.
package hotset

import (
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
)

// set is never changed once readers can see it.
type set map[lake.Location]struct{}

// covers reports whether a location is in the set, or lies under one that is.
func (s set) covers(location lake.Location) bool {
	for {
		if _, ok := s[location]; ok {
			return true
		}
		slash := strings.LastIndexByte(string(location), '/')
		if slash < 0 {
			return false
		}
		location = location[:slash]
	}
}
