package policy

import (
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

// besidePin is how long a new partition is tagged if its only tagged siblings are pinned one by one.
const besidePin = day

// Welcome is what is done about a new partition before the next scheduled plan.
type Welcome struct {
	// Tag is zero for none.
	Tag    Held
	Reason string
	// Replan is set if room is limited. Only a plan can weigh the partition, or make room for its pin.
	Replan bool
}

// Lends returns the expiry that a tag gives to the new partitions of its table under the plain rule.
// It is no later than its own, so a table that nobody reads any more does not stay hot by growing.
func (h Held) Lends(now time.Time) time.Time {
	if h.Pinned {
		return now.Add(besidePin).Truncate(time.Second)
	}
	return h.Expires
}

// Welcome judges a new partition. Lent is the latest expiry that its siblings lend, or zero.
func (s Settings) Welcome(key Key, overrides []lake.Override, lent, now time.Time) Welcome {
	verdict := s.Judge(key, overrides, now)
	limited := s.Budget != NoBudget || slices.ContainsFunc(s.Quotas, func(quota Quota) bool { return quota.Pattern.Matches(key.Partition) })
	switch {
	case verdict.Banned || s.Mode == Observe:
		return Welcome{}
	case verdict.Pinned:
		return Welcome{Tag: Held{Expires: verdict.Expires, Pinned: true}, Reason: verdict.Reason, Replan: limited}
	case limited:
		return Welcome{Replan: true}
	case !lent.IsZero():
		return Welcome{Tag: Held{Expires: lent}, Reason: "new in a table that has tagged partitions"}
	}
	return Welcome{}
}
