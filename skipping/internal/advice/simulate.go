package advice

import (
	"cmp"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/skipping/internal/curve"
	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

// A column that is not clustered, and whose sampled values in a file span this share of the
// partition's rows, is taken to have the partition's bounds: the file's other rows will reach them.
const wideSpan = 0.9

// trial is a layout of the sample.
type trial struct {
	*study
	curve curve.Curve
	by    []int
	// files has those of each sampled partition.
	files [][]simulatedFile
}

type simulatedFile struct {
	rows  int64
	stats []predicate.Stats
}

func (s *study) try(c curve.Curve, by []int) *trial {
	t := &trial{study: s, curve: c, by: by}
	for _, part := range s.sampled {
		t.files = append(t.files, t.layOut(part))
	}
	return t
}

type placedRow struct {
	position uint64
	row      int32
}

func (t *trial) layOut(part *partition) (files []simulatedFile) {
	axes := t.by
	if t.curve == curve.Linear {
		axes = axes[:1]
	}
	placed, point, census := make([]placedRow, part.count), make([]uint32, len(axes)), curve.NewCensus(part.simulated())
	for row := range placed {
		for i, c := range axes {
			point[i] = part.series[c].coordinates[part.series[c].places[row]]
		}
		placed[row] = placedRow{t.curve.Position(point, curve.Bits(mostColumns)), int32(row)}
		census.Add(placed[row].position)
	}
	slices.SortFunc(placed, func(a, b placedRow) int {
		order := cmp.Compare(a.position, b.position)
		for i := 0; order == 0 && i < len(t.by); i++ {
			order = cmp.Compare(part.series[t.by[i]].places[a.row], part.series[t.by[i]].places[b.row])
		}
		return order
	})
	for _, size := range census.Cut() {
		file := simulatedFile{size, slices.Clone(part.whole)}
		for c, column := range part.series {
			if column == nil {
				continue
			}
			stats, span := column.describe(placed[:size], t.columns[c].kind)
			if slices.Contains(t.by, c) || span < wideSpan || int64(part.count) == part.rows {
				file.stats[c] = stats
			}
		}
		files, placed = append(files, file), placed[size:]
	}
	return files
}

// describe also returns the share of the sample that lies within the rows' bounds.
func (s *series) describe(placed []placedRow, kind predicate.Type) (_ predicate.Stats, span float64) {
	least, most, hasNull := int32(math.MaxInt32), int32(0), false
	for _, p := range placed {
		if place := s.places[p.row]; place == 0 {
			hasNull = true
		} else {
			least, most = min(least, place), max(most, place)
		}
	}
	stats, within := predicate.Stats{Type: kind, NoValues: true}, 0
	if most > 0 {
		stats, within = predicate.Exactly(kind, s.values[least]).Union(predicate.Exactly(kind, s.values[most])), s.below[most+1]-s.below[least]
		// A file with NaN gets no bounds.
		stats.Bounded = stats.NoNaN
	}
	if stats.NoNulls = !hasNull; hasNull {
		within += s.below[1]
	}
	return stats, float64(within) / float64(len(s.places))
}

// layout tells what each predicate would read if some columns had bloom filters. The partitions that
// were not sampled are taken to be like those that were.
func (t *trial) layout(blooms []int) Layout {
	layout := Layout{Curve: t.curve, Reads: make([]Read, len(t.Where))}
	for _, c := range t.by {
		layout.By = append(layout.By, t.columns[c].spelling)
	}
	inSample, inTable := make([]Read, len(t.Where)), make([]Read, len(t.Where))
	for i, part := range t.sampled {
		t.read(i, blooms, layout.Reads)
		t.addWhole(part, inSample)
	}
	for _, part := range t.partitions {
		layout.Files += part.planned
		t.addWhole(part, inTable)
	}
	for p, read := range layout.Reads {
		if layout.Reads[p] = inTable[p]; inSample[p].Files > 0 {
			layout.Reads[p] = Read{read.Files * inTable[p].Files / inSample[p].Files, read.Share * inTable[p].Share / inSample[p].Share}
		}
		// What is looked up is most likely in some file.
		if len(blooms) > 0 && layout.Reads[p].Files < 1 && inTable[p].Files > 0 {
			layout.Reads[p] = Read{1, inTable[p].Share / inTable[p].Files}
		}
	}
	return layout
}

func (s *study) addWhole(part *partition, reads []Read) {
	for p, isRead := range part.isRead {
		if isRead && part.rows > 0 {
			reads[p].Files += float64(part.planned)
			reads[p].Share += float64(part.bytes) / float64(s.bytes)
		}
	}
}

// read adds what each predicate reads of the sampled partition at an index.
func (t *trial) read(at int, blooms []int, reads []Read) {
	part, files := t.sampled[at], t.files[at]
	chances, found, isWithinBounds := map[lookup]float64{}, make([]Read, len(reads)), make([]bool, len(reads))
	for f, file := range files {
		stats := slices.Clone(file.stats)
		for _, c := range blooms {
			stats[c].Holds = func(value predicate.Value) bool {
				sought := lookup{c, value}
				if chances[sought] == 0 {
					chances[sought] = t.chanceOf(sought, part, files)
				}
				return float64(xxh3.HashStringSeed(string(value), uint64(at<<32|f)))/math.MaxUint64 < chances[sought]
			}
		}
		for p := range found {
			if !part.isRead[p] || !t.mayMatch(p, file.stats) {
				continue
			}
			isWithinBounds[p] = true
			if len(blooms) == 0 || t.mayMatch(p, stats) {
				found[p].Files += 1 / float64(len(files))
				found[p].Share += float64(file.rows) / float64(part.count)
			}
		}
	}
	for p, read := range found {
		// What a sample lacks is most likely rare and not absent.
		if !isWithinBounds[p] && part.isRead[p] && int64(part.count) < part.rows {
			read = Read{1 / float64(part.planned), 1 / float64(part.planned)}
		}
		reads[p].Files += read.Files * float64(part.planned)
		reads[p].Share += read.Share * float64(part.bytes) / float64(t.bytes)
	}
}
