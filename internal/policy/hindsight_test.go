package policy_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/synthetic"
)

// contest is the bytes that each way of planning would have served.
type contest struct{ ours, mean, hindsight float64 }

// compete plans for a workload's last day, with a budget of one day of all tables, and with the tags that
// the day before left.
func compete(t testing.TB, shape synthetic.Shape) (result contest) {
	workload := synthetic.Generate(shape)
	history, tags := workload.History(), map[policy.Key]policy.Held{}
	size := func(p lake.Partition) int64 { return workload.Partitions[p.Table][p.Name].Bytes }
	readsIn := func(from, to time.Time) map[lake.Partition]float64 {
		reads := map[lake.Partition]float64{}
		for _, query := range workload.Queries {
			if !query.Time.Before(from) && query.Time.Before(to) {
				for _, name := range query.Scans[0].Partitions {
					reads[query.Scans[0].Table.Partition(name)]++
				}
			}
		}
		return reads
	}
	for today := shape.Days - 2; today < shape.Days; today++ {
		now := workload.Start.AddDate(0, 0, today)
		coming := readsIn(now, now.Add(day))
		greedy := func(by map[lake.Partition]float64) (served float64) {
			room := workload.DayBytes
			for _, p := range slices.SortedFunc(maps.Keys(by), func(a, b lake.Partition) int { return cmp.Or(cmp.Compare(by[b], by[a]), a.Compare(b)) }) {
				if size(p) <= room {
					room, served = room-size(p), served+coming[p]*float64(size(p))
				}
			}
			return served
		}
		result = contest{mean: greedy(readsIn(now.Add(-policy.Window), now)), hindsight: greedy(coming)}

		plan, err := history.Plan(policy.Request{
			Now: now, Tags: tags, Clusters: map[string]policy.Settings{synthetic.Cluster: {Budget: workload.DayBytes}},
		}, workload.At(now))
		require.NoError(t, err)
		held := int64(0)
		for _, step := range plan.Steps {
			if delete(tags, step.Key); step.Action != policy.Untag {
				tags[step.Key], held = policy.Held{Expires: step.Expires}, held+size(step.Partition)
				result.ours += coming[step.Partition] * float64(size(step.Partition))
			}
		}
		require.LessOrEqual(t, held, workload.DayBytes)
	}
	return result
}

// shares returns, sorted, our plan's and the seven-day mean's shares of hindsight's bytes on so many seeds.
func shares(t testing.TB, shape synthetic.Shape, seeds int) (ours, mean []float64) {
	for range seeds {
		result := compete(t, shape)
		ours, mean = append(ours, result.ours/result.hindsight), append(mean, result.mean/result.hindsight)
		shape.Seed++
	}
	slices.Sort(ours)
	return ours, mean
}

func average(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}

func TestPlanNearsHindsight(t *testing.T) {
	ours, mean := shares(t, synthetic.Shape{Tables: 25, Days: 22, Noise: 0.15, Foreseeable: true}, 5)
	assert.Greater(t, average(ours), 0.95)
	assert.Less(t, average(mean), 0.7)
}

// BenchmarkHindsight uses seeds on which the forecast was not tuned.
func BenchmarkHindsight(b *testing.B) {
	for _, shape := range []synthetic.Shape{
		{Days: 29, Noise: 0.15, Foreseeable: true}, {Days: 15, Noise: 0.15, Foreseeable: true}, {Days: 9, Noise: 0.15, Foreseeable: true},
		{Days: 29, Noise: 0.4, Foreseeable: true}, {Days: 29, Noise: 0.15},
	} {
		b.Run(fmt.Sprintf("history=%dd/noise=%g/surprises=%t", shape.Days-1, shape.Noise, !shape.Foreseeable), func(b *testing.B) {
			shape.Seed, shape.Tables = 1000, 60
			ours, mean := shares(b, shape, 50)
			b.ReportMetric(average(ours), "ours-mean")
			b.ReportMetric(ours[len(ours)/2], "ours-median")
			b.ReportMetric(ours[0], "ours-worst")
			b.ReportMetric(average(mean), "seven-day-mean")
			b.ReportMetric(0, "ns/op")
		})
	}
}
