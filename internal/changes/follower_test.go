package changes_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/changes"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

type log struct {
	newest int64
	kept   []int64
}

func (l *log) LastEventID(context.Context) (int64, error) { return l.newest, nil }

func (l *log) Events(_ context.Context, after int64, _ int) (events []lake.Event, _ error) {
	for _, id := range l.kept {
		if id > after {
			events = append(events, lake.Event{ID: id})
		}
	}
	return events, nil
}

func nothing(*store.Tx) error { return nil }

func TestGaps(t *testing.T) {
	source := &log{}
	follower := changes.Follower{Store: storetest.New(t), Source: source, Reader: "test"}
	for _, step := range []struct {
		log    log
		events int
		gap    string
		end    int64
	}{
		{log: log{5, []int64{4, 5}}, gap: "this is the first start", end: 5},
		{log: log{7, []int64{5, 6, 7}}, events: 2, end: 7},
		{log: log{8, []int64{8, 8, 9}}, events: 3, end: 9}, // Hive 2 can repeat an id
		{log: log{13, []int64{12, 13}}, events: 2, gap: "events 10 to 11 are no longer in the log", end: 13},
		{log: log{20, nil}, gap: "events 14 to 20 are no longer in the log", end: 20},
		{log: log{2, []int64{1, 2}}, gap: "the log went back from event 20 to 2", end: 2},
	} {
		*source = step.log
		batch, err := follower.Next(t.Context())
		require.NoError(t, err)
		assert.Len(t, batch.Events, step.events)
		assert.Equal(t, step.gap, batch.Gap)
		assert.Equal(t, step.end, batch.End())
		applied, err := follower.Commit(t.Context(), batch, nothing)
		require.NoError(t, err)
		require.True(t, applied)
	}
	batch, err := follower.Next(t.Context())
	require.NoError(t, err)
	assert.Nil(t, batch)
}

func TestABatchIsAppliedOnce(t *testing.T) {
	follower := changes.Follower{Store: storetest.New(t), Source: &log{newest: 3}, Reader: "test"}
	batch, err := follower.Next(t.Context())
	require.NoError(t, err)

	failure := errors.New("killed")
	_, err = follower.Commit(t.Context(), batch, func(*store.Tx) error { return failure })
	require.ErrorIs(t, err, failure)
	for _, want := range []bool{true, false} {
		applied, err := follower.Commit(t.Context(), batch, nothing)
		require.NoError(t, err)
		assert.Equal(t, want, applied)
	}
}
