package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/thermocline/thermocline/cachenode"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/services/internal/daemons"
)

const (
	originDelay     = 20 * time.Millisecond
	trafficInterval = 5 * time.Second
	patience        = 30 * time.Second
)

// stage is the daemons of "thermocline serve", on loopback and in a temporary folder.
type stage struct {
	scratch   string
	warehouse warehouse
	store     *store.Store
	catalog   metastore.Catalog
	now       func() time.Time
	log       *slog.Logger
	// adminURL is where lineage and the invalidator listen.
	adminURL string

	// abort ends the demo when a daemon fails.
	abort   context.CancelCauseFunc
	running sync.WaitGroup
}

// newStage also returns the context that abort ends.
func newStage(ctx context.Context, now func() time.Time, log *slog.Logger) (context.Context, *stage, error) {
	temporary, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, nil, err
	}
	s := &stage{now: now, log: log}
	if s.scratch, err = os.MkdirTemp(temporary, "thermocline-demo-"); err != nil {
		return nil, nil, err
	}
	s.warehouse = warehouse{root: filepath.Join(s.scratch, "warehouse"), now: now(), random: rand.New(rand.NewPCG(1, 2))}
	ctx, s.abort = context.WithCancelCause(ctx)
	return ctx, s, nil
}

func listen() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }

// open comes after the warehouse is generated.
func (s *stage) open(admin net.Listener) (err error) {
	s.adminURL = "http://" + admin.Addr().String()
	if s.store, err = store.Open("sqlite:" + filepath.Join(s.scratch, "store.db")); err != nil {
		return err
	}
	s.catalog, err = metastore.Open("file://"+s.warehouse.root, s.store, metastore.Options{})
	return err
}

// startNode runs a cluster's cache node on disks of those sizes, and waits until the invalidator knows it.
func (s *stage) startNode(ctx context.Context, cluster string, capacities ...int64) (engine, error) {
	files, err := origin.Open(ctx, "file://"+s.warehouse.root, origin.Options{})
	admin, adminErr := listen()
	s3, s3Err := listen()
	if err := errors.Join(err, adminErr, s3Err); err != nil {
		return engine{}, err
	}
	node := &cachenode.Config{
		Listener: s3, Cluster: cluster, Name: cluster + "-1", MaxAge: 30 * time.Second, TrafficInterval: trafficInterval,
		Origins:    map[string]origin.Origin{"lake": origin.Delayed(files, originDelay)},
		Controller: nodeapi.Client{URL: s.adminURL}, AdminURL: "http://" + admin.Addr().String(),
	}
	for i, capacity := range capacities {
		node.Disks = append(node.Disks, localcache.Disk{Path: filepath.Join(s.scratch, fmt.Sprint(cluster, "-disk", i+1)), Capacity: capacity})
	}
	if err := awaitReady(ctx, s.adminURL); err != nil {
		return engine{}, err
	}
	s.running.Go(func() { s.abort(daemons.Process{Admin: admin, Cache: node, Now: s.now, Log: s.log}.Run(ctx)) })
	if err := awaitReady(ctx, node.AdminURL); err != nil {
		return engine{}, err
	}
	return engine{bucketURL: "http://" + s3.Addr().String() + "/lake"}, await(ctx, "the node to report", func() (bool, error) {
		cache, err := s.store.Cache(ctx, node.Name)
		return cache.Name != "", err
	})
}

func awaitReady(ctx context.Context, adminURL string) error {
	return await(ctx, "the daemons to start", func() (bool, error) {
		_, _, err := get(ctx, adminURL+"/readyz", "")
		return err == nil, nil
	})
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
	_ = os.RemoveAll(s.scratch)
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
