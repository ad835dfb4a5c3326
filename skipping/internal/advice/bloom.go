package advice

import (
	"math"
	"slices"

	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

// falseHits is the share of lookups that a bloom filter lets through in vain.
const falseHits = 0.01

type lookup struct {
	column int
	value  predicate.Value
}

// countDistinct takes the sampled partitions together, since an order's number is in one of them and a customer's in many.
func (s *study) countDistinct(c int) float64 {
	var rows, kept, singles float64
	counts := map[predicate.Value]int{}
	for _, part := range s.sampled {
		rows, kept = rows+float64(part.rows), kept+float64(part.count)
		for place, value := range part.series[c].values[1:] {
			counts[value] += part.series[c].count(place + 1)
		}
	}
	for _, count := range counts {
		if count == 1 {
			singles++
		}
	}
	// This is Haas and Stokes's estimate.
	return max(float64(len(counts))/(1-(1-kept/rows)*singles/kept), 1)
}

// chanceOf estimates how likely a bloom filter is to let a value in, where the bounds do. It takes
// the value's rows to be spread evenly over such files.
func (s *study) chanceOf(sought lookup, part *partition, files []simulatedFile) float64 {
	column, sampled := part.series[sought.column], float64(part.count)/float64(part.rows)
	// A rare value has its share of the rows that were not sampled.
	seen, unseen := 0.0, (1-sampled)*min(float64(part.rows)/s.columns[sought.column].distinct, 1/sampled)
	if place, isThere := slices.BinarySearch(column.values[1:], sought.value); isThere {
		if seen = float64(column.count(place + 1)); seen > 1 {
			unseen = seen/sampled - seen
		}
	}
	var within float64
	for _, file := range files {
		if stats := file.stats[sought.column]; !stats.NoValues && (!stats.Bounded || stats.Min <= sought.value && sought.value <= stats.Max) {
			within += float64(part.planned) / float64(len(files))
		}
	}
	within = max(within, 1)
	return 1 - (1-falseHits)*math.Pow(1-1/within, seen)*math.Exp(-unseen/within)
}
