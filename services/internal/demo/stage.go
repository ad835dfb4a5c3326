package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/thermocline/thermocline/cachenode"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/invalidator"
	"github.com/thermocline/thermocline/lineage"
	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/services/internal/daemons"
	"github.com/thermocline/thermocline/tagger"
)

const (
	originDelay = 20 * time.Millisecond
	minHeat     = 10.0
	cacheBytes  = 256 << 20
	patience    = 30 * time.Second
)

// stage is the daemons of "thermocline serve", on loopback and in a temporary folder.
type stage struct {
	store    *store.Store
	catalog  metastore.Catalog
	now      func() time.Time
	log      *slog.Logger
	adminURL string
	engine   engine

	// abort ends the demo when a daemon fails.
	abort   context.CancelCauseFunc
	running sync.WaitGroup
}

// start runs all but the tagger, which would otherwise plan on half a week of events.
func (s *stage) start(ctx context.Context, scratch, warehouse string) (err error) {
	if s.store, err = store.Open("sqlite:" + filepath.Join(scratch, "store.db")); err != nil {
		return err
	}
	if s.catalog, err = metastore.Open("file://"+warehouse, s.store, metastore.Options{}); err != nil {
		return err
	}
	files, err := origin.Open(ctx, "file://"+warehouse, origin.Options{})
	if err != nil {
		return err
	}
	admin, adminErr := net.Listen("tcp", "127.0.0.1:0")
	s3, s3Err := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(adminErr, s3Err); err != nil {
		return err
	}
	s.adminURL, s.engine = "http://"+admin.Addr().String(), engine{bucketURL: "http://" + s3.Addr().String() + "/lake"}
	s.run(ctx, daemons.Process{
		Admin:       admin,
		Lineage:     &lineage.Config{Cluster: cluster},
		Invalidator: &invalidator.Config{},
		Cache: &cachenode.Config{
			Listener: s3, Cluster: cluster, Name: "demo", MaxAge: 30 * time.Second,
			Disks:      []localcache.Disk{{Path: filepath.Join(scratch, "pages"), Capacity: cacheBytes}},
			Origins:    map[string]origin.Origin{"lake": origin.Delayed(files, originDelay)},
			Controller: nodeapi.Client{URL: s.adminURL}, AdminURL: s.adminURL,
		},
	})
	return await(ctx, "the daemons to start", func() (bool, error) {
		if _, _, err := get(ctx, s.adminURL+"/readyz", ""); err != nil {
			return false, nil //nolint:nilerr // not yet
		}
		caches, err := s.store.Caches(ctx)
		return len(caches) > 0, err
	})
}

func (s *stage) startTagger(ctx context.Context) error {
	admin, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		s.run(ctx, daemons.Process{Admin: admin, Tagger: &tagger.Config{Options: &policy.Options{MinHeat: new(minHeat)}, Schedule: cron.Every(time.Minute)}})
	}
	return err
}

func (s *stage) run(ctx context.Context, process daemons.Process) {
	process.Store, process.Catalog, process.Now, process.Log = s.store, s.catalog, s.now, s.log
	s.running.Go(func() { s.abort(process.Run(ctx)) })
}

func (s *stage) stop() {
	s.abort(nil)
	s.running.Wait()
	if s.store != nil {
		_ = s.store.Close() // its folder is removed next
	}
}

// awaitCalm waits until the tags are newer than a revision and settled, and their jobs are done.
func (s *stage) awaitCalm(ctx context.Context, what string, revision int64) error {
	return await(ctx, what, func() (bool, error) {
		tags, err := s.store.Tags(ctx, "")
		newer := false
		for _, tag := range tags {
			if newer = newer || tag.Revision > revision; tag.State != store.Settled {
				return false, nil
			}
		}
		backlog, backlogErr := s.store.Backlog(ctx)
		return newer && len(backlog) == 0, errors.Join(err, backlogErr)
	})
}

func await(ctx context.Context, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("waited %s for %s", patience, what))
	defer cancel()
	for {
		if isDone, err := done(); isDone || err != nil {
			return err
		}
		if !retry.Sleep(ctx, 10*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}
