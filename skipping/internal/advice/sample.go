package advice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/parquet-go/parquet-go"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/skipping/internal/curve"
	"github.com/thermocline/thermocline/skipping/internal/footer"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
	"github.com/thermocline/thermocline/skipping/internal/rank"
	"github.com/thermocline/thermocline/skipping/internal/rows"
	"github.com/thermocline/thermocline/skipping/internal/table"
)

const (
	// The sample has about so many rows for each file that it stands for, within the bounds that follow.
	rowsPerFile, fewestRows, mostRows = 100, 50_000, 200_000
	// leastRowsPerFile still give a file about the bounds that all its rows would.
	leastRowsPerFile = 25
	// Partitions are added until there are so many, or until they have the files that mostRows stand for.
	enoughPartitions = 32
	// leastFileBytes is worth a file's requests, since a page of each column has to be read whole.
	leastFileBytes = 2 << 20
)

// sample is some of a partition's rows.
type sample struct {
	count int
	// series has an entry for each of the study's columns. That of a partition key is nil.
	series []*series
}

// series is one column of a sample.
type series struct {
	// values are the distinct ones, in order. The first stands for null.
	values []predicate.Value
	// below counts the rows before each value, and then all of them.
	below []int
	// places has each row's index in values, and coordinates each value's place on an axis.
	places      []int32
	coordinates []uint32
}

func (s *series) count(place int) int { return s.below[place+1] - s.below[place] }

// choosePartitions takes turns among the predicates, so that each gets partitions that it reads.
func (s *study) choosePartitions(random *rand.Rand) (files int) {
	left := slices.DeleteFunc(slices.Clone(s.partitions), func(part *partition) bool { return part.rows == 0 })
	random.Shuffle(len(left), func(i, j int) { left[i], left[j] = left[j], left[i] })
	for round := range enoughPartitions {
		for p := range s.Where {
			reads := func(part *partition) bool { return part.isRead[p] }
			isWanted := len(s.sampled) < enoughPartitions && files < mostRows/rowsPerFile || round == 0 && !slices.ContainsFunc(s.sampled, reads)
			if at := slices.IndexFunc(left, reads); at >= 0 && isWanted {
				s.sampled, files = append(s.sampled, left[at]), files+left[at].planned
				left = slices.Delete(left, at, at+1)
			}
		}
	}
	return files
}

func (s *study) sample(ctx context.Context) error {
	t := &tap{study: s, random: rand.New(rand.NewPCG(1, 1))}
	files := s.choosePartitions(t.random)
	for _, part := range s.sampled {
		t.offered += len(part.files)
	}
	wanted, kept, isCoarse := min(max(files*rowsPerFile, fewestRows), mostRows), 0, false
	for i, part := range s.sampled {
		t.allowed = t.fetched + (s.SampleBytes-t.fetched)/int64(len(s.sampled)-i)
		t.keys, t.seen, t.wanted = make([][][]byte, len(s.columns)), 0, max(wanted*part.planned/files, 2*leastRowsPerFile)
		if err := t.drain(ctx, part); err != nil {
			return err
		}
		part.count, part.series = min(t.seen, t.wanted), make([]*series, len(s.columns))
		for c, keys := range t.keys {
			if s.columns[c].canCluster() {
				part.series[c] = newSeries(keys)
			}
		}
		kept, isCoarse = kept+part.count, isCoarse || part.simulated() < part.planned
	}
	s.sampled = slices.DeleteFunc(s.sampled, func(part *partition) bool { return part.count == 0 })
	s.note("The sample has %s rows, from %s in %s of %s files and %d of %d partitions.", humanize.Comma(int64(kept)), humanize.IBytes(uint64(t.fetched)),
		humanize.Comma(int64(t.files)), humanize.Comma(int64(s.today.Files)), len(s.sampled), len(s.partitions))
	if t.files < t.offered {
		s.note("The bound on the sample left files out, so values that only they have count as absent.")
	}
	if isCoarse {
		s.note("The sample has too few rows for so many files. It was cut into fewer, so a rewrite should read less than is shown.")
	}
	return nil
}

func (c column) canCluster() bool { return !c.isKey && c.kind.Kind != predicate.Opaque }

