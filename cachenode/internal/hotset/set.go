// Package hotset keeps a node's copy of the locations that are tagged for its cluster.
package hotset

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

// set is never changed once readers can see it.
type set map[lake.Location]terms

// terms say how a location is cached.
type terms struct {
	// columns are none for whole files.
	columns []string
	hudi    lake.Location
	asRead  bool
	// quota is the same pointer for the locations that share it, and nil for the common one.
	quota *nodeapi.Quota
}

// Limit is a quota with the tables that share it.
type Limit struct {
	Folders []string
	// Quota is nil for the tables that were given none.
	Quota *nodeapi.Quota
}

// decode skips the locations that it returns an error for.
func decode(hotSet nodeapi.HotSet) (_ set, skipped error) {
	s := make(set, len(hotSet.Locations))
	for _, hot := range hotSet.Locations {
		location, err := lake.ParseLocation(string(hot.Location))
		if err != nil {
			skipped = errors.Join(skipped, err)
			continue
		}
		t := terms{hudi: hot.Hudi, asRead: hot.AsRead}
		if 0 < hot.ColumnSet && hot.ColumnSet <= len(hotSet.ColumnSets) {
			t.columns = hotSet.ColumnSets[hot.ColumnSet-1]
		}
		if 0 < hot.Quota && hot.Quota <= len(hotSet.Quotas) {
			t.quota = &hotSet.Quotas[hot.Quota-1]
		}
		s[location] = t
	}
	return s, skipped
}

// with returns a copy that has taken in a difference.
func (s set) with(changed set, removed []lake.Location) set {
	next := maps.Clone(s)
	for _, text := range removed {
		location, _ := lake.ParseLocation(string(text)) // one that decode skipped is not in the set
		delete(next, location)
	}
	maps.Copy(next, changed)
	return next
}

// covers reports whether a location is in the set, or lies under one that is.
func (s set) covers(location lake.Location) bool {
	_, _, covered := s.find(location)
	return covered
}

// find goes by the deepest of the set's locations at or over one.
func (s set) find(location lake.Location) (_ lake.Location, _ terms, covered bool) {
	for {
		if t, ok := s[location]; ok {
			return location, t, true
		}
		slash := strings.LastIndexByte(string(location), '/')
		if slash < 0 {
			return "", terms{}, false
		}
		location = location[:slash]
	}
}

// limits come in the order of their first folders.
func (s set) limits() (limits []Limit) {
	asRead := set{}
	for location, t := range s {
		if t.asRead {
			asRead[location] = t
		}
	}
	places := map[*nodeapi.Quota]int{}
	for _, location := range slices.Sorted(maps.Keys(asRead)) {
		quota := s[location].quota
		if _, placed := places[quota]; !placed {
			places[quota], limits = len(limits), append(limits, Limit{Quota: quota})
		}
		limit := &limits[places[quota]]
		limit.Folders = append(limit.Folders, string(location))
	}
	return limits
}
