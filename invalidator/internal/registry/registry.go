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
	// An unchanged report is stored only this often.
	seenInterval = 15 * time.Second
	forgetAfter  = 24 * time.Hour
)

// Registry takes the report call of nodeapi.Controller.
type Registry struct {
	store *store.Store
	log   *slog.Logger

	mu      sync.Mutex
	hotSets map[string]*lastHotSet
}

// lastHotSet is a cluster's hot set, with all that was committed before checked.
type lastHotSet struct {
	mu       sync.Mutex
	hotSet   nodeapi.HotSet
	revision int64
	checked  time.Time
}

// New returns a registry on a store.
func New(db *store.Store, log *slog.Logger) *Registry {
	return &Registry{store: db, log: log, hotSets: map[string]*lastHotSet{}}
}

// Report registers a node, and answers from the tags as they are at this instant.
func (r *Registry) Report(ctx context.Context, report nodeapi.Report) (nodeapi.HotSet, error) {
	if err := check(report); err != nil {
		return nodeapi.HotSet{}, nodeapi.Invalid(err)
	}
	if err := r.register(ctx, report); err != nil {
		return nodeapi.HotSet{}, err
	}
	hotSet, err := r.hotSet(ctx, report.Cluster)
	if hotSet.Version == report.HotSetVersion {
		hotSet = nodeapi.HotSet{Version: hotSet.Version}
	}
	return hotSet, err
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

// register gives a node that has just started its cluster's loads, since it may have lost its disks.
func (r *Registry) register(ctx context.Context, report nodeapi.Report) error {
	known, err := r.store.Cache(ctx, report.Node)
	started := known.Boot != report.Boot
	movesBudget := known.Ring != report.Ring || known.CapacityBytes != report.CapacityBytes
	if err != nil || !started && !movesBudget && time.Since(known.Seen) < seenInterval {
		return err
	}
	err = r.store.Update(ctx, func(tx *store.Tx) error {
		if started {
			if err := queueLoads(ctx, tx, report); err != nil {
				return err
			}
		}
		return tx.PutCache(ctx, store.Cache{
			Name: report.Node, Cluster: report.Cluster, Ring: report.Ring, Boot: report.Boot, URL: report.URL, AdmitsAll: report.AdmitsAll,
			CapacityBytes: report.CapacityBytes, UsedBytes: report.UsedBytes, Seen: time.Now(),
			Endpoint: report.Endpoint, Mounts: report.Mounts,
		})
	})
	if err == nil && started {
		r.log.Info("a cache has started", "cache", report.Node, "cluster", report.Cluster, "url", report.URL)
	}
	return err
}

func queueLoads(ctx context.Context, tx *store.Tx, report nodeapi.Report) error {
	// Under the lock, a tag settles either before this read, or after the node is known.
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	tags, err := tx.Tags(ctx, report.Cluster)
	if err != nil {
		return err
	}
	var loads []store.Job
	for _, tag := range tags {
		if tag.Preload && tag.State != store.ToRemove {
			loads = append(loads, store.Job{Location: tag.Location, Load: true, Priority: tag.Priority})
		}
	}
	if err := tx.HastenJobs(ctx, report.Node); err != nil {
		return err
	}
	return tx.PutJobs(ctx, report.Node, loads)
}

// hotSet lets the reports that wait for one cluster share a read, or steady changes would have each of
// hundreds of nodes read all the tags.
func (r *Registry) hotSet(ctx context.Context, cluster string) (nodeapi.HotSet, error) {
	asked := time.Now()
	r.mu.Lock()
	last := r.hotSets[cluster]
	if last == nil {
		last = &lastHotSet{}
		r.hotSets[cluster] = last
	}
	r.mu.Unlock()

	last.mu.Lock()
	defer last.mu.Unlock()
	if last.checked.After(asked) {
		return last.hotSet, nil
	}
	checked := time.Now()
	revision, err := r.store.TagRevision(ctx)
	if err != nil {
		return nodeapi.HotSet{}, err
	}
	if last.checked.IsZero() || revision != last.revision {
		hotSet, err := readHotSet(ctx, r.store.Reader, cluster)
		if err != nil {
			return nodeapi.HotSet{}, err
		}
		last.hotSet, last.revision = hotSet, revision
	}
	last.checked = checked
	return last.hotSet, nil
}

// ForgetSilent drops the caches that have not reported for a day, with their jobs. One that comes
// back is taken as newly started.
func (r *Registry) ForgetSilent(ctx context.Context) error {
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
