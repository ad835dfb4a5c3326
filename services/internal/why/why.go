// Package why explains, in plain words, what a plan holds for one table or partition.
package why

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/services/internal/render"
)

const (
	chartDays       = 14
	partitionsShown = 10
	decisionsShown  = 3
)

// Inquiry is a plan that was made to explain the target Request.Explain.
type Inquiry struct {
	Store   store.Reader
	Catalog metastore.Catalog
	Plan    policy.Plan
	Request policy.Request
	History *policy.History
	Tags    map[policy.Key]store.Tag
}

// Answer is about one partition and cluster.
type Answer struct {
	policy.Step
	Tagged bool
	// Until is the tag's present expiry, or empty.
	Until string
	Heat  float64
	// Daily has the accesses of each day, oldest first, or is nil.
	Daily []int
}

// Answers has the target's partitions, best first, for one cluster.
func (q Inquiry) Answers(cluster string) (answers []Answer) {
	daily := q.History.Daily(cluster, q.Request.Explain.Table, q.Request.Now, chartDays)
	for _, step := range q.Plan.Steps {
		if !q.Request.Explain.Covers(step.Partition) || step.Cluster != cluster {
			continue
		}
		answer := Answer{Step: step, Daily: daily[step.Partition.Name]}
		if answer.Daily != nil {
			answer.Heat = policy.Usage{Accesses: sum(answer.Daily[chartDays-7:])}.Heat()
		}
		if tag := q.Tags[step.Key]; tag.Location != "" {
			answer.Tagged, answer.Until = true, lake.FormatExpiry(tag.Expires)
		}
		answers = append(answers, answer)
	}
	return answers
}

// Story is one cluster's part, in words.
type Story struct {
	Cluster  string `json:"cluster"`
	Headline string `json:"headline"`
	Lines    []Line `json:"lines"`
}

// Line is one fact of a Story.
type Line struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// Write prints the story for a terminal.
func (s Story) Write(to io.Writer) error {
	out := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, s.Headline)
	for _, line := range s.Lines {
		fmt.Fprintf(out, "  %s\t%s\n", render.Printable(line.Label), render.Printable(line.Text))
	}
	fmt.Fprintln(out)
	return out.Flush()
}

// Tell puts a cluster's answers into words.
func (q Inquiry) Tell(ctx context.Context, cluster string, answers []Answer) (story Story, err error) {
	if story.Cluster = cluster; len(answers) == 1 {
		err = q.tellPartition(ctx, &story, answers[0])
	} else {
		q.tellTable(&story, cluster, answers)
	}
	return story, err
}

func line(out *Story, label, format string, args ...any) {
	out.Lines = append(out.Lines, Line{Label: label, Text: fmt.Sprintf(format, args...)})
}

func (q Inquiry) tellPartition(ctx context.Context, out *Story, answer Answer) error {
	state := "is not cached for " + answer.Cluster
	if answer.Tagged {
		state = fmt.Sprintf("is cached for %s (expires: %s)", answer.Cluster, answer.Until)
	}
	out.Headline = fmt.Sprintf("%s %s.", render.Printable(answer.Partition.String()), state)
	line(out, "reads", "%s; heat %.2f", chart(answer.Daily), answer.Heat)
	q.tellWholeScans(out, answer.Cluster)
	line(out, "forecast", "%.1f reads in the coming day", answer.Forecast)
	line(out, "size", "%s", size(answer.Bytes))
	line(out, "rank", "%s", q.rank(answer))
	line(out, "next plan", "%s: %s", verb(answer.Action), answer.Reason)
	q.tellSettings(out, answer.Cluster)

	decisions, err := q.Store.Decisions(ctx, answer.Cluster, answer.Partition)
	if err != nil {
		return err
	}
	for _, decision := range decisions[max(len(decisions)-decisionsShown, 0):] {
		line(out, "decided", "%s %s: %s", decision.Time.Format(time.RFC3339), decision.Verb, decision.Reason)
	}
	described, err := q.Catalog.Partitions(ctx, answer.Partition.Table, []string{answer.Partition.Name})
	if err != nil {
		return err
	}
	loaded, evicted, err := q.Store.LastJobs(ctx, answer.Cluster, described[answer.Partition.Name].Location)
	line(out, "last load", "%s", when(loaded))
	line(out, "last eviction", "%s", when(evicted))
	return err
}

