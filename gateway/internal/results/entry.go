package results

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/results/backend"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

// entry says what a result rests on. Its first four fields are noted before the query is sent.
type entry struct {
	Key   string          `json:"key"`
	Epoch string          `json:"epoch"`
	Began backend.Instant `json:"began"`
	// Switches is the highest revision among the switches.
	Switches int64 `json:"switches"`

	// Caller is the digest of who the cluster took the caller for.
	Caller string       `json:"caller,omitempty"`
	Tables []lake.Table `json:"tables,omitempty"`
	// Hudi are those of the tables whose commits are reported only while the invalidator follows them.
	Hudi []lake.Table `json:"hudi,omitempty"`
	// Result is random, and whoever knows it may fetch the pages.
	Result string `json:"result,omitempty"`
}

func entryKey(key string) string { return "entry:" + formatVersion + ":" + key }
func resultKey(id string) string { return "rows:" + id }
func draftKey(id string) string  { return "draft:" + id }

func (e entry) encode() []byte {
	text, _ := json.Marshal(e) // plain values
	return text
}

func decodeEntry(text []byte) (e entry, ok bool) {
	err := json.Unmarshal(text, &e)
	return e, err == nil
}

// judge gives hit for an entry that may be served now.
func (c *Cache) judge(ctx context.Context, cluster string, e entry) verdict {
	if !c.followsTimelines(ctx, e.Hudi) {
		return lagging
	}
	// In this order, all that was heard is among the marks that are read.
	heard := c.heardUpTo()
	state, err := c.ledger.read(ctx, e.Tables)
	switch {
	case err != nil:
		return unavailable
	case time.Since(heard) >= c.maxLag:
		return lagging
	case c.switchedOff(cluster, e):
		return bypassed
	case state.Epoch != e.Epoch || e.Began.Sub(state.Changed) <= c.Settle || state.Now.Sub(e.Began) >= c.MaxAge:
		return outdated
	default:
		return hit
	}
}

// switchedOff also holds for a switch that has been on since the query began: whatever made an operator
// distrust a result should not return with it.
func (c *Cache) switchedOff(cluster string, e entry) bool {
	return c.switches.Bypasses(cluster, lake.Table{}) || slices.ContainsFunc(c.switches.Current(), func(s store.Switch) bool {
		return s.Kind != store.Pause && s.Reaches(cluster) && (s.On || s.Revision > e.Switches) &&
			(s.Table == lake.Table{} || slices.Contains(e.Tables, s.Table))
	})
}

func (c *Cache) switchRevision() (revision int64) {
	for _, s := range c.switches.Current() {
		revision = max(revision, s.Revision)
	}
	return revision
}
