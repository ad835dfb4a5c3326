package event

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyBulkIsLeftOut(t *testing.T) {
	assert.Equal(t, `{"plan" : "","a":["plan","\"plan\":"],"operatorSummaries":["",""],"b":"c"}`,
		string(abridge(nil, []byte(`{"plan" : "x\\","a":["plan","\"plan\":"],"operatorSummaries":["{\"a\":1}","\u00e9"],"b":"c"}`))))
}

func requireSameValidity(t *testing.T, data []byte) {
	short := abridge(nil, data)
	if json.Valid(data) != json.Valid(short) {
		require.Failf(t, "abridging changed the syntax", "%q became %q", data, short)
	}
}

// Every pair of bytes, bare and escaped, on both sides of the edge between two words.
func TestAbridgingHidesNoDamage(t *testing.T) {
	for _, padding := range []int{0, 5, 6, 7} {
		for c := range 256 {
			for _, other := range []string{"", `\`, `"`, `\"`, `\\`, "n", `\u00e`, "\x00", "\xa2", "\xdc"} {
				for _, pair := range []string{other + string([]byte{byte(c)}), string([]byte{byte(c)}) + other} {
					requireSameValidity(t, []byte(`{"plan":"`+strings.Repeat("x", padding)+pair+strings.Repeat("x", 20)+`"}`))
				}
			}
		}
	}
}

func FuzzAbridge(f *testing.F) {
	f.Add([]byte(`{"payload":"{\"a\":\"\\\"b\\\"\",\n\"c\":\"\u00e9 é\"}","id":"x","plan":["aaaaaaa\"bbbbbbbb\n"]}`))
	f.Fuzz(requireSameValidity)
}
