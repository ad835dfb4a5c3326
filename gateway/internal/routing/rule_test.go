package routing

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func FuzzRule(f *testing.F) {
	f.Add("bi+adhoc|*=source:superset*&tag:(")
	f.Fuzz(func(t *testing.T, text string) {
		if rule, err := ParseRule(text); err == nil {
			assert.NotEmpty(t, rule.conditions, "it would match everything")
			assert.NotContains(t, rule.Clusters(), "")
		}
	})
}

func TestNoCandidateIsBothNearerAndLessBusyThanTheChosen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		candidates, remote := []Candidate{{Cluster: "a"}, {Cluster: "a"}, {Cluster: "b"}, {Cluster: "c"}}, map[string]int64{}
		for i := range candidates {
			candidates[i].Load, remote[candidates[i].Cluster] = rapid.IntRange(0, 1000).Draw(t, "load"), rapid.Int64Range(0, 1<<55).Draw(t, "bytes")
		}
		candidates[rapid.IntRange(0, 3).Draw(t, "excluded")].Excluded = "is draining"
		at, _, _ := weigh(candidates, remote, rapid.Int64Range(0, 1<<40).Draw(t, "weight"), rapid.IntRange(0, 9).Draw(t, "turn"))
		chosen := candidates[at]
		assert.Empty(t, chosen.Excluded)
		for _, c := range candidates {
			bytes, own := remote[c.Cluster], remote[chosen.Cluster]
			assert.False(t, c.Excluded == "" && bytes <= own && c.Load <= chosen.Load && (bytes < own || c.Load < chosen.Load), "%+v beats %+v", c, chosen)
		}
	})
}
