package operate

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/lineage"
)

// IngestRequest describes a file of events. Its Cluster is that of the events that name none.
type IngestRequest struct {
	Scope
	// Name is what messages call the file.
	Name string `json:"name,omitempty"`
	// Catalogs are the engines' catalogs that are on our metastore. Empty means every lake connector's.
	Catalogs []string `json:"lake_catalog,omitempty"`
}

// Rejection is a line that could not be counted.
type Rejection struct {
	Source string `json:"source"`
	Reason string `json:"reason"`
}

// Tally counts a file's events by what became of them.
type Tally struct {
	Counted   int `json:"counted"`
	Duplicate int `json:"duplicate"`
	Ignored   int `json:"ignored"`
	Rejected  int `json:"rejected"`
}

// Ingest implements Operator. It counts JSON Lines, plain or gzipped. The tally holds also with an error.
func (l *Local) Ingest(ctx context.Context, request IngestRequest, file io.Reader, reject func(Rejection)) (Tally, error) {
	db, err := l.open(request.Scope)
	if err != nil {
		return Tally{}, err
	}
	defer l.snapshots.outdate()
	counting := lineage.Config{
		Store: db, Cluster: cmp.Or(request.Cluster, lake.DefaultCluster), Catalogs: request.Catalogs,
		Now: func() time.Time { return l.now(request.Scope) },
	}
	tally, err := lineage.Ingest(ctx, counting, cmp.Or(request.Name, "an upload"), file, func(where string, why error) {
		reject(Rejection{Source: where, Reason: why.Error()})
	})
	return Tally(tally), err
}

// RejectedEvent is an event that could not be counted, without its text.
type RejectedEvent struct {
	ID    int64     `json:"id"`
	Time  time.Time `json:"time"`
	Bytes Bytes     `json:"bytes"`
	Rejection
}

// Rejected implements Operator. It lists those that are kept, oldest first.
func (l *Local) Rejected(ctx context.Context, paging Paging) (Page[RejectedEvent], error) {
	db, err := l.open(Scope{})
	if err != nil {
		return Page[RejectedEvent]{}, err
	}
	return serve(ctx, &l.snapshots, query[Page[RejectedEvent], RejectedEvent]{Paging: paging, make: func() (list Page[RejectedEvent], _ error) {
		events, err := db.RejectedEvents(ctx)
		for _, e := range events {
			list.Items = append(list.Items, RejectedEvent{ID: e.ID, Time: e.Time, Bytes: Bytes(e.Bytes), Rejection: Rejection{Source: e.Source, Reason: e.Reason}})
		}
		return list, err
	}})
}

// RejectedRequest names a rejected event.
type RejectedRequest struct {
	ID int64 `json:"id"`
}

// RejectedBody is what was kept of an event. It can hold the text of a query.
type RejectedBody struct {
	Body []byte `json:"body"`
	// Whole is false if the event was longer.
	Whole bool `json:"whole"`
}

// RejectedBody implements Operator.
func (l *Local) RejectedBody(ctx context.Context, request RejectedRequest) (RejectedBody, error) {
	db, err := l.open(Scope{})
	if err != nil {
		return RejectedBody{}, err
	}
	body, size, found, err := db.RejectedBody(ctx, request.ID)
	if err == nil && !found {
		err = Errorf(NotFound, `no rejected event has the id %d; "thermocline rejected" lists those that are kept`, request.ID)
	}
	return RejectedBody{Body: append([]byte{}, body...), Whole: size == int64(len(body))}, err
}
