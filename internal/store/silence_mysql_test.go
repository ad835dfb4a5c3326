//go:build e2e

package store_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestAProcessThatFallsSilentLosesItsLocks(t *testing.T) {
	ctx, address := t.Context(), storetest.MySQL(t, lab.Setting(t, "STORE"))
	other, frozen := storetest.Open(t, address), storetest.Open(t, address+"?wait_timeout=1")
	limit, err := other.Number(ctx, `SELECT @@wait_timeout`)
	require.NoError(t, err)
	assert.EqualValues(t, 40, limit)

	lock := func(tx *store.Tx) error { return tx.LockTags(ctx) }
	assert.Error(t, frozen.Update(ctx, func(tx *store.Tx) error {
		require.NoError(t, lock(tx))
		storetest.Update(t, other, lock)
		return nil
	}), "it must not commit once its lock has gone")
}
