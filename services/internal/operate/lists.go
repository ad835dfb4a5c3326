package operate

import (
	"context"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
)

// ListRequest asks for a page of partitions.
type ListRequest struct {
	Scope
	Filter
	Paging
	Freshness
}

// Heat lists the partitions read in the seven days before At, hottest first.
type Heat struct {
	Page[Usage]
	At time.Time `json:"at"`
	// Store is its address, without credentials.
	Store string `json:"store"`
}

// Usage is how often a cluster read a partition.
type Usage struct {
	Key
	Accesses int     `json:"accesses"`
	Heat     float64 `json:"heat"`
}

// Heat implements Operator.
func (l *Local) Heat(ctx context.Context, request ListRequest) (Heat, error) {
	db, err := l.open(request.Scope)
	if err != nil {
		return Heat{}, err
	}
	matches := request.matcher()
	return serve(ctx, &l.snapshots, query[Heat, Usage]{
		Paging: request.Paging, Freshness: request.Freshness, same: request.Scope, gate: listing,
		match: func(usage Usage) bool { return matches(usage.Key) },
		make: func() (Heat, error) {
			heat := Heat{At: l.now(request.Scope), Store: db.String()}
			history, err := lakeview.History(ctx, db.Reader, request.Cluster, heat.At, policy.Window)
			if err != nil {
				return heat, err
			}
			hottest := history.Hottest(heat.At)
			heat.Items = make([]Usage, len(hottest))
			for i, usage := range hottest {
				heat.Items[i] = Usage{Key: keyOf(usage.Cluster, usage.Partition), Accesses: usage.Accesses, Heat: usage.Heat()}
			}
			return heat, nil
		},
	})
}

// Tags lists the tags that are in force, by cluster and partition.
type Tags struct {
	Page[Tag]
	// Waiting counts those that are still to be written to the catalog, or removed from it.
	Waiting int    `json:"waiting"`
	Store   string `json:"store"`
}

// Tag keeps a partition cached for a cluster.
type Tag struct {
	Key
	// Expires is a time, or "never".
	Expires  string        `json:"expires"`
	Reason   string        `json:"reason"`
	Location lake.Location `json:"location"`
	Pinned   bool          `json:"pinned"`
	Removing bool          `json:"removing"`
}

// Tags implements Operator.
func (l *Local) Tags(ctx context.Context, request ListRequest) (Tags, error) {
	db, err := l.open(request.Scope)
	if err != nil {
		return Tags{}, err
	}
	matches := request.matcher()
	return serve(ctx, &l.snapshots, query[Tags, Tag]{
		Paging: request.Paging, Freshness: request.Freshness, same: request.Cluster, gate: listing,
		match: func(tag Tag) bool { return matches(tag.Key) },
		make: func() (Tags, error) {
			tags := Tags{Store: db.String()}
			rows, err := db.Tags(ctx, request.Cluster)
			for _, row := range rows {
				removing := row.State == store.ToRemove
				if removing || row.Location == "" {
					tags.Waiting++
				}
				if row.Location != "" {
					tags.Items = append(tags.Items, Tag{
						Key: keyOf(row.Cluster, row.Partition), Expires: lake.FormatExpiry(row.Expires), Reason: row.Reason,
						Location: shown(row.Location), Pinned: row.Pinned, Removing: removing,
					})
				}
			}
			return tags, err
		},
	})
}
