package fleet

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/shared"
)

var ordersKey = shared.Key("drains")

// order is an operator's last word on a coordinator. The latest wins, and each gateway puts back what
// Redis lacks, so an order outlasts an outage and an empty restart.
type order struct {
	at    int64
	drain bool
}

const orderFormat = "%d %t"

// Drain keeps new queries from a cluster's coordinators, or from the one at a URL, or lets them in again.
// It reports whether any has that name.
func (f *Fleet) Drain(ctx context.Context, name string, drain bool) (found bool) {
	f.shareOrders(ctx)
	f.mu.Lock()
	for _, c := range f.listed {
		if name == c.Cluster || strings.TrimRight(name, "/") == c.URL {
			// It must beat the last order, even one from a gateway whose clock is ahead.
			f.obey(c.ID, order{max(time.Now().UnixMicro(), f.orders[c.ID].at+1), drain})
			found = true
		}
	}
	f.mu.Unlock()
	f.shareOrders(ctx)
	return found
}

// obey needs the lock.
func (f *Fleet) obey(id string, given order) {
	if given.at <= f.orders[id].at {
		return
	}
	f.orders[id] = given
	if c := f.known[id]; c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.state.orderedDrain = given.drain
		f.Log.Info("an operator's order on a coordinator", "cluster", c.Cluster, "coordinator", c.URL, "drain", given.drain)
	}
}

// shareOrders is tried again after each probe, so it has no error to report.
func (f *Fleet) shareOrders(ctx context.Context) {
	if f.Redis == nil {
		return
	}
	stored, err := f.Redis.HGetAll(ctx, ordersKey).Result()
	if err != nil {
		return
	}
	f.mu.Lock()
	for id, text := range stored {
		var given order
		if _, err := fmt.Sscanf(text, orderFormat, &given.at, &given.drain); err == nil {
			f.obey(id, given)
		}
	}
	orders := maps.Clone(f.orders)
	f.mu.Unlock()
	for id, own := range orders {
		if text := fmt.Sprintf(orderFormat, own.at, own.drain); stored[id] != text {
			f.Redis.HSet(ctx, ordersKey, id, text)
		}
	}
}
