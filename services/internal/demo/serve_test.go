package demo

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheLiveDemoCrossesMidnight(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	ctx, stage, err := newStage(t.Context(), time.Now, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer stage.stop()
	admin, err := listen()
	require.NoError(t, err)
	l := newLive(stage)
	require.NoError(t, l.start(ctx, admin, unplanned+2*time.Hour))

	totals, err := l.store.TotalsOverTime(ctx, "", time.Now().Truncate(time.Hour).Add(-day), day, 1)
	require.NoError(t, err)
	assert.Positive(t, totals[0].Hits)
	assert.Positive(t, totals[0].Bypasses)

	// Each read is checked against the files.
	hot := query{habit: habits[0], at: time.Now(), newest: 1}
	require.NoError(t, l.ask(ctx, hot))
	require.NoError(t, l.write(hot.partitions(hot.at)[0]))
	require.NoError(t, l.ask(ctx, hot))
	tomorrow := hot.at.Add(day)
	require.NoError(t, l.grow(tomorrow))
	fresh, err := l.engines[cluster].sum(ctx, hot.partitions(tomorrow)[0])
	require.NoError(t, err)
	assert.Positive(t, fresh.cents)
}
