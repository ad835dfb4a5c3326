package sweep

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/time/rate"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	listersPerRoot = 16
	longestQueue   = 10_000
	pageTimeout    = time.Minute
)

type result struct {
	store.Listing
	files int
	// unnamable is a data file that Alluxio would leave out of its listings, if there is one.
	unnamable  string
	err        error
	partitions []lake.Partition
}

// offer queues a listing if there is room. Each bucket or file system has listers of its own, so one
// that hangs delays no other.
func (s *sweep) offer(ctx context.Context, location lake.Location) bool {
	scheme, authority, _ := location.Split()
	root := lake.Location(scheme + "://" + authority)
	queue := s.queues[root]
	if queue == nil {
		queue = make(chan lake.Location, listersPerRoot+int(min(2*s.Pace*s.tick.Seconds(), longestQueue)))
		s.queues[root] = queue
		storage := &pacedStorage{open: s.Open, root: root, pace: s.pace}
		for range listersPerRoot {
			s.listers.Go(func() { s.serve(ctx, storage, queue) })
		}
	}
	select {
	case queue <- location:
		return true
	default:
		return false
	}
}

func (s *sweep) serve(ctx context.Context, storage origin.Lister, queue <-chan lake.Location) {
	for {
		select {
		case <-ctx.Done():
			return
		case location := <-queue:
			r := list(ctx, storage, location)
			s.mu.Lock()
			s.results = append(s.results, r)
			s.mu.Unlock()
		}
	}
}

// list sums up the files that an engine would read. The way it does so is stored: another would make
// every location seem changed, once.
func list(ctx context.Context, storage origin.Lister, location lake.Location) result {
	r := result{Listing: store.Listing{Location: location, Began: time.Now()}}
	_, _, folder := location.Split()
	sum := xxh3.New()
	r.err = origin.Walk(ctx, storage, folder, func(file origin.Object) error {
		if name := strings.TrimPrefix(file.Key, folder); !lake.IsHidden(name) {
			fmt.Fprintf(sum, "%q%d%q", name, file.Size, file.Version)
			if r.files++; !alluxio.CanName(strings.TrimPrefix(name, "/")) {
				r.unnamable = file.Key
			}
		}
		return nil
	})
	r.Fingerprint = int64(sum.Sum64())
	return r
}

// pacedStorage opens a root when it is first listed, and again after that has failed.
type pacedStorage struct {
	open func(context.Context, lake.Location) (origin.Lister, error)
	root lake.Location
	pace *rate.Limiter

	mu     sync.Mutex
	opened origin.Lister
}

func (p *pacedStorage) List(ctx context.Context, query origin.Query) (origin.Page, error) {
	storage, err := p.storage(ctx)
	if err == nil {
		err = p.pace.Wait(ctx)
	}
	if err != nil {
		return origin.Page{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	return storage.List(ctx, query)
}

func (p *pacedStorage) storage(ctx context.Context) (origin.Lister, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.opened == nil {
		opened, err := p.open(ctx, p.root)
		if err != nil {
			return nil, err
		}
		p.opened = opened
	}
	return p.opened, nil
}
