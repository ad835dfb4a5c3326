package bucket

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/cachenode/internal/versions"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

// dying is an owner that sends one byte of the old version, and no more.
type dying struct{ Owner }

func (dying) Read(context.Context, Part) (io.ReadCloser, Result, error) {
	return io.NopCloser(strings.NewReader("o")), Hit, nil
}

func TestAnOwnerThatDiesWithinTheFirstPageLetsTheReadStartOver(t *testing.T) {
	storage, counter := origintest.Folder(t), prometheus.NewCounter(prometheus.CounterOpts{Name: "count"})
	b := New(t.Context(), versions.NewTracker(t.Context(), storage, 1<<62), func(string, int64) []Owner { return []Owner{dying{}} },
		Options{Admits: func(lake.Location) bool { return true }, Fetched: counter, Failovers: counter})
	storage.Put("f", []byte("old"))
	_, err := b.Stat(t.Context(), "f")
	require.NoError(t, err)
	storage.Put("f", []byte("newer"))

	stream, err := b.Open(t.Context(), "f", func(object origin.Object) Selection { return Selection{Length: object.Size} })
	require.NoError(t, err)
	piece, err := stream.Next()
	require.NoError(t, err)
	assert.Equal(t, "newer", string(piece))
	assert.NoError(t, stream.Close())
}
