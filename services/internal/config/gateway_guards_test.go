package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAScanLimitNeedsItsUnit(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "30TB": 30e12, "30B": 30, "30000000000000": 30e12} {
		size, err := parseScanSize(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, size, text)
	}
	for _, text := range []string{"30", " 1.5"} {
		_, err := parseScanSize(text)
		assert.ErrorContains(t, err, "with its unit", text)
	}
}
