package access

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABadFileIsRefusedByPlaceAndNeverQuoted(t *testing.T) {
	const good = "- {id: a, secret: hunter2hunter2, read: [lake]}\n"
	for text, want := range map[string]string{
		"":                                     "no key",
		"hunter2hunter2":                       "line 1",
		good + "- {id: b, hunter2hunter2: x}":  "line 2",
		good + "- {id: b, secret: *hunter2}":   "want a YAML list",
		good + "- {id: b, read: hunter2}":      "line 2",
		good + good:                            "key 2: an earlier key has the same id",
		good + "---\n" + good:                  "more than one",
		"- {id: a, secret: hunter2}":           "at least 8 bytes",
		"- {id: a, secret: hunter2hunter2}":    "grants nothing",
		"- {id: hunter2/x, secret: 123456789}": "id must be",
		"- {id: a, secret: 123456789, write: [lake, 's3://hunter2']}": "write entry 2",
		"- {id: a, secret: 123456789, read: ['lake/*']}":              "read entry 1",
	} {
		_, err := Parse([]byte(text))
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func FuzzParse(f *testing.F) {
	f.Add("- {id: a, secret: 12345678, read: [lake/t/], write: ['*']}", "t/f")
	f.Add("- &a {id: a, secret: 12345678, read: [lake//]}\n- *a", "")
	f.Fuzz(func(t *testing.T, text, key string) {
		keys, err := Parse([]byte(text))
		require.NotEqual(t, err == nil, len(keys) == 0)
		for _, one := range keys {
			if one.Read.Prefix("lake", key) {
				require.True(t, one.Read.File("lake", key+"more") && one.Sees("lake"))
			}
			if one.Write.File("other", key) {
				require.True(t, strings.ContainsAny(text, `*\!`) || strings.Contains(text, "other"))
			}
		}
	})
}
