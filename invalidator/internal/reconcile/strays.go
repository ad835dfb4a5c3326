package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
)

const (
	// lastSurvey is the position of the reconciliation that the last survey followed.
	lastSurvey = "reconcile/survey"
	// firstSurvey is a time in milliseconds.
	firstSurvey = "reconcile/first-survey"
	// A store that replaces a lost one has this long to take up the tags that it finds.
	newStoreGrace = 24 * time.Hour
)

// survey is one look through the catalog for tags that the store does not intend.
type survey struct {
	*reconciler
	applied    tags.Applied
	storeIsNew bool
	// left counts the tags that may be another store's, and example is one of them.
	left    int
	example lake.Partition
}

func (r *reconciler) surveyIfOwed(ctx context.Context) error {
	state, err := r.Store.Reconciliation(ctx)
	if err != nil || state.Finished.IsZero() {
		return err
	}
	reconciled := state.Finished.UnixMilli() + state.Done // grows with each
	last, err := r.Store.Position(ctx, lastSurvey)
	if err != nil || last.At == reconciled {
		return err
	}
	first, err := r.Store.Position(ctx, firstSurvey)
	if err != nil {
		return err
	}
	s := &survey{reconciler: r, storeIsNew: !first.Known || r.Now().Sub(time.UnixMilli(first.At)) < newStoreGrace}
	if s.applied, err = tags.ReadApplied(ctx, r.Store.Reader); err != nil {
		return err
	}
	// Only a plan makes a cluster ours, and only in the catalog that it was applied to.
	if len(s.applied.Clusters) > 0 && metastore.Identity(s.applied.Catalog) == metastore.Identity(r.Catalog.Address()) {
		if err := s.catalog(ctx); err != nil {
			return err
		}
	}
	r.unknown.Set(float64(s.left))
	if s.left > 0 {
		r.Log.Warn("the catalog has tags for our clusters that this store did not set; they are left until they expire", "count", s.left, "example", s.example.String())
	}
	return r.Store.Update(ctx, func(tx *store.Tx) error {
		if !first.Known {
			if err := tx.Advance(ctx, firstSurvey, first, r.Now().UnixMilli()); err != nil {
				return err
			}
		}
		return tx.Advance(ctx, lastSurvey, last, reconciled)
	})
}

func (s *survey) catalog(ctx context.Context) error {
	databases, _, err := ask(ctx, s.reconciler, "the databases", func() ([]string, error) { return s.Catalog.Databases(ctx) })
	if err != nil {
		return err
	}
	for _, database := range databases {
		tables, _, err := ask(ctx, s.reconciler, database, func() ([]string, error) { return s.Catalog.Tables(ctx, database) })
		if err != nil {
			return err
		}
		for _, name := range tables {
			if err := s.table(ctx, lake.NewTable(database, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *survey) table(ctx context.Context, table lake.Table) error {
	names, _, err := ask(ctx, s.reconciler, table.String(), func() ([]string, error) { return s.Catalog.PartitionNames(ctx, table) })
	if err != nil {
		return err
	}
	return s.describe(ctx, table, names, func(partitions []lake.Partition, found map[string]metastore.Partition) error {
		var ours []store.Tag
		for _, partition := range partitions {
			actual := found[partition.Name]
			for cluster, expires := range actual.Tags {
				// A table that we never write keeps whatever it has.
				if _, isOurs := s.applied.Clusters[cluster]; isOurs && actual.Format.HoldsTags() {
					ours = append(ours, store.Tag{Partition: partition, Cluster: cluster, Expires: expires, Location: actual.Location})
				}
			}
		}
		if len(ours) == 0 {
			return nil
		}
		return s.remove(ctx, partitions, ours)
	})
}

// remove hands the stray ones among some tags to the publisher, which untags and then evicts.
func (s *survey) remove(ctx context.Context, partitions []lake.Partition, found []store.Tag) error {
	var strays, left []store.Tag
	err := s.Store.Update(ctx, func(tx *store.Tx) error {
		strays, left = nil, nil
		if err := tx.LockJobs(ctx); err != nil {
			return err
		}
		intended, err := tx.PartitionTags(ctx, partitions)
		if err != nil {
			return err
		}
		for _, tag := range found {
			if slices.ContainsFunc(intended, func(other store.Tag) bool { return other.Partition == tag.Partition && other.Cluster == tag.Cluster }) {
				continue
			}
			if tag.Reason, err = s.whyStray(ctx, tx, tag); err != nil {
				return err
			}
			if tag.Reason == "" {
				left = append(left, tag)
				continue
			}
			tag.State = store.ToRemove
			if err := tx.Explain(ctx, tag, store.Decision{Time: s.Now(), Verb: store.Untagged, Reason: tag.Reason}); err != nil {
				return err
			}
			strays = append(strays, tag)
		}
		return tx.PutTags(ctx, strays...)
	})
	if err != nil {
		return err
	}
	s.findings.WithLabelValues("stray").Add(float64(len(strays)))
	if len(left) > 0 {
		s.left, s.example = s.left+len(left), left[0].Partition
	}
	return nil
}

// whyStray is empty for a tag that a lost store, or another deployment, may have set and still want.
func (s *survey) whyStray(ctx context.Context, tx *store.Tx, tag store.Tag) (string, error) {
	decisions, err := tx.Decisions(ctx, tag.Cluster, tag.Partition)
	switch {
	case err != nil:
		return "", err
	case slices.ContainsFunc(decisions, func(d store.Decision) bool { return d.Verb == store.Untagged }):
		return "it was removed before, and has come back in the catalog", nil
	case !s.storeIsNew && !tag.Expires.IsZero() && tag.Expires.Before(s.Now()):
		return "it has expired, and the store does not know it", nil
	default:
		return "", nil
	}
}
