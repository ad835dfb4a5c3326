package metastore

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/metastore/wire"
)

func partitionAt(location string, parameters ...string) object {
	pairs := map[string]string{}
	for i := 0; i < len(parameters); i += 2 {
		pairs[parameters[i]] = parameters[i+1]
	}
	return partitionObject(wire.Struct{
		{ID: partitionStorage, Value: wire.Struct{{ID: storageLocation, Value: "s3a://lake/" + location}}}, {ID: partitionParameters, Value: wire.MapOf(pairs)},
	})
}

// These are the changes that land after the last event was read, so that only the fresh read shows them.
func TestAFreshReadDecidesWhatIsRestored(t *testing.T) {
	ours := partitionAt("old", "numFiles", "1", ddlTime, "1")
	moved, appended := partitionAt("new", "numFiles", "1", ddlTime, "1"), partitionAt("old", "numFiles", "2", "empty", "", ddlTime, "2")
	for name, c := range map[string]struct {
		theirs, now, want object
		refusal           string
	}{
		"nothing since":               {theirs: appended, now: ours, want: appended},
		"already put back":            {theirs: moved, now: moved},
		"another parameter, and time": {theirs: appended, now: partitionAt("old", "numFiles", "1", "a", "b", ddlTime, "3"), want: partitionAt("old", "numFiles", "2", "empty", "", "a", "b", ddlTime, "3")},
		"the same field":              {theirs: appended, now: partitionAt("old", "numFiles", "3", ddlTime, "1"), refusal: `parameter numFiles is now "3"`},
		"files at the old place":      {theirs: moved, now: partitionAt("old", "numFiles", "3", ddlTime, "1"), refusal: "statistics differ"},
		"statistics of another place": {theirs: appended, now: moved, refusal: "statistics differ"},
	} {
		t.Run(name, func(t *testing.T) {
			undone, err := differences(c.theirs, ours)
			require.NoError(t, err)
			edited, draft, err := Edit{Restore: undone, Data: ours.dataDigest()}.apply(c.now)
			if c.refusal != "" {
				require.ErrorIs(t, err, ErrSuperseded)
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			if c.want.fields == nil {
				assert.Zero(t, draft)
			} else {
				assert.Equal(t, c.want.values(), edited.values())
			}
		})
	}
}

func TestTheMetastoresOwnTimeIsNoDifference(t *testing.T) {
	sent, logged := partitionAt("a", "cache_tag", "bi"), partitionAt("a/", "cache_tag", "bi", ddlTime, "5")
	found, err := differences(partitionAt("a"), logged)
	require.NoError(t, err)
	assert.Empty(t, found)
	assert.Contains(t, logged.digests(), sent.digests()[0])
}
