// Package event reads query events. It tells the formats apart by their fields.
package event

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/thermocline/thermocline/internal/lake"
)

// MaxSize is the largest event that is read, in bytes.
const MaxSize = 64 << 20

// ErrTooLarge is the refusal of an event past MaxSize.
var ErrTooLarge = errors.New("the event is larger than 64 MiB")

// Stage says how much of a query an event tells.
type Stage int

const (
	// Whole is the only event of its query.
	Whole Stage = iota
	// Running is one of a run's events, each of which may add reads and writes.
	Running
	// Ended is the event of a run after which its writes have happened.
	Ended
)

// Event is what one event says of a query. With no scans and no writes it does not touch the lake.
type Event struct {
	lake.Query
	Stage Stage
}

// Catalogs lists the engines' catalogs that are on our metastore. Empty means every lake connector's.
type Catalogs []string

func (c Catalogs) has(name string) bool {
	return slices.ContainsFunc(c, func(listed string) bool { return strings.EqualFold(listed, name) })
}

// marks are the top-level fields by which the formats other than Trino's are known.
type marks struct {
	ID        present `json:"id"`
	Reads     present `json:"reads"`
	Writes    present `json:"writes"`
	EventTime present `json:"eventTime"`
}

// document is read first. Trino's events are the large ones, so they take a single pass.
type document struct {
	marks
	trinoEvent
	// The wrapper of Trino's Kafka listener.
	Payload     *trinoEvent       `json:"eventPayload"`
	Environment map[string]string `json:"eventMetadata"`
}

// Parse reads one event. The cluster is for an event that names none. Errors never quote the
// query's text, and the result shares no memory with data.
func Parse(data []byte, cluster string, catalogs Catalogs) (Event, error) {
	if len(data) > MaxSize {
		return Event{}, ErrTooLarge
	}
	event, err := parseAnyFormat(data, catalogs)
	if err != nil {
		return Event{}, err
	}
	event.Cluster, event.Scans = cmp.Or(event.Cluster, cluster), mergeScans(event.Scans)
	return event, lake.CheckCluster(event.Cluster)
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

func decodeDocument(data []byte) (doc document, err error) {
	if len(data) >= abridgeFrom {
		short := scratch.Get().(*[]byte)
		defer scratch.Put(short)
		if *short = abridge((*short)[:0], data); decode(*short, &doc) == nil {
			return doc, nil
		}
		doc = document{} // an error's position must be one in the whole event
	}
	err = decode(data, &doc)
	return doc, err
}

func parseAnyFormat(data []byte, catalogs Catalogs) (event Event, err error) {
	doc, notTrino := decodeDocument(data)
	if notTrino != nil {
		// Another format may use one of Trino's field names for something else.
		if err := decode(data, &doc.marks); err != nil {
			return event, err
		}
	}
	switch {
	case bool(doc.Reads || doc.Writes):
		event.Query, err = parseOwn(data)
	case bool(doc.EventTime) && doc.Payload == nil && doc.IO == nil:
		event, err = parseOpenLineage(data, catalogs)
	case notTrino != nil:
		err = notTrino
	case doc.Payload != nil:
		event.Query, err = doc.Payload.query(catalogs)
		for key, value := range doc.Environment {
			if strings.EqualFold(key, "cluster") {
				event.Cluster = max(event.Cluster, value)
			}
		}
	case doc.Metadata != nil:
		event.Query, err = doc.query(catalogs)
	case bool(doc.ID):
		event.Query, err = parseOwn(data)
	default:
		err = errors.New(`not a query event: it lacks Trino's and Presto's "metadata", OpenLineage's "eventTime" and our own "reads"`)
	}
	return event, err
}
