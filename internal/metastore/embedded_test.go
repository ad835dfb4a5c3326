package metastore

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/metastore/wire"
)

func TestTheQuickReaderTakesWhatHiveWrites(t *testing.T) {
	for id, event := range capturedEvents(t) {
		for _, value := range gjson.GetMany(event.Message, "tableObjJson", "tableObjAfterJson", "partitionObjBeforeJson", "partitionListJson.0") {
			if !value.Exists() {
				continue
			}
			want, err := wire.ParseJSON(value.Str)
			require.NoError(t, err)
			got, ok := scanEmbedded(value.Str)
			require.True(t, ok, id)
			require.Equal(t, want, got, id)
		}
	}
}

// A part of a before image would pass for one whose other fields we had added.
func TestNoPartOfAnObjectPassesForAWholeOne(t *testing.T) {
	whole := gjson.Get(capturedEvents(t)[132].Message, "partitionObjBeforeJson").Str
	for end := range len(whole) {
		_, err := embedded(gjson.Result{Type: gjson.String, Str: whole[:end]})
		require.Error(t, err, whole[:end])
	}
}

func FuzzEmbedded(f *testing.F) {
	f.Add(gjson.Get(capturedEvents(f)[132].Message, "partitionObjBeforeJson").Str)
	f.Add(`{"1":{"str":"a\"\\\u00e9"},"2":{"map":["str","lst",1,{"k":["i64",1,-5]}]},"3":{"tf":1}}`)
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := scanEmbedded(text)
		if want, err := wire.ParseJSON(text); ok && err == nil {
			require.Equal(t, want, got)
		}
	})
}
