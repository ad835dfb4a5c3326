package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

const cluster = "bi"

type event struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Cluster string    `json:"cluster,omitempty"`
	Reads   []read    `json:"reads"`
}

type read struct {
	Database   string   `json:"database"`
	Table      string   `json:"table"`
	Partitions []string `json:"partitions,omitempty"`
}

func readOf(table lake.Table, partitions ...string) read {
	return read{Database: table.Database, Table: table.Name, Partitions: partitions}
}

// week returns synthetic queries. Dashboards read yesterday's orders, half of them with the customers,
// and ever more often as a sale nears. Analysts read any day now and then.
func (w warehouse) week() (events []event) {
	for daysAgo, dashboards := range []int{150, 90, 40, 30, 30, 30, 30} {
		add := func(reads ...read) {
			at := w.now.Add(-time.Duration(daysAgo)*day - time.Second - time.Duration(w.random.Int64N(int64(day/2))))
			events = append(events, event{ID: fmt.Sprint("q", len(events)), Time: at, Reads: reads})
		}
		for i := range dashboards {
			add([]read{readOf(orders, w.ordersOf(daysAgo+1).Name), readOf(customers)}[:1+i%2]...)
		}
		for range 10 {
			add(readOf(orders, w.ordersOf(daysAgo+1+w.random.IntN(days-daysAgo)).Name))
		}
	}
	return events
}

// report sends each event as an engine's listener would.
func report(ctx context.Context, adminURL string, events []event) error {
	for _, event := range events {
		body, err := json.Marshal(event)
		if err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, adminURL+"/v1/events", bytes.NewReader(body))
		if err != nil {
			return err
		}
		if _, _, err := do(request); err != nil {
			return err
		}
	}
	return nil
}
