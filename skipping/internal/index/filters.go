package index

import (
	"context"
	"slices"

	"github.com/thermocline/thermocline/skipping/internal/footer"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

// askFilters reads the bloom filters of the files that remain. They are too large to be remembered.
func (q *query) askFilters(ctx context.Context) error {
	var (
		keys    []string
		hasKeys bool
		equated []int
	)
	if q.hudi != nil {
		keys, hasKeys = q.recordKeys()
	}
	for c := range q.columns {
		if q.Where.Equates(c) && !q.isMixed[c] {
			equated = append(equated, c)
		}
	}
	hasFilter := func(i int) bool {
		return slices.ContainsFunc(equated, func(c int) bool {
			at := q.places[q.known[i].shape][c]
			return at >= 0 && q.folders[i][c].Folder == nil && q.known[i].columns.skip(at).hasFilter()
		})
	}
	q.open = slices.DeleteFunc(q.open, func(i int) bool { return !hasKeys && !hasFilter(i) })
	return inParallel(ctx, q.open, q.Progress, func(ctx context.Context, i int) error {
		return withFooter(ctx, &q.files[i], q.Pages(&q.files[i]), func(read *footer.Footer) error {
			if hasKeys {
				if mayHold, err := mayHoldKey(read, keys); err != nil || !mayHold {
					q.Verdicts[i] = ByRecordKey
					return err
				}
			}
			return q.askColumnFilters(i, read, equated)
		})
	})
}

func (q *query) askColumnFilters(file int, read *footer.Footer, equated []int) (failure error) {
	stats := slices.Clone(q.folders[file])
	q.fromFooter(file, stats)
	for _, c := range equated {
		at := q.places[q.known[file].shape][c]
		if at < 0 || at >= len(read.Columns) || read.Columns[at].Type != stats[c].Type {
			continue
		}
		filter := read.Filter(&read.Columns[at])
		stats[c].Holds = func(value predicate.Value) bool {
			if failure != nil {
				return true
			}
			holds, err := filter.Holds(value)
			failure = err
			return holds
		}
	}
	if !q.Where.MayMatch(stats) {
		q.Verdicts[file] = ByBloomFilter
	}
	return failure
}
