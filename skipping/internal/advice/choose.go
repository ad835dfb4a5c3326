package advice

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/skipping/internal/curve"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

// Beyond mostColumns, a thousand files are cut too seldom along each to skip much.
const mostColumns, mostCandidates = 4, 16

// candidates are the columns that most predicates test.
func (s *study) candidates() (columns []int) {
	for c, column := range s.columns {
		if column.canCluster() {
			columns = append(columns, c)
		}
	}
	slices.SortStableFunc(columns, func(a, b int) int { return s.columns[b].uses - s.columns[a].uses })
	if len(columns) > mostCandidates {
		s.note("Only the %d columns that most predicates test were tried.", mostCandidates)
	}
	return columns[:min(len(columns), mostCandidates)]
}

// scored is a trial with bloom filters wherever they can be used, so that no axis goes to a column
// that a filter would serve as well.
type scored struct {
	*trial
	share float64
}

func (s *study) recommend(ctx context.Context, candidates []int, advice *Advice) error {
	var lookedUp []int
	for c, column := range s.columns {
		if kind := column.kind.Kind; column.isLookedUp && column.canCluster() && kind != predicate.Boolean && kind != predicate.Timestamp && kind != predicate.Instant {
			lookedUp, s.columns[c].distinct = append(lookedUp, c), s.countDistinct(c)
		}
	}
	// With one column, every curve is a plain sort.
	first, err := s.extend(ctx, scored{trial: &trial{curve: curve.Linear}}, candidates, lookedUp)
	if err != nil {
		return err
	}
	best := first
	for i, c := range curve.All {
		found := scored{s.try(c, first.by), first.share}
		for len(found.by) < min(mostColumns, len(candidates)) {
			s.Progress("trying layouts", i*mostColumns+len(found.by), len(curve.All)*mostColumns)
			longer, err := s.extend(ctx, found, candidates, lookedUp)
			if err != nil {
				return err
			} else if longer.share >= found.share*worthAStep {
				break
			}
			found = longer
		}
		if advice.Layouts = append(advice.Layouts, found.layout(nil)); found.share < best.share*worthAStep || i == 0 {
			best = found
		}
	}
	paying, blooms := best.blooms(lookedUp)
	if with := best.layout(paying); with.Share() < s.today.Share()*worthARewrite {
		advice.Best, advice.Blooms = &advice.Layouts[slices.Index(curve.All, best.curve)], blooms
		advice.Hudi = s.hudiSettings(advice.Best, blooms)
	}
	return nil
}

// extend returns the best layout that has one more column.
func (s *study) extend(ctx context.Context, from scored, candidates, lookedUp []int) (scored, error) {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(c int) bool { return slices.Contains(from.by, c) })
	tried := make([]scored, len(candidates))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, c := range candidates {
		workers.Go(func() error {
			if ctx.Err() == nil {
				t := s.try(from.curve, append(slices.Clip(from.by), c))
				layout := t.layout(lookedUp)
				tried[i] = scored{t, layout.Share()}
			}
			return ctx.Err()
		})
	}
	if err := workers.Wait(); err != nil {
		return scored{}, err
	}
	return slices.MinFunc(tried, func(a, b scored) int { return cmp.Compare(a.share, b.share) }), nil
}

// blooms returns the filters that spare their column's predicates half of their files, and two at least.
func (t *trial) blooms(lookedUp []int) (columns []int, blooms []Bloom) {
	without := t.layout(nil)
	for _, c := range lookedUp {
		with, bloom := t.layout([]int{c}), Bloom{Column: t.columns[c].spelling}
		for p, where := range t.Where {
			if at := slices.Index(t.uses[p], c); at >= 0 && where.Equates(at) {
				bloom.Without, bloom.With = bloom.Without+without.Reads[p].Files, bloom.With+with.Reads[p].Files
			}
		}
		if bloom.With <= bloom.Without*worthAFilter && bloom.Without-bloom.With >= 2 {
			columns, blooms = append(columns, c), append(blooms, bloom)
		}
	}
	return columns, blooms
}
