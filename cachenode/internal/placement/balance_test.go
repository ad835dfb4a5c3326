//go:build !race

package placement

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The race detector would make minutes of these 1.6 billion draws.
func TestFourMillionChunksSpreadEvenlyOver400Nodes(t *testing.T) {
	const nodes, chunks = 400, 4_000_000
	held := shares(equals(nodes), chunks)
	fullest := float64(slices.Max(held)) * nodes / chunks
	t.Logf("the fullest holds %.4f of the mean, and the emptiest %.4f", fullest, float64(slices.Min(held))*nodes/chunks)
	assert.LessOrEqual(t, fullest, 1.05)
}
