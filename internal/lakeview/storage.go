package lakeview

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/hudi"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
)

const (
	parallelListings = 8
	listingTimeout   = time.Minute
	// Sizes are listed again after this long, and storage that failed is tried again after its pause.
	sizeLifetime = time.Hour
	failurePause = time.Minute
)

// Storage lists locations for their sizes and reads footers, and remembers both from one plan to the next.
type Storage struct {
	options origin.Options
	hudi    hudi.Tables

	mu      sync.Mutex
	origins map[lake.Location]origin.Origin
	failed  map[lake.Location]failure
	listed  map[lake.Location]int64
	shares  map[shareKey]float64
	since   time.Time
}

type failure struct {
	err error
	at  time.Time
}

// NewStorage connects to nothing.
func NewStorage(options origin.Options) *Storage {
	return &Storage{options: options, origins: map[lake.Location]origin.Origin{}, failed: map[lake.Location]failure{}}
}

// Sizes returns what it could list, and the first failure.
func (s *Storage) Sizes(ctx context.Context, locations []lake.Location) (map[lake.Location]int64, error) {
	if s == nil {
		return nil, nil
	}
	var (
		listings errgroup.Group
		mu       sync.Mutex
	)
	listings.SetLimit(parallelListings)
	sizes := map[lake.Location]int64{}
	for _, location := range locations {
		listings.Go(func() error {
			bytes, err := s.size(ctx, location)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				sizes[location] = bytes
			}
			return err
		})
	}
	err := listings.Wait()
	return sizes, err
}

func (s *Storage) size(ctx context.Context, location lake.Location) (bytes int64, err error) {
	s.mu.Lock()
	s.expire()
	bytes, known := s.listed[location]
	s.mu.Unlock()
	if known {
		return bytes, nil
	}
	err = s.eachFile(ctx, location, func(_ origin.Origin, file origin.Object) error {
		bytes += file.Size
		return nil
	})
	if err == nil && bytes > 0 { // an empty partition is about to be filled
		s.mu.Lock()
		defer s.mu.Unlock()
		s.listed[location] = bytes
	}
	return bytes, err
}

// expire forgets what has been remembered for too long. It needs mu.
func (s *Storage) expire() {
	if time.Since(s.since) > sizeLifetime {
		s.listed, s.shares, s.since = map[lake.Location]int64{}, map[shareKey]float64{}, time.Now()
	}
}

// eachFile visits the files under a location that Hive would read.
func (s *Storage) eachFile(ctx context.Context, location lake.Location, visit func(origin.Origin, origin.Object) error) error {
	scheme, authority, folder := location.Split()
	root := lake.Location(scheme + "://" + authority)
	storage, err := s.open(ctx, root)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	var visitErr error
	err = origin.Walk(ctx, storage, folder, func(file origin.Object) error {
		if !lake.IsHidden(strings.TrimPrefix(file.Key, folder)) {
			visitErr = visit(storage, file)
		}
		return visitErr
	})
	if err != nil && visitErr == nil {
		// The other partitions there would fail too, each after its own timeout.
		s.mu.Lock()
		defer s.mu.Unlock()
		s.failed[root] = failure{err: err, at: time.Now()}
	}
	return err
}

func (s *Storage) open(ctx context.Context, root lake.Location) (_ origin.Origin, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := s.failed[root]; time.Since(last.at) < failurePause {
		return nil, last.err
	}
	if s.origins[root] == nil {
		opened, err := origin.Open(ctx, string(root)+"/", s.options)
		if err != nil {
			return nil, err
		}
		s.origins[root] = opened
	}
	return s.origins[root], nil
}
