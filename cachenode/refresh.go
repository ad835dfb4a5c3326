package cachenode

import (
	"context"
	"fmt"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	// prunePatience is how long a refresh waits for its listings. Reads are fresh without them, so a
	// slow origin holds up no change; they go on for pruneTimeout.
	prunePatience = time.Second
	pruneTimeout  = time.Minute
)

// Refresh implements nodeapi.Refresher.
func (n *node) Refresh(ctx context.Context, location lake.Location) error {
	for _, b := range n.buckets {
		b.Expire(ctx, location)
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("refresh %s: %w", location, err)
	}
	pruned := make(chan struct{})
	go func() {
		defer close(pruned)
		n.prune(location)
	}()
	select {
	case <-pruned:
	case <-time.After(prunePatience):
	case <-ctx.Done():
	}
	n.metrics.evictCalls.Inc()
	return nil
}

func (n *node) prune(location lake.Location) {
	ctx, cancel := context.WithTimeout(n.lifetime, pruneTimeout)
	defer cancel()
	for _, b := range n.bucketsToLoad(location) {
		if err := b.Prune(ctx, location, n.hotSet()); err != nil && n.lifetime.Err() == nil {
			n.log.Warn("a changed location cannot be listed, so some of its unchanged files may be dropped too", "location", location, "error", err)
		}
	}
}
