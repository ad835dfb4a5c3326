package switches

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
)

// Herald is the nodeapi.Switcher. While no switch is turned it reads four rows a second, however many
// nodes ask.
type Herald struct {
	Store *store.Store

	mu   sync.Mutex
	last *snapshot
	// checked is when the read began that last confirmed it.
	checked time.Time
	// receipts has the revision that was last stored for each node.
	receipts sync.Map
}

// snapshot is never changed.
type snapshot struct {
	revision  int64
	all       store.Switches
	locations map[store.Switch][]lake.Location
}

// Switches implements nodeapi.Switcher.
func (h *Herald) Switches(ctx context.Context, receipt nodeapi.Receipt) (nodeapi.Switches, error) {
	if receipt.Node == "" || len(receipt.Node) > store.MaxCacheNameLen {
		return nodeapi.Switches{}, nodeapi.Invalid(fmt.Errorf("node must have 1 to %d bytes", store.MaxCacheNameLen))
	}
	now, err := h.current(ctx, receipt.Revision)
	if err != nil {
		return nodeapi.Switches{}, err
	}
	switches := nodeapi.Switches{Revision: now.revision}
	if receipt.Revision == now.revision {
		return switches, h.record(ctx, receipt)
	}
	switches.BypassAll, switches.Left = now.all.Bypasses(receipt.Cluster, lake.Table{}), now.all.Has(store.Leave, receipt.Cluster)
	for _, s := range now.all {
		if !switches.BypassAll && s.Reaches(receipt.Cluster) {
			switches.Bypassed = append(switches.Bypassed, now.locations[s]...)
		}
	}
	return switches, nil
}

// current reads afresh for a node that knows another revision, which may be a newer one from another
// invalidator. The nodes that wait share a read.
func (h *Herald) current(ctx context.Context, known int64) (*snapshot, error) {
	asked := time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.checked.After(asked) || h.last != nil && h.last.revision == known && time.Since(h.checked) < watchInterval {
		return h.last, nil
	}
	checked := time.Now()
	revision, err := h.Store.SwitchRevision(ctx)
	if err != nil {
		return nil, err
	}
	if h.last == nil || h.last.revision != revision {
		next := &snapshot{revision: revision, locations: map[store.Switch][]lake.Location{}}
		next.all, err = h.Store.Switches(ctx)
		for _, s := range next.all {
			if err == nil && isTableBypass(s) {
				next.locations[s], err = h.Store.BypassedLocations(ctx, s)
			}
		}
		if err != nil {
			return nil, err
		}
		h.last = next
		h.receipts.Clear()
	}
	h.checked = checked
	return h.last, nil
}

func (h *Herald) record(ctx context.Context, receipt nodeapi.Receipt) error {
	if stored, _ := h.receipts.Load(receipt.Node); receipt.Revision == 0 || stored == receipt.Revision {
		return nil
	}
	err := h.Store.Update(ctx, func(tx *store.Tx) error { return tx.PutSwitchReceipt(ctx, receipt.Node, receipt.Revision) })
	if err == nil {
		h.receipts.Store(receipt.Node, receipt.Revision)
	}
	return err
}
