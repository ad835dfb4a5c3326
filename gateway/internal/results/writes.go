package results

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/gateway/internal/results/backend"
	"github.com/thermocline/thermocline/gateway/internal/sqltext"
	"github.com/thermocline/thermocline/internal/lake"
)

const (
	// writesNote holds the writes of any statement that is no query.
	writesNote = "writes"
	// The end of a longer transaction drops every result.
	transactionLife = time.Hour
)

// writes is what a statement may change.
type writes struct {
	Slots []backend.Slot `json:"slots,omitempty"`
	// Transaction is the digest of its id. Ends is set for COMMIT and ROLLBACK.
	Transaction string `json:"transaction,omitempty"`
	Ends        bool   `json:"ends,omitempty"`
}

func noteWrites(query *hooks.Query, parsed sqltext.Statement) {
	var (
		s = query.Statement
		w writes
	)
	if parsed.TargetsUnknown {
		w.Slots = append(w.Slots, backend.Everything)
	}
	for _, target := range parsed.Targets {
		target = target.In(s.Catalog(), s.Schema())
		w.Slots = append(w.Slots, slotOf(lake.NewTable(target.Schema, target.Table)))
	}
	if id := s.Transaction(); id != "" {
		// An EXECUTE that we could not read may be a COMMIT, and marks everything as it is.
		w.Transaction, w.Ends = digest([]byte(id)), parsed.Kind == sqltext.Transaction
	}
	text, _ := json.Marshal(w) // plain values
	query.Notes[writesNote] = string(text)
}

// markWrites is called for every page, since a client need not fetch the last one, and for a write
// that failed, which may have done a part. The poll is nil for a query that ended without one.
func (c *Cache) markWrites(ctx context.Context, query *hooks.Query, poll *hooks.Poll) {
	ctx = context.WithoutCancel(ctx)
	var w writes
	if json.Unmarshal([]byte(query.Notes[writesNote]), &w) != nil {
		if poll != nil && poll.Page.UpdateType != "" { // its notes were lost
			c.ledger.mark(ctx, backend.Everything)
			c.ledger.doubt() // it may be missing from a transaction's record
		}
		return
	}
	if poll != nil {
		if slices.Contains(w.Slots, backend.Everything) && hasNotRun(poll.Page) {
			return // or any user's slip of the keyboard would drop every result
		}
		for _, dialect := range []protocol.Dialect{protocol.Trino, protocol.Presto} {
			if id := poll.Reply.Get(dialect.Header("Started-Transaction-Id")); id != "" {
				c.recordTransaction(ctx, digest([]byte(id)), []backend.Slot{})
			}
		}
	}
	switch {
	case w.Ends:
		w.Slots = c.writtenIn(ctx, w.Transaction)
	case w.Transaction != "" && len(w.Slots) > 0:
		c.recordTransaction(ctx, w.Transaction, append(c.writtenIn(ctx, w.Transaction), w.Slots...))
	}
	c.ledger.mark(ctx, w.Slots...)
}

// hasNotRun holds for a page from before the statement's start. If it starts after all, a later page says so.
func hasNotRun(page *protocol.Page) bool {
	if page.Error != nil {
		return page.Error.Name == "SYNTAX_ERROR"
	}
	return page.Stats.State == "QUEUED"
}

// transaction is what has been written in one. Its statements come one after the other.
type transaction struct {
	// Epoch shows whether a write may be missing, since a failure to record one ends it.
	Epoch string         `json:"epoch"`
	Slots []backend.Slot `json:"slots"`
}

func transactionKey(id string) string { return "transaction:" + formatVersion + ":" + id }

func (c *Cache) recordTransaction(ctx context.Context, id string, slots []backend.Slot) {
	slices.Sort(slots)
	state, err := c.ledger.read(ctx, nil)
	if err == nil {
		text, _ := json.Marshal(transaction{state.Epoch, slices.Compact(slots)}) // plain values
		err = c.Backend.Put(ctx, transactionKey(id), text, transactionLife)
	}
	if err != nil {
		c.ledger.doubt()
	}
}

// writtenIn is everything for a transaction that was not followed from its start.
func (c *Cache) writtenIn(ctx context.Context, id string) []backend.Slot {
	var t transaction
	text, _ := c.Backend.Get(ctx, transactionKey(id))
	if state, err := c.ledger.read(ctx, nil); err != nil || json.Unmarshal(text, &t) != nil || t.Epoch != state.Epoch {
		return []backend.Slot{backend.Everything}
	}
	return t.Slots
}
