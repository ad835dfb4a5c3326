package store_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestRejectedEventsAreBounded(t *testing.T) { checkRejected(t, storetest.New(t)) }

func checkRejected(t *testing.T, db *store.Store) {
	keep := func(count int, event store.Rejected) []store.Rejected {
		storetest.Update(t, db, func(tx *store.Tx) error {
			return tx.KeepRejected(t.Context(), slices.Repeat([]store.Rejected{event}, count))
		})
		kept, err := db.RejectedEvents(t.Context())
		require.NoError(t, err)
		return kept
	}
	empty := store.Rejected{Time: time.UnixMilli(1000).UTC(), Source: "a file", Reason: "bad", Bytes: -1}
	kept := keep(1005, empty)
	require.Len(t, kept, 1000)
	empty.ID = 6
	assert.Equal(t, empty, kept[0])

	// These bytes double in size when a statement escapes them.
	large := store.Rejected{Reason: strings.Repeat("?", 1<<17), Bytes: 2 << 20, Body: bytes.Repeat([]byte("\x00'\\\xff"), 1<<19)}
	kept = keep(65, large)
	require.Len(t, kept, 64)
	body, size, found, err := db.RejectedBody(t.Context(), 1070)
	require.NoError(t, err)
	assert.True(t, found && size == large.Bytes && bytes.Equal(large.Body[:store.MaxRejectedBody], body))
	_, _, found, err = db.RejectedBody(t.Context(), 1006)
	require.NoError(t, err)
	assert.False(t, found)
}
