package store

import (
	"context"
	"time"
)

const (
	// MaxRejectedBody is how much of one rejected event is kept.
	MaxRejectedBody = 1 << 20
	// The newest rejected events are kept, up to both of these.
	maxRejectedRows  = 1000
	maxRejectedBytes = 64 << 20
	maxRejectedNote  = 2048
)

// Rejected is an event that could not be counted.
type Rejected struct {
	// ID is set by the store.
	ID             int64
	Time           time.Time
	Source, Reason string
	// Bytes is the size of the whole event, or lake.UnknownBytes if it was not read to its end.
	Bytes int64
	Body  []byte
}

// KeepRejected adds events, and drops the oldest that no longer fit.
func (tx *Tx) KeepRejected(ctx context.Context, events []Rejected) error {
	if len(events) == 0 {
		return nil
	}
	// The counter's lock also keeps others from adding rows while these are weighed.
	last, err := tx.add(ctx, "rejected", int64(len(events)))
	if err != nil {
		return err
	}
	note := func(text string) string { return text[:min(len(text), maxRejectedNote)] }
	rows := make([][]any, len(events))
	for i, event := range events {
		body := string(event.Body[:min(len(event.Body), MaxRejectedBody)])
		rows[i] = []any{last - int64(len(events)-1-i), event.Time, note(event.Source), note(event.Reason), event.Bytes, len(body), body}
	}
	if err := tx.insert(ctx, `INSERT INTO rejected`, rows); err != nil {
		return err
	}
	var id, kept, total int64
	newestDropped := last - maxRejectedRows
	err = tx.each(ctx, `SELECT id, kept_bytes FROM rejected ORDER BY id DESC`, nil, []any{&id, &kept}, func() {
		if total += kept; total > maxRejectedBytes {
			newestDropped = max(newestDropped, id)
		}
	})
	if err == nil {
		_, err = tx.exec(ctx, `DELETE FROM rejected WHERE id <= ?`, newestDropped)
	}
	return err
}

// RejectedEvents lists the kept events, oldest first, without their bodies.
func (r Reader) RejectedEvents(ctx context.Context) (events []Rejected, err error) {
	var event Rejected
	err = r.each(ctx, `SELECT id, at_ms, source, reason, bytes FROM rejected ORDER BY id`, nil,
		[]any{&event.ID, timeColumn{&event.Time}, &event.Source, &event.Reason, &event.Bytes},
		func() { events = append(events, event) })
	return events, err
}

// RejectedBody returns what was kept of one event, and the size of the whole.
func (r Reader) RejectedBody(ctx context.Context, id int64) (body []byte, size int64, found bool, err error) {
	err = r.each(ctx, `SELECT body, bytes FROM rejected WHERE id = ?`, []any{id}, []any{&body, &size}, func() { found = true })
	return body, size, found, err
}
