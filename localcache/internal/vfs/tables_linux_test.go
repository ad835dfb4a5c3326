package vfs

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func pageTableBytes(t *testing.T) (kib int64) {
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(t, err)
	_, rest, _ := strings.Cut(string(status), "VmPTE:")
	_, err = fmt.Sscan(rest, &kib)
	require.NoError(t, err)
	return kib << 10
}

func TestPageTablesAreFreedPastTheLimitAndTheViewStays(t *testing.T) {
	const tables = remapStep/tableSpan + 100
	const mostOfThem = tables * 4096 * 3 / 4
	folder, err := OS{}.Lock(t.TempDir())
	require.NoError(t, err)
	defer func() { require.NoError(t, folder.Close()) }()
	file, err := folder.Open("data")
	require.NoError(t, err)
	view := file.Map(tables * tableSpan)
	for i := range int64(tables) {
		_, err := file.WriteAt([]byte{byte(i % 251)}, i*tableSpan)
		require.NoError(t, err)
	}
	readAll := func() {
		for i := range int64(tables) {
			file.Resident(i*tableSpan, 1)
			require.Equal(t, byte(i%251), view[i*tableSpan])
		}
	}
	freedBy := func(limit int64) int64 {
		before := pageTableBytes(t)
		require.NoError(t, folder.(*osFolder).limitTables(limit))
		return before - pageTableBytes(t)
	}
	for range 2 {
		readAll()
		readAll()
		require.Less(t, freedBy(tables), int64(mostOfThem))
		require.Greater(t, freedBy(tables/2), int64(mostOfThem))
	}
}
