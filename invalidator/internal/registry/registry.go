// Package registry takes the cache nodes' reports and answers with their hot sets.
package registry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	forgetAfter = 24 * time.Hour
	// sharedTimeout is for work that many reports wait for. It must not end with the one that began it,
	// or under load none would ever finish.
	sharedTimeout = 15 * time.Second
)

// Registry takes the report call of nodeapi.Controller.
type Registry struct {
	store *store.Store
	roll  *roll

	mu      sync.Mutex
	hotSets map[string]*history
}

// New returns a registry on a store.
func New(db *store.Store, log *slog.Logger) *Registry {
	return &Registry{store: db, roll: &roll{store: db, log: log, stored: map[string]store.Cache{}}, hotSets: map[string]*history{}}
}

// Report registers a node, and answers from the tags as they are at this instant.
func (r *Registry) Report(ctx context.Context, report nodeapi.Report) (nodeapi.HotSet, error) {
	if err := check(report); err != nil {
		return nodeapi.HotSet{}, nodeapi.Invalid(err)
	}
	if err := r.roll.register(ctx, report); err != nil {
		return nodeapi.HotSet{}, err
	}
	r.mu.Lock()
	h := r.hotSets[report.Cluster]
	if h == nil {
		h = &history{store: r.store.Reader, cluster: report.Cluster, turn: make(chan struct{}, 1)}
		r.hotSets[report.Cluster] = h
	}
	r.mu.Unlock()
	return h.since(ctx, report.HotSetVersion)
}

func check(report nodeapi.Report) error {
	if report.Node == "" || report.Boot == "" || max(len(report.Node), len(report.Boot)) > store.MaxCacheNameLen {
		return fmt.Errorf("node and boot must have 1 to %d bytes", store.MaxCacheNameLen)
	}
	if len(report.Ring) > store.MaxCacheNameLen {
		return fmt.Errorf("ring must have at most %d bytes", store.MaxCacheNameLen)
	}
	if address, err := url.Parse(report.URL); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return errors.New("url must be http://host:port")
	}
	if report.Cluster == "" {
		return nil
	}
	return lake.CheckCluster(report.Cluster)
}

// ForgetSilent drops the caches that have not reported for a day, with their jobs. One that comes
// back is taken as newly started.
func (r *Registry) ForgetSilent(ctx context.Context) error {
	r.roll.forgetOld()
	return r.store.Update(ctx, func(tx *store.Tx) error {
		if err := tx.LockTags(ctx); err != nil {
			return err
		}
		caches, err := tx.Caches(ctx)
		if err != nil {
			return err
		}
		for _, cache := range caches {
			if time.Since(cache.Seen) > forgetAfter {
				if err := tx.DeleteCache(ctx, cache.Name); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
