// Package advice finds the layout in which a table's usual predicates would read the least. It lays
// out a sample of the rows as a rewrite would lay out all of them.
package advice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/thermocline/thermocline/skipping/internal/curve"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
	"github.com/thermocline/thermocline/skipping/internal/table"
)

const (
	// MaxPredicates bounds the work of trying one layout.
	MaxPredicates = 100

	// A layout has to read less than this share of what another does to be worth a rewrite, a
	// curve that is harder to reason about or one more column, and a bloom filter.
	worthARewrite, worthAStep, worthAFilter = 0.8, 0.98, 0.5
)

// Options say what is asked.
type Options struct {
	Where []*predicate.Predicate
	// Files is the number of files in a new layout. Zero gives each partition as many as it has.
	Files int
	// SampleBytes bounds what is read besides the footers, give or take a page of each column.
	SampleBytes int64
	// Progress, if set, is told how much of a step is done. One call ends before the next begins.
	Progress func(step string, done, total int)
}

// Advice sets the table as it is beside the best that each curve can make of it.
type Advice struct {
	Today Layout
	// Layouts has one for each curve, or none if the predicates test no column that could be clustered.
	Layouts []Layout
	// Best is one of Layouts, and nil unless a rewrite is worth it.
	Best *Layout
	// Blooms are those that would pay in the best layout.
	Blooms []Bloom
	// Hudi has the settings that give the best layout, as NAME=VALUE.
	Hudi []string
	// Notes say, in sentences, what the figures rest on.
	Notes []string
}

// Layout is an order of a table's rows. Today's has no curve.
type Layout struct {
	Curve curve.Curve
	By    []string
	Files int
	// Reads has an entry for each predicate.
	Reads []Read
}

// Read is what a predicate reads.
type Read struct {
	Files float64
	// Share is of the table's bytes.
	Share float64
}

// Share is the mean of the predicates' shares.
func (l *Layout) Share() (sum float64) {
	for _, read := range l.Reads {
		sum += read.Share
	}
	return sum / float64(len(l.Reads))
}

// Bloom is a filter, with the files read by all the predicates that look up values of its column.
type Bloom struct {
	Column        string
	Without, With float64
}

// Advise reads every footer, and a sample of the columns that the predicates test.
func Advise(ctx context.Context, files []table.File, options Options) (*Advice, error) {
	if len(options.Where) == 0 || len(options.Where) > MaxPredicates {
		return nil, fmt.Errorf("give 1 to %d predicates, not %d", MaxPredicates, len(options.Where))
	}
	if options.Progress == nil {
		options.Progress = func(string, int, int) {}
	}
	s := newStudy(options)
	if err := s.survey(ctx, files); err != nil {
		return nil, err
	}
	if err := cmp.Or(s.checkColumns(), s.shareFiles()); err != nil {
		return nil, err
	}
	advice := &Advice{Today: s.today}
	candidates := s.candidates()
	if len(candidates) == 0 {
		advice.Notes = slices.Concat(s.notes, []string{"No predicate tests a column that clustering could order."})
		return advice, nil
	}
	if err := s.sample(ctx); err != nil {
		return nil, err
	}
	// At under one and a half files a partition, more than half of them have only one.
	if s.Files == 0 && 3*len(s.partitions) > 2*s.today.Files {
		s.note("Most partitions have one file, whose bounds no order can narrow. Ask for more files to see what they would gain.")
	}
	err := s.recommend(ctx, candidates, advice)
	advice.Notes = s.notes
	return advice, err
}

// study is one run of Advise.
type study struct {
	Options
	columns []column
	// uses has, for each predicate, where its columns are among all.
	uses       [][]int
	partitions []*partition
	sampled    []*partition
	bytes      int64
	today      Layout
	notes      []string
}

// column is one that a predicate tests.
type column struct {
	name string
	// spelling is the files' own. It is known for a column that has been sampled.
	spelling string
	// kind is Opaque unless some file has the column with an order.
	kind           predicate.Type
	isKnown, isKey bool
	isLookedUp     bool
	uses           int
	// distinct estimates the number of its values in the sampled partitions, if it may get a bloom filter.
	distinct float64
}

func newStudy(options Options) *study {
	s := &study{Options: options, uses: make([][]int, len(options.Where))}
	for p, where := range options.Where {
		for i, name := range where.Columns() {
			at := slices.IndexFunc(s.columns, func(c column) bool { return c.name == name })
			if at < 0 {
				at, s.columns = len(s.columns), append(s.columns, column{name: name, spelling: name})
			}
			s.uses[p] = append(s.uses[p], at)
			s.columns[at].uses++
			s.columns[at].isLookedUp = s.columns[at].isLookedUp || where.Equates(i)
		}
		for _, part := range where.Unread() {
			s.note("Predicate %d: %s is not understood, and is taken to match every row.", p+1, part)
		}
	}
	return s
}

func (s *study) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// mayMatch takes the statistics of all the study's columns.
func (s *study) mayMatch(p int, all []predicate.Stats) bool {
	own := make([]predicate.Stats, len(s.uses[p]))
	for i, at := range s.uses[p] {
		own[i] = all[at]
	}
	return s.Where[p].MayMatch(own)
}

func (s *study) checkColumns() (err error) {
	for _, c := range s.columns {
		if !c.isKnown {
			err = errors.Join(err, fmt.Errorf("no file has a column named %q, and it is no partition key", c.name))
		}
	}
	for p, where := range s.Where {
		for i, at := range s.uses[p] {
			if !s.columns[at].isKey {
				s.notes = append(s.notes, where.Doubts(i, s.columns[at].kind)...)
			}
		}
	}
	return err
}

func (s *study) shareFiles() error {
	var (
		rows []int64
		most int64
	)
	for _, part := range s.partitions {
		part.planned = int(max(min(int64(len(part.files)), part.rows), 1))
		rows, most = append(rows, part.rows), most+max(part.rows, 1)
	}
	if s.Files == 0 {
		return nil
	}
	if s.Files < len(rows) || int64(s.Files) > most {
		return fmt.Errorf("the table's partitions and rows allow %d to %d files, not %d", len(rows), most, s.Files)
	}
	for i, share := range curve.Share(s.Files, rows) {
		s.partitions[i].planned = share
	}
	return nil
}
