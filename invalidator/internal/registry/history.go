package registry

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
)

// keptSteps is how many versions a node may be behind, and still be sent only the difference.
const keptSteps = 64

// history is a cluster's hot set, with all that was committed before checked, and its last changes.
type history struct {
	store   store.Reader
	cluster string

	// turn guards the rest.
	turn     chan struct{}
	hotSet   nodeapi.HotSet
	places   map[lake.Location]nodeapi.HotLocation
	steps    []step
	revision int64
	checked  time.Time
}

// step has the locations that came, went or changed after a version.
type step struct {
	from      string
	locations []lake.Location
}

// since returns what a node lacks that holds a version. The reports that wait together share one read.
func (h *history) since(ctx context.Context, version string) (nodeapi.HotSet, error) {
	asked := time.Now()
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-ctx.Done():
		return nodeapi.HotSet{}, ctx.Err()
	}
	if !h.checked.After(asked) {
		if err := h.check(context.WithoutCancel(ctx)); err != nil {
			return nodeapi.HotSet{}, err
		}
	}
	if version == h.hotSet.Version {
		return nodeapi.HotSet{Version: version}, nil
	}
	for i, s := range slices.Backward(h.steps) {
		if s.from == version {
			return h.difference(h.steps[i:]), nil
		}
	}
	return h.hotSet, nil
}

func (h *history) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sharedTimeout)
	defer cancel()
	checked := time.Now()
	revision, err := h.store.HotSetRevision(ctx, h.cluster)
	if err != nil {
		return err
	}
	if h.checked.IsZero() || revision != h.revision {
		next, err := readHotSet(ctx, h.store, h.cluster)
		if err != nil {
			return err
		}
		if next.Version != h.hotSet.Version {
			h.advance(next)
		}
	}
	h.revision, h.checked = revision, checked
	return nil
}

func (h *history) advance(next nodeapi.HotSet) {
	taken, places := step{from: h.hotSet.Version}, make(map[lake.Location]nodeapi.HotLocation, len(next.Locations))
	// Tables share a quota by its number, which means nothing outside a whole set.
	movesQuota := !slices.Equal(h.hotSet.Quotas, next.Quotas)
	for _, hot := range next.Locations {
		places[hot.Location] = hot
		old, was := h.places[hot.Location]
		if !was || old.AsRead != hot.AsRead || old.Hudi != hot.Hudi || old.Quota != hot.Quota || !slices.Equal(columnsOf(h.hotSet, old), columnsOf(next, hot)) {
			taken.locations, movesQuota = append(taken.locations, hot.Location), movesQuota || hot.Quota != 0
		}
	}
	for location := range h.places {
		if _, stays := places[location]; !stays {
			taken.locations = append(taken.locations, location)
		}
	}
	h.hotSet, h.places = next, places
	if movesQuota || 2*len(taken.locations) > len(places) {
		h.steps = nil
	} else {
		h.steps = append(h.steps[max(0, len(h.steps)+1-keptSteps):], taken)
	}
}

func columnsOf(hotSet nodeapi.HotSet, hot nodeapi.HotLocation) []string {
	if hot.ColumnSet == 0 {
		return nil
	}
	return hotSet.ColumnSets[hot.ColumnSet-1]
}

func (h *history) difference(steps []step) nodeapi.HotSet {
	touched := map[lake.Location]bool{}
	for _, s := range steps {
		for _, location := range s.locations {
			touched[location] = true
		}
	}
	reply, numbers := nodeapi.HotSet{Version: h.hotSet.Version, Since: steps[0].from}, map[int]int{0: 0}
	for _, location := range slices.Sorted(maps.Keys(touched)) {
		hot, isHot := h.places[location]
		if !isHot {
			reply.Removed = append(reply.Removed, location)
			continue
		}
		if _, numbered := numbers[hot.ColumnSet]; !numbered {
			reply.ColumnSets = append(reply.ColumnSets, columnsOf(h.hotSet, hot))
			numbers[hot.ColumnSet] = len(reply.ColumnSets)
		}
		hot.ColumnSet = numbers[hot.ColumnSet]
		reply.Locations = append(reply.Locations, hot)
	}
	return reply
}
