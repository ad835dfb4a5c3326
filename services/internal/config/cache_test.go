package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzCacheValues(f *testing.F) {
	for _, text := range []string{"a:1, [::1]:2,dns:cache.svc:3", "dns::1", "lake=200MiB", "lake=-1", "http://a:1/", "a:1,"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if peers, err := parsePeers(text); err == nil {
			require.Len(t, peers, strings.Count(text, ",")+1)
		}
		if limit, err := limitParser("SIZE", parseSize)(text); err == nil {
			require.True(t, limit.Value > 0 && strings.HasPrefix(text, limit.Bucket+"="))
		}
		if url, err := parseNode(text); err == nil {
			require.True(t, strings.HasPrefix(strings.ToLower(url), "http"))
		}
	})
}
