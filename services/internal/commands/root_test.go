package commands

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAGroupsHelpHasAnExample(t *testing.T) {
	for _, name := range []string{"bypass", "cache", "jobs", "tag"} {
		output, err := execute(t, name, "--help")
		require.NoError(t, err)
		assert.Contains(t, output, "Examples:\n  thermocline "+name+" ")
	}
}
