// Package routing chooses the coordinator of a new query, and says why.
package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// What decided a choice.
const (
	ByRule        = "rule"
	ByData        = "data"
	ByLoad        = "load"
	ByTransaction = "transaction"
	ByQuery       = "query"
)

// spill is the lead in queries at which a small query leaves its data, whatever the weight of load.
const spill = 10

// Choice is where a query goes, and why.
type Choice struct {
	// Cluster and Coordinator are empty if none can take it.
	Cluster     string `json:"cluster"`
	Coordinator string `json:"coordinator"`
	// By is rule, data, load, transaction, or query for one that kills another.
	By     string `json:"by"`
	Reason string `json:"reason"`
	// Basis is what the estimate counted.
	Basis      []string    `json:"basis"`
	Candidates []Candidate `json:"candidates"`
}

// Candidate is one coordinator as it was weighed.
type Candidate struct {
	Cluster     string `json:"cluster"`
	Coordinator string `json:"coordinator"`
	// RemoteBytes is nil without an estimate.
	RemoteBytes *int64 `json:"remote_bytes"`
	Load        int    `json:"load"`
	// Cost is the remote bytes, and the load counted as bytes. Without an estimate it is the load.
	Cost int64 `json:"cost"`
	// Excluded says why it was not weighed.
	Excluded string `json:"excluded"`
}

// weigh fills in the costs, and returns the index of the cheapest candidate. At least one is not excluded.
// Among equals the turn decides, so that idle coordinators share the work.
func weigh(candidates []Candidate, remote map[string]int64, loadWeight int64, turn int) (chosen int, by, reason string) {
	var (
		open  []int
		bytes []int64
	)
	for i, c := range candidates {
		if c.Excluded == "" {
			open, bytes = append(open, i), append(bytes, remote[c.Cluster])
		}
	}
	least, most := slices.Min(bytes), slices.Max(bytes)
	price := int64(1)
	if most > least {
		price = min(loadWeight, max(1, (most-least)/spill))
	}
	for _, i := range open {
		c := &candidates[i]
		if c.Cost = remote[c.Cluster] + int64(c.Load)*price; remote != nil {
			c.RemoteBytes = new(remote[c.Cluster])
		}
	}
	turn %= len(open)
	chosen = slices.MinFunc(slices.Concat(open[turn:], open[:turn]), func(a, b int) int {
		x, y := candidates[a], candidates[b]
		return cmp.Or(cmp.Compare(x.Cost, y.Cost), cmp.Compare(remote[x.Cluster], remote[y.Cluster]), cmp.Compare(x.Load, y.Load))
	})
	own, load := remote[candidates[chosen].Cluster], candidates[chosen].Load
	switch {
	case len(open) == 1:
		return chosen, ByLoad, "no other coordinator can take it"
	case most == least:
		return chosen, ByLoad, fmt.Sprintf("its load of %d is the least", load)
	case own == least:
		return chosen, ByData, fmt.Sprintf("it would read %s from another data centre, against up to %s elsewhere", size(own), size(most))
	}
	return chosen, ByLoad, fmt.Sprintf("it would read %s more from another data centre than the nearest cluster, which is too busy; a query of load counts as %s",
		size(own-least), size(price))
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// whyNone names no coordinator, since a client reads it before any has checked its login.
func whyNone(candidates []Candidate) string {
	var reasons []string
	for _, c := range candidates {
		kind, _, _ := strings.Cut(c.Excluded, ":")
		if reason := c.Cluster + " " + kind; !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	return "no cluster can take the query now: " + strings.Join(reasons, ", ")
}
