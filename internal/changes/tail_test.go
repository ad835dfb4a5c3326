package changes_test

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/changes"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

// hiveLog takes ids as Hive 2 does: a writer reads the counter, and stores its successor when it commits.
type hiveLog struct {
	counter int64
	events  []lake.Event
	written uint64
	// largest is the most events that a reply may hold, if it is not zero.
	largest int
	down    error
}

func (l *hiveLog) commit(id int64) {
	l.written++
	at, _ := slices.BinarySearchFunc(l.events, id+1, func(event lake.Event, id int64) int { return cmp.Compare(event.ID, id) })
	l.counter, l.events = id, slices.Insert(l.events, at, lake.Event{ID: id, Digest: l.written})
}

func (l *hiveLog) write(count int) {
	for range count {
		l.commit(l.counter + 1)
	}
}

func (l *hiveLog) LastEventID(context.Context) (int64, error) { return l.counter, l.down }

func (l *hiveLog) Events(_ context.Context, after int64, limit int) ([]lake.Event, error) {
	events := slices.DeleteFunc(slices.Clone(l.events), func(event lake.Event) bool { return event.ID <= after })
	if events = events[:min(limit, len(events))]; l.largest > 0 && len(events) > l.largest {
		return nil, errors.New("the reply is too large")
	}
	return events, nil
}

func poll(t *testing.T, tail *changes.Tail) (digests []uint64, gap string) {
	t.Helper()
	require.NoError(t, tail.Poll(t.Context(), func(batch *changes.Batch) {
		gap += batch.Gap
		for _, event := range batch.Events {
			digests = append(digests, event.Digest)
		}
	}))
	return digests, gap
}

func TestWhatCanHappenToALog(t *testing.T) {
	reset := func(count int) func(*hiveLog) {
		return func(l *hiveLog) { l.counter, l.events = 0, nil; l.write(count) }
	}
	for name, test := range map[string]struct {
		happen func(*hiveLog)
		events int
		gap    string
	}{
		"nothing":                   {happen: func(*hiveLog) {}},
		"read events are purged":    {happen: func(l *hiveLog) { l.events = nil; l.write(2) }, events: 2},
		"unread events are purged":  {happen: func(l *hiveLog) { l.write(2); l.events = nil; l.write(1) }, events: 1, gap: "events 201 to 202"},
		"a backlog":                 {happen: func(l *hiveLog) { l.write(12_345) }, events: 12_345},
		"a hole deep in a backlog":  {happen: func(l *hiveLog) { l.write(2500); l.counter++; l.write(1) }, events: 2501, gap: "events 2701 to 2701"},
		"the last id is repeated":   {happen: func(l *hiveLog) { l.commit(200) }, events: 1},
		"the counter steps back":    {happen: func(l *hiveLog) { l.commit(150); l.write(3) }, events: 4},
		"and returns":               {happen: func(l *hiveLog) { l.commit(150); l.write(50) }, events: 51},
		"and passes":                {happen: func(l *hiveLog) { l.commit(150); l.write(60) }, events: 61},
		"it steps back too far":     {happen: func(l *hiveLog) { l.commit(10); l.write(200) }, events: 138, gap: "ids late"},
		"a reset":                   {happen: reset(190), gap: "went back from event 200 to 190"},
		"a reset, grown as long":    {happen: reset(200), gap: "was reset"},
		"a reset, grown longer":     {happen: reset(300), gap: "was reset"},
		"a backup, grown longer":    {happen: func(l *hiveLog) { l.counter, l.events = 195, l.events[:195]; l.write(9) }, gap: "was reset"},
		"a reply would be too long": {happen: func(l *hiveLog) { l.largest = 50; l.write(300) }, events: 300},
	} {
		t.Run(name, func(t *testing.T) {
			source := &hiveLog{}
			source.write(200)
			tail := &changes.Tail{Source: source}
			_, gap := poll(t, tail)
			require.Equal(t, "this is the first start", gap)

			test.happen(source)
			digests, gap := poll(t, tail)
			assert.Len(t, digests, test.events)
			assert.Contains(t, gap, test.gap)
			assert.Equal(t, test.gap == "", gap == "", gap)

			source.write(1)
			digests, gap = poll(t, tail)
			assert.Equal(t, []uint64{source.written}, digests, "it follows on")
			assert.Empty(t, gap)
		})
	}
}

