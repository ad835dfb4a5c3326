package format

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"
)

func TestCopyBlockIsACopyAndXXH3AtAnyAlignment(t *testing.T) {
	random, memory := rand.NewChaCha8([32]byte{1}), make([]byte, 2*BlockSize)
	for shift := range 200 {
		_, _ = random.Read(memory)
		block := memory[shift:][:BlockSize-shift%2*shift]
		got, want := make([]byte, 2*BlockSize), make([]byte, 2*BlockSize)
		copy(want[shift/3:], block)
		require.Equal(t, xxh3.Hash(block), copyBlock(got[shift/3:], block, memory[:shift%3]))
		require.Equal(t, want, got)
	}
}
