package metastore

import (
	"cmp"
	"context"
	"fmt"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/transport"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

const (
	// A fetch is sized to cost pagedFetch where the server must find memory for it, and else wholeFetch.
	pagedFetch, wholeFetch = 48 << 20, 1 << 30
	// A byte that is kept costs keptWeight, so no reply takes more than maxFetch/keptWeight of our memory.
	maxFetch, keptWeight = 2 * wholeFetch, 8
	// assumedCost stands until a reply of costSample events has come.
	assumedCost, costSample = 8 << 10, 100
)

func (h hive) LastEventID(ctx context.Context) (int64, error) {
	result, err := h.call(ctx, getCurrentEventID)
	return wire.Get[int64](wire.Get[wire.Struct](result, resultValue), currentEventID), err
}

// Events reads each message as it arrives, and keeps only what it means.
func (h hive) Events(ctx context.Context, after int64, limit int) (events []lake.Event, err error) {
	var cost int
	_, err = h.callBy(ctx, func(conn *transport.Conn, request wire.Struct) (wire.Struct, error) {
		events, cost = nil, 0
		return conn.CallEach(ctx, getNextEvents.name, request, func(notification wire.Struct) error {
			event := readNotification(notification)
			if events, cost = append(events, event), cost+costOf(event, notification); cost > maxFetch {
				return fmt.Errorf("%d events take more than %d MiB", len(events), maxFetch/keptWeight>>20)
			}
			return nil
		})
	}, getNextEvents, wire.Struct{{ID: eventRequestLast, Value: after}, {ID: eventRequestMax, Value: int32(limit)}})
	if len(events) >= costSample {
		h.eventCost.Store(int64(cost / len(events)))
	}
	if err != nil {
		return nil, err
	}
	return events, nil
}

// costOf is the larger of an event's bytes on the wire and its weighted bytes in memory.
func costOf(event lake.Event, notification wire.Struct) int {
	const perStruct = 200
	kept := perStruct
	for _, change := range event.Changes {
		if kept += perStruct + len(change.Partition.Name) + len(change.Location); change.Alteration != nil {
			for _, d := range change.Alteration.Differences {
				kept += perStruct/2 + len(d.Before) + len(d.After) + len(d.Value)
			}
		}
	}
	return max(len(wire.Get[string](notification, eventMessage)), keptWeight*kept)
}

// FetchSize is large for Hive 2, which loads the whole rest of its log whatever it is asked for. That
// version is known by having no catalogs.
func (h hive) FetchSize(ctx context.Context) (int, error) {
	database, err := h.defaultDatabase(ctx)
	budget := int64(pagedFetch)
	if database != nil && wire.Get[string](database, databaseCatalog) == "" && h.dialer.Streams() {
		budget = wholeFetch
	}
	return int(max(budget/cmp.Or(h.eventCost.Load(), assumedCost), 1)), err
}
