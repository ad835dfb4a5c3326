package spill_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/skipping/internal/spill"
)

func TestAnyMemoryGivesTheSameStableOrderAndLeavesNoFile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	records := make([][2][]byte, 3000)
	for i := range records {
		key := make([]byte, random.IntN(12))
		for j := range key {
			key[j] = byte(random.IntN(5) / 4)
		}
		records[i] = [2][]byte{key, fmt.Append(nil, i)}
	}
	records[1000][1] = bytes.Repeat([]byte("larger than a block"), 10_000)
	want := slices.Clone(records)
	slices.SortStableFunc(want, func(a, b [2][]byte) int { return bytes.Compare(a[0], b[0]) })

	for memory, spills := range map[int64]bool{6 << 10: true, 100 << 10: true, 8 << 20: false} {
		folder := t.TempDir()
		sorter := spill.New(folder, memory)
		for _, record := range records {
			require.NoError(t, sorter.Add(t.Context(), record[0], record[1]))
		}
		named, err := os.ReadDir(folder)
		require.NoError(t, err)
		assert.Empty(t, named)
		var got [][2][]byte
		require.NoError(t, sorter.Drain(t.Context(), func(key, value []byte) error {
			got = append(got, [2][]byte{bytes.Clone(key), bytes.Clone(value)})
			return nil
		}))
		assert.Equal(t, want, got, "in %d bytes", memory)
		assert.Equal(t, spills, sorter.Spilled() > 0)
		sorter.Close()
	}
}

func TestASpillThatCannotBeWrittenFails(t *testing.T) {
	sorter := spill.New(filepath.Join(t.TempDir(), "absent"), 16)
	require.NoError(t, sorter.Add(t.Context(), []byte("a"), nil))
	assert.ErrorIs(t, sorter.Add(t.Context(), []byte("b"), nil), os.ErrNotExist)
}

func TestACancelledSortStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	sorter := spill.New(t.TempDir(), 1<<20)
	require.NoError(t, sorter.Add(ctx, []byte("a"), nil))
	cancel()
	assert.ErrorIs(t, sorter.Drain(ctx, nil), context.Canceled)
}
