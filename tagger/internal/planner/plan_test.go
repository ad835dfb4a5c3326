package planner

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
)

func TestTheBudgetThatNodesReport(t *testing.T) {
	node := func(name, cluster, ring string, capacity int64) store.Cache {
		return store.Cache{Name: name, Cluster: cluster, Ring: ring, CapacityBytes: capacity}
	}
	for name, c := range map[string]struct {
		caches []store.Cache
		want   int64
	}{
		"none":                     {[]store.Cache{node("a", "adhoc", "", 100)}, policy.NoBudget},
		"each holds a whole copy":  {[]store.Cache{node("a", "bi", "", 100), node("b", "bi", "", 200)}, 85},
		"a ring holds one":         {[]store.Cache{node("a", "bi", "r", 100), node("b", "bi", "r", 300)}, 340},
		"shared between two":       {[]store.Cache{node("a", "", "", 200)}, 85},
		"one that has lost a disk": {[]store.Cache{node("a", "bi", "", 100), node("b", "bi", "", 0)}, 85},
	} {
		assert.Equal(t, c.want, reportedBudget(c.caches, "bi", 2), name)
	}
}
