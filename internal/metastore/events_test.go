package metastore

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/metastore/transport"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

func TestABacklogIsFetchedByItsBytesAndItsMessagesAreNotKept(t *testing.T) {
	const eventBytes, count = 1 << 20, transport.MaxMessageBytes>>20 + 10
	message := `{"tableObjJson":"{\"7\":{\"rec\":{\"2\":{\"str\":\"s3://lake/t\"},\"3\":{\"str\":\"%\"}}}}"}`
	message = strings.Replace(message, "%", strings.Repeat("x", eventBytes-len(message)+1), 1)
	event := wire.Struct{{ID: eventType, Value: "DROP_TABLE"}, {ID: eventMessage, Value: message}}
	databases := make(chan wire.Struct, 1)
	catalog := scripted(t, func(name string, _ wire.Struct) wire.Struct {
		if name == getDatabase.name {
			return wire.Struct{{ID: resultValue, Value: <-databases}}
		}
		return wire.Struct{{ID: resultValue, Value: wire.Struct{{ID: eventResponseItems, Value: wire.ListOf(slices.Repeat([]wire.Struct{event}, count)...)}}}}
	}).(Hive)

	events, err := catalog.Events(t.Context(), 0, count)
	require.NoError(t, err)
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	assert.Less(t, memory.HeapAlloc, uint64(count*eventBytes/2))
	require.Len(t, events, count)
	assert.EqualValues(t, "s3://lake/t", events[count-1].Changes[0].Location)

	for catalogName, want := range map[string]int{"": 1024, "hive": 48} {
		databases <- wire.Struct{{ID: databaseCatalog, Value: catalogName}}
		size, err := catalog.FetchSize(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, size)
	}
}
