// Package await lets a test wait for a daemon. It is no measure of speed: the limit only ends a test that has failed.
package await

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	limit = 90 * time.Second
	pause = 20 * time.Millisecond
)

// That repeats a check until all its assertions hold.
func That(t testing.TB, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, limit, pause)
}