func (q Inquiry) tellTable(out *Story, cluster string, answers []Answer) {
	table, tagged, daily := q.Request.Explain.Table, 0, make([]int, chartDays)
	for _, answer := range answers {
		if answer.Tagged {
			tagged++
		}
		for day, accesses := range answer.Daily {
			daily[day] += accesses
		}
	}
	out.Headline = fmt.Sprintf("%s has %d of its %d partitions cached for %s.", render.Printable(table.String()), tagged, len(answers), cluster)
	line(out, "reads", "%s", chart(daily))
	q.tellWholeScans(out, cluster)
	if columns := q.Plan.HotColumns[policy.Key{Cluster: cluster, Partition: q.Request.Explain}]; columns != nil {
		line(out, "hot columns", "%s", strings.Join(columns, ", "))
	}
	line(out, "cut", "%s", q.cut(cluster))
	q.tellSettings(out, cluster)
	for _, answer := range answers[:min(len(answers), partitionsShown)] {
		state := "not cached"
		if answer.Tagged {
			state = "cached, expires " + answer.Until
		}
		line(out, answer.Partition.Name, "%s; forecast %.1f; %s: %s", state, answer.Forecast, verb(answer.Action), answer.Reason)
	}
	if more := len(answers) - partitionsShown; more > 0 {
		line(out, "…", "and %d more, which --output csv lists", more)
	}
}

func (q Inquiry) tellWholeScans(out *Story, cluster string) {
	if whole := q.History.Daily(cluster, q.Request.Explain.Table, q.Request.Now, chartDays)[lake.UnknownPartitions]; whole != nil {
		line(out, "table scans", "%s; each counts by the share of the table that it read", chart(whole))
	}
}

func (q Inquiry) tellSettings(out *Story, cluster string) {
	switch q.Request.Clusters[cluster].Mode {
	case policy.Observe:
		line(out, "mode", "observe: plans are not carried out")
	case policy.Local:
		line(out, "mode", "local: the tags are not written to the catalog")
	case policy.Publish:
	}
}

func (q Inquiry) rank(answer Answer) string {
	if answer.Rank == 0 {
		return "not ranked; " + q.cut(answer.Cluster)
	}
	return fmt.Sprintf("%d of %d, with a score of %.1f; %s", answer.Rank, q.Plan.Clusters[answer.Cluster].Ranked, answer.Score, q.cut(answer.Cluster))
}

func (q Inquiry) cut(cluster string) string {
	settings, summary := q.Request.Clusters[cluster], q.Plan.Clusters[cluster]
	switch {
	case settings.Budget == policy.NoBudget:
		return fmt.Sprintf("there is no budget, and a heat of %g is needed", settings.MinHeat)
	case summary.Chosen == summary.Ranked:
		return fmt.Sprintf("the budget of %s holds all that is expected to be read", size(settings.Budget))
	default:
		return fmt.Sprintf("the budget of %s holds %d, down to a score of %.1f", size(settings.Budget), summary.Chosen, summary.Cut)
	}
}

func verb(action policy.Action) string {
	if action == policy.Skip {
		return "no tag"
	}
	return string(action)
}

// chart draws a bar for each day, and a dot for a day without reads.
func chart(daily []int) string {
	if sum(daily) == 0 {
		return fmt.Sprintf("none in %d days", chartDays)
	}
	bars, peak := []rune("▁▂▃▄▅▆▇█"), slices.Max(daily)
	drawn := make([]rune, len(daily))
	for day, accesses := range daily {
		if drawn[day] = '·'; accesses > 0 {
			drawn[day] = bars[(accesses*len(bars)-1)/peak]
		}
	}
	return fmt.Sprintf("%s  %d in %d days, %d in the last, at most %d", string(drawn), sum(daily), chartDays, daily[len(daily)-1], peak)
}

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

func size(bytes int64) string {
	if bytes < 0 {
		return "unknown"
	}
	return humanize.IBytes(uint64(bytes))
}

func when(at time.Time) string {
	if at.IsZero() {
		return "none recorded"
	}
	return at.Format(time.RFC3339)
}
