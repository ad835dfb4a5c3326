package origin_test

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

// meter is an origin of endless files, which records how it is used. Each call takes a second.
type meter struct {
	mu         sync.Mutex
	open, peak int
	keys       []string
	readErr    error
}

func (m *meter) Root() lake.Location { return "test://meter" }

func (m *meter) begin(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.open++
	m.peak, m.keys = max(m.peak, m.open), append(m.keys, key)
}

func (m *meter) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.open--
	return nil
}

func (m *meter) Stat(_ context.Context, key string) (origin.Object, error) {
	m.begin(key)
	time.Sleep(time.Second)
	return origin.Object{}, m.Close()
}

func (m *meter) List(ctx context.Context, query origin.Query) (origin.Page, error) {
	_, err := m.Stat(ctx, query.Prefix)
	return origin.Page{}, err
}

func (m *meter) Read(_ context.Context, object origin.Object, offset, length int64) (io.ReadCloser, error) {
	if m.readErr != nil {
		return nil, m.readErr
	}
	m.begin(object.Key)
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(pattern{}, offset, length), m}, nil
}

// pattern holds at each offset a byte that tells it from its neighbours.
type pattern struct{}

func (pattern) ReadAt(p []byte, offset int64) (int, error) {
	for i := range p {
		p[i] = byte((offset + int64(i)) % 251)
	}
	return len(p), nil
}

func patterned(length int) []byte {
	content := make([]byte, length)
	_, _ = pattern{}.ReadAt(content, 0)
	return content
}

// fetch reads a whole file of the meter, checks it, and returns how long that took.
func fetch(t *testing.T, ctx context.Context, o origin.Origin, length int) time.Duration {
	began := time.Now()
	body, err := o.Read(ctx, origin.Object{}, 0, int64(length))
	if assert.NoError(t, err) {
		content, err := io.ReadAll(body)
		assert.NoError(t, errors.Join(err, body.Close()))
		assert.Equal(t, patterned(length), content)
	}
	return time.Since(began)
}

func TestLimitedConforms(t *testing.T) {
	conform(t, func(t testing.TB) origintest.Storage {
		s := origintest.Folder(t)
		s.Origin = origin.Limited(s.Origin, origin.Limits{BytesPerSecond: 1 << 30, Concurrency: 1})
		return s
	})
}

func TestZeroIsNoLimit(t *testing.T) {
	m := &meter{}
	assert.Same(t, m, origin.Limited(m, origin.Limits{}))
}

func TestBandwidthIsSharedAndAllUsed(t *testing.T) {
	for _, mark := range []func(context.Context) context.Context{context.WithoutCancel, origin.Preloading} {
		for _, rate := range []int{7, 10_000} {
			synctest.Test(t, func(t *testing.T) {
				o := origin.Limited(&meter{}, origin.Limits{BytesPerSecond: int64(rate)})
				began := time.Now()
				var readers sync.WaitGroup
				for range 5 {
					readers.Go(func() { fetch(t, mark(t.Context()), o, 4*rate) })
				}
				readers.Wait()
				assert.InDelta(t, 20, time.Since(began).Seconds(), 0.3)
			})
		}
	}
}

func TestQueriesGetTheBandwidthFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := origin.Limited(&meter{}, origin.Limits{BytesPerSecond: 10_000})
		var loads sync.WaitGroup
		for range 8 {
			loads.Go(func() { fetch(t, origin.Preloading(t.Context()), o, 50_000) })
		}
		time.Sleep(time.Second)
		assert.InDelta(t, 10.5, fetch(t, t.Context(), o, 100_000).Seconds(), 0.3)
		loads.Wait()
	})
}

func TestPreloadsAreNotStarvedOfBandwidth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := origin.Limited(&meter{}, origin.Limits{BytesPerSecond: 10_000})
		var query sync.WaitGroup
		query.Go(func() { fetch(t, t.Context(), o, 300_000) })
		time.Sleep(time.Second)
		assert.InDelta(t, 11, fetch(t, origin.Preloading(t.Context()), o, 5_000).Seconds(), 1)
		query.Wait()
	})
}

func TestQueriesGetTheSlotsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &meter{}
		o := origin.Limited(m, origin.Limits{Concurrency: 1})
		var calls sync.WaitGroup
		for _, key := range []string{"load 1", "load 2", "query 1", "load 3", "query 2"} {
			ctx := t.Context()
			if key[0] == 'l' {
				ctx = origin.Preloading(ctx)
			}
			calls.Go(func() { _, _ = o.Stat(ctx, key) })
			synctest.Wait()
		}
		calls.Wait()
		assert.Equal(t, []string{"load 1", "query 1", "query 2", "load 2", "load 3"}, m.keys)
		assert.Equal(t, 1, m.peak)
	})
}

func TestPreloadsAreNotStarvedOfSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &meter{}
		o := origin.Limited(m, origin.Limits{Concurrency: 1})
		var calls sync.WaitGroup
		for range 50 {
			calls.Go(func() { _, _ = o.Stat(t.Context(), "query") })
		}
		synctest.Wait()
		calls.Go(func() { _, _ = o.Stat(origin.Preloading(t.Context()), "load") })
		calls.Wait()
		assert.Equal(t, "load", m.keys[20])
	})
}

func TestStreamsGiveWayToAListing(t *testing.T) {
	for name, c := range map[string]struct {
		mark   func(context.Context) context.Context
		pause  time.Duration
		rate   int64
		length int
		within time.Duration
	}{
		"stalled":   {mark: context.WithoutCancel, pause: time.Hour, length: 2, within: 1100 * time.Millisecond},
		"trickling": {mark: context.WithoutCancel, pause: 30 * time.Millisecond, length: 1000, within: 2 * time.Second},
		"preload":   {mark: origin.Preloading, rate: 100, length: 1000, within: 100 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := &meter{}
				o := origin.Limited(m, origin.Limits{Concurrency: 1, BytesPerSecond: c.rate})
				body, err := o.Read(c.mark(t.Context()), origin.Object{}, 0, int64(c.length))
				require.NoError(t, err)
				var listing sync.WaitGroup
				listing.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), c.within+time.Millisecond)
					defer cancel()
					_, err := o.List(ctx, origin.Query{})
					assert.NoError(t, err)
				})
				content := make([]byte, c.length)
				for i := range content {
					_, err := io.ReadFull(body, content[i:i+1])
					require.NoError(t, err)
					time.Sleep(c.pause)
				}
				listing.Wait()
				assert.Equal(t, patterned(c.length), content)
				assert.Equal(t, 1, m.peak)
				assert.Zero(t, m.open, "the last byte frees the slot")
				require.NoError(t, body.Close())
			})
		})
	}
}

func TestALongStreamTakesTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &meter{}
		o := origin.Limited(m, origin.Limits{Concurrency: 1, BytesPerSecond: 1 << 20})
		body, err := o.Read(t.Context(), origin.Object{}, 0, 1<<40)
		require.NoError(t, err)
		var reader sync.WaitGroup
		reader.Go(func() { _, _ = io.Copy(io.Discard, body) })
		began := time.Now()
		_, err = o.Stat(t.Context(), "")
		require.NoError(t, err)
		assert.InDelta(t, 33, time.Since(began).Seconds(), 0.3)
		require.NoError(t, body.Close())
		reader.Wait()
	})
}

func TestWaitingEndsWithTheContextAndLeaksNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &meter{}
		o := origin.Limited(m, origin.Limits{Concurrency: 1, BytesPerSecond: 10})
		slow, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		body, err := o.Read(slow, origin.Object{}, 0, 1000)
		require.NoError(t, err)

		brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err = o.Stat(brief, "")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		_, err = io.ReadAll(body)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		m.readErr = origin.ErrChanged
		_, err = o.Read(t.Context(), origin.Object{}, 0, 1)
		require.ErrorIs(t, err, origin.ErrChanged)
		m.readErr = nil
		fetch(t, t.Context(), o, 1)
		assert.Zero(t, m.open)
	})
}
