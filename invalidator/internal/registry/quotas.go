package registry

import (
	"context"

	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
)

// quota is equal for the tables that share it. The zero value leaves a table to the nodes' common one.
type quota struct {
	nodeapi.Quota
	cluster string
	// name is a rule's pattern, or the partition that was charged.
	name string
}

// quotas finds the bounds of the tables that are cached as they are read.
type quotas struct {
	db       store.Reader
	settings map[string]policy.Settings
	charges  map[string]map[string]int64
}

// of takes the tightest rule, and else what the budget was charged. A pin can be charged more than
// the whole budget, which would bound nothing.
func (q *quotas) of(ctx context.Context, tag store.Tag) (found quota, err error) {
	if q.settings == nil {
		applied, err := tags.ReadApplied(ctx, q.db)
		if err != nil {
			return found, err
		}
		q.settings, q.charges = applied.Clusters, map[string]map[string]int64{}
	}
	settings := q.settings[tag.Cluster]
	for _, rule := range settings.Quotas {
		if rule.Pattern.Matches(tag.Partition) && (found.name == "" || rule.Bytes < found.Bytes) {
			found = quota{nodeapi.Quota{Bytes: rule.Bytes}, tag.Cluster, string(rule.Pattern)}
		}
	}
	if found.name != "" {
		return found, nil
	}
	if _, read := q.charges[tag.Cluster]; !read {
		if q.charges[tag.Cluster], err = q.db.Charges(ctx, tag.Cluster); err != nil {
			return found, err
		}
	}
	name := tag.Partition.String()
	if charge := q.charges[tag.Cluster][name]; 0 < charge && charge <= settings.Budget {
		found = quota{nodeapi.Quota{Bytes: charge, Whole: true}, tag.Cluster, name}
	}
	return found, nil
}