func TestSixWritersOnAnUnlockedCounterLoseNoEvent(t *testing.T) {
	for seed := range uint64(20) {
		random, source := rand.New(rand.NewPCG(seed, 0)), &hiveLog{}
		tail := &changes.Tail{Source: source}
		poll(t, tail)
		var (
			taken [6]int64
			read  []uint64
		)
		for step := range 1000 {
			if writer := random.IntN(len(taken)); taken[writer] == 0 {
				taken[writer] = source.counter + 1
			} else {
				source.commit(taken[writer])
				taken[writer] = 0
			}
			if step == 999 {
				source.write(1)
			}
			if step == 999 || random.IntN(8) == 0 {
				digests, gap := poll(t, tail)
				require.Empty(t, gap)
				read = append(read, digests...)
			}
		}
		require.Less(t, source.counter, int64(source.written)/2, "most ids are repeated")
		require.Len(t, read, int(source.written))
		slices.Sort(read)
		require.Len(t, slices.Compact(read), int(source.written))
	}
}

func TestATailKnowsWhenItWasCaughtUp(t *testing.T) {
	source := &hiveLog{}
	tail := &changes.Tail{Source: source}
	assert.Zero(t, tail.CaughtUp())
	start := time.Now()
	poll(t, tail)
	caughtUp := tail.CaughtUp()
	assert.WithinRange(t, caughtUp, start, time.Now())

	source.down = errors.New("no answer")
	require.ErrorIs(t, tail.Poll(t.Context(), nil), source.down)
	assert.Equal(t, caughtUp, tail.CaughtUp())
}

func TestALateEventIsAppliedOnce(t *testing.T) {
	source := &hiveLog{}
	source.write(3)
	follower := changes.Follower{Store: storetest.New(t), Source: source, Reader: "test"}
	for late := range 2 {
		batch, err := follower.Next(t.Context())
		require.NoError(t, err)
		assert.Equal(t, late, batch.Late)
		for _, want := range []bool{true, false} {
			applied, err := follower.Commit(t.Context(), batch, nothing)
			require.NoError(t, err)
			assert.Equal(t, want, applied)
		}
		source.commit(3)
	}
}

func TestTwoFollowersShareABacklog(t *testing.T) {
	source, db, applied := &hiveLog{}, storetest.New(t), 0
	followers := []*changes.Follower{{Store: db, Source: source, Reader: "test"}, {Store: db, Source: source, Reader: "test"}}
	for turn := 0; ; turn++ {
		follower := followers[turn%2]
		batch, err := follower.Next(t.Context())
		require.NoError(t, err)
		if batch == nil {
			break
		}
		committed, err := follower.Commit(t.Context(), batch, nothing)
		require.NoError(t, err)
		require.True(t, committed, "what it had fetched before the other's turn is not used")
		if applied += len(batch.Events); turn == 0 {
			source.write(4500)
		}
	}
	assert.Equal(t, 4500, applied)
}

func TestABacklogVouchesOnlyForWhenItWasFetched(t *testing.T) {
	source := &hiveLog{}
	tail := &changes.Tail{Source: source}
	poll(t, tail)
	source.write(2500)
	var unseen time.Time
	require.NoError(t, tail.Poll(t.Context(), func(*changes.Batch) {
		if unseen.IsZero() {
			source.write(1)
			unseen = time.Now()
		}
	}))
	assert.True(t, tail.CaughtUp().Before(unseen))
}

// sizedLog notes how many events it is asked for.
type sizedLog struct {
	hiveLog
	asked []int
}

func (l *sizedLog) FetchSize(context.Context) (int, error) { return 15_000, nil }

func (l *sizedLog) Events(ctx context.Context, after int64, limit int) ([]lake.Event, error) {
	l.asked = append(l.asked, limit)
	return l.hiveLog.Events(ctx, after, limit)
}

func TestASourceSizesItsBacklogsFetches(t *testing.T) {
	source := &sizedLog{}
	tail := &changes.Tail{Source: source}
	poll(t, tail)
	source.asked = nil
	source.write(20_000)
	digests, gap := poll(t, tail)
	assert.Len(t, digests, 20_000)
	assert.Empty(t, gap)
	assert.Equal(t, []int{15_000, 16 + 5000}, source.asked)
}