// simulated is the number of files that the sample is cut into.
func (p *partition) simulated() int {
	if int64(p.count) == p.rows {
		return p.planned
	}
	return max(min(p.planned, p.count/leastRowsPerFile), 1)
}

// tap draws rows from files, into a reservoir for each partition in turn.
type tap struct {
	*study
	random           *rand.Rand
	fetched, allowed int64
	files, offered   int

	// keys has, for each column, a row's value after a 1, or nothing for null.
	keys         [][][]byte
	seen, wanted int
}

// drain spreads the bytes over as many files as it can, since each may have values of its own.
func (t *tap) drain(ctx context.Context, part *partition) error {
	least := min(leastFileBytes, (t.allowed-t.fetched)/16)
	for i, at := range t.random.Perm(len(part.files)) {
		if t.fetched >= t.allowed && t.seen > 0 {
			break
		}
		if err := t.read(ctx, part.files[at], max((t.allowed-t.fetched)/int64(len(part.files)-i), least)); err != nil {
			return err
		}
		t.files++
		t.Progress("sampling", t.files, t.offered)
	}
	return nil
}

func (t *tap) read(ctx context.Context, from table.File, allowance int64) error {
	source := rows.Source{Origin: from.Partition.Origin, Object: from.Object}
	described, err := footer.Read(origin.ReaderAt(ctx, source.Origin, source.Object), source.Size)
	if err != nil {
		return fmt.Errorf("read %s: %w", source, err)
	}
	file, err := rows.Open(ctx, source, allowance/4)
	if err != nil {
		return err
	}
	// A column that the file lacks, or has with another type, counts as null.
	var leaves []int
	stored := make([]*footer.Column, len(t.columns))
	for c := range t.columns {
		leaf, _ := file.Shape.Find(t.columns[c].name)
		if found := find(described, t.columns[c].name); found != nil && leaf >= 0 && t.columns[c].canCluster() && found.Type == t.columns[c].kind {
			leaves, stored[c], t.columns[c].spelling = append(leaves, leaf), found, file.Shape.Columns[leaf].Name
		}
	}
	for _, group := range t.random.Perm(len(file.Footer().RowGroups)) {
		if err != nil || leaves == nil {
			break
		}
		err = file.Scan(group, leaves, func(row parquet.Row) error {
			// The first row needs a page of each column, whatever that takes.
			file.Stint(allowance)
			t.offer(row, stored)
			return nil
		})
	}
	if t.fetched += file.Fetched(); errors.Is(err, rows.ErrSpent) {
		return nil
	}
	return err
}

func (t *tap) offer(row parquet.Row, stored []*footer.Column) {
	slot := t.seen
	if t.seen++; slot >= t.wanted {
		if slot = t.random.IntN(t.seen); slot >= t.wanted {
			return
		}
	}
	for c, column := range stored {
		if slot == len(t.keys[c]) {
			t.keys[c] = append(t.keys[c], nil)
		}
		if t.keys[c][slot] = t.keys[c][slot][:0]; column == nil {
			continue
		}
		if value, ok := column.Value(row[0].Bytes()); ok && !row[0].IsNull() {
			t.keys[c][slot] = append(append(t.keys[c][slot], 1), value[:min(len(value), rows.KeyBytes)]...)
		}
		row = row[1:]
	}
}

func newSeries(keys [][]byte) *series {
	counts := map[string]int{"": 0}
	for _, key := range keys {
		counts[string(key)]++
	}
	distinct := make([]string, 0, len(counts))
	for key := range counts {
		distinct = append(distinct, key)
	}
	slices.Sort(distinct)
	s, scale := &series{below: []int{0}}, rank.New(slices.Clone(keys), curve.Bits(1))
	for place, key := range distinct {
		s.values, s.coordinates = append(s.values, predicate.Value(cmp.Or(key, "-")[1:])), append(s.coordinates, scale.Of([]byte(key)))
		s.below = append(s.below, s.below[place]+counts[key])
		counts[key] = place
	}
	for _, key := range keys {
		s.places = append(s.places, int32(counts[string(key)]))
	}
	return s
}
