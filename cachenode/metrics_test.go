package cachenode

import (
	"os"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/localcache"
)

func TestDisksAreCountedByState(t *testing.T) {
	blocked := t.TempDir() + "/file"
	require.NoError(t, os.WriteFile(blocked, nil, 0o600))
	pages, err := localcache.Open(localcache.Options{Disks: []localcache.Disk{{Path: t.TempDir(), Capacity: 4 << 20}, {Path: blocked + "/pages", Capacity: 4 << 20}}})
	require.NoError(t, err)
	t.Cleanup(func() { _ = pages.Close() })
	require.NoError(t, testutil.CollectAndCompare(newMetrics(pages), strings.NewReader(`
# HELP thermocline_cache_disks Disks, by state.
# TYPE thermocline_cache_disks gauge
thermocline_cache_disks{state="failed"} 1
thermocline_cache_disks{state="full"} 0
thermocline_cache_disks{state="healthy"} 1
`), "thermocline_cache_disks"))
}
