package event

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSchemaNamesTheFieldsThatAreRead(t *testing.T) {
	text, err := os.ReadFile("../../../proto/event.schema.json")
	require.NoError(t, err)
	var schema struct {
		Properties map[string]any
		Defs       map[string]struct{ Properties map[string]any } `json:"$defs"`
		Examples   []json.RawMessage
	}
	require.NoError(t, json.Unmarshal(text, &schema))
	for kind, properties := range map[reflect.Type]map[string]any{
		reflect.TypeFor[ownEvent](): schema.Properties, reflect.TypeFor[ownTable](): schema.Defs["table"].Properties,
	} {
		var names []string
		for field := range kind.Fields() {
			names = append(names, field.Tag.Get("json"))
		}
		assert.ElementsMatch(t, names, slices.Collect(maps.Keys(properties)))
	}
	query, err := Parse(schema.Examples[0], "default", nil)
	require.NoError(t, err)
	assert.Len(t, query.Scans, 1)
	assert.Len(t, query.Writes, 1)
}
