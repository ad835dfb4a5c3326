package operate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	// Idle is the state of a stage that has never run.
	Idle = "idle"

	// A stage that is further behind than this has a Warning.
	maxEventSilence = time.Hour
	maxFeedLag      = time.Minute
	maxJobWait      = 10 * time.Minute
	maxKafkaBacklog = 10_000

	// A Kafka partition that nobody has looked at for this long is taken to be given up.
	forgetPartition = 7 * 24 * time.Hour

	catalogTimeout = 5 * time.Second
)

// Stage says how far behind one part of the loop is.
type Stage struct {
	// Stage is events, kafka, tagger, catalog, writes, reconciliation or jobs.
	Stage string `json:"stage"`
	State string `json:"state"`
	// Backlog and LagSeconds are nil where they are not known, or have no meaning.
	Backlog    *int64 `json:"backlog"`
	LagSeconds *int64 `json:"lag_seconds"`
	Detail     string `json:"detail"`
}

// Status is the whole installation at a glance.
type Status struct {
	Stages []Stage    `json:"stages"`
	Nodes  NodeCounts `json:"nodes"`
	Jobs   JobCounts  `json:"jobs"`
	// Switches are those that are on.
	Switches []Switch `json:"switches"`
}

// NodeCounts sums up the nodes. The sizes are of those that are not down.
type NodeCounts struct {
	Up        int `json:"up"`
	Unsettled int `json:"unsettled"`
	Down      int `json:"down"`
	// FaultyDisks are full or failed.
	FaultyDisks int   `json:"faulty_disks"`
	Used        Bytes `json:"used_bytes"`
	Capacity    Bytes `json:"capacity_bytes"`
}

// JobCounts counts the jobs by their state.
type JobCounts struct {
	Waiting  int `json:"waiting"`
	Retrying int `json:"retrying"`
	Parked   int `json:"parked"`
}

// Status implements Operator. It is Lag, and asks the nodes too.
func (l *Local) Status(ctx context.Context, scope Scope) (Status, error) {
	status, err := l.measure(ctx, scope)
	if err != nil {
		return status, err
	}
	on, err := l.Switches(ctx, SwitchesRequest{Cluster: scope.Cluster, Paging: Paging{Limit: All}})
	if err != nil {
		return status, err
	}
	status.Switches = on.Items
	nodes, err := l.Nodes(ctx, NodesRequest{Cluster: scope.Cluster, Paging: Paging{Limit: All}})
	for _, node := range nodes.Items {
		status.Nodes.add(node)
	}
	return status, err
}

func (c *NodeCounts) add(node Node) {
	switch node.State {
	case nodeapi.Down:
		c.Down++
		return
	case nodeapi.Unsettled:
		c.Unsettled++
	default:
		c.Up++
	}
	c.Used, c.Capacity = c.Used+max(node.Used, 0), c.Capacity+max(node.Capacity, 0)
	for _, disk := range node.Disks {
		if disk.State != nodeapi.Healthy {
			c.FaultyDisks++
		}
	}
}

// Lag lists the stages, in the order in which a query passes them. The cluster narrows the tagger and the jobs.
func (l *Local) Lag(ctx context.Context, scope Scope) (Page[Stage], error) {
	status, err := l.measure(ctx, scope)
	return whole(status.Stages), err
}

func (l *Local) measure(ctx context.Context, scope Scope) (status Status, err error) {
	db, err := l.open(scope)
	if err != nil {
		return status, err
	}
	pulse, pulseErr := db.Pulse(ctx, scope.Cluster)
	jobs, jobsErr := db.SumJobs(ctx, store.JobFilter{Cluster: scope.Cluster})
	reconciliation, reconciliationErr := db.Reconciliation(ctx)
	lastWrite, writesErr := db.Log(store.ReportedWrites).LastEventID(ctx)
	if err := cmp.Or(pulseErr, jobsErr, reconciliationErr, writesErr); err != nil {
		return status, err
	}
	// The daemons stamp their progress by the wall clock, whatever time they take as now.
	wall := cmp.Or(scope.At, time.Now())
	status.Jobs = JobCounts{Waiting: jobs.All - jobs.Failed, Retrying: jobs.Failed - jobs.Parked, Parked: jobs.Parked}
	status.Stages = slices.Concat([]Stage{eventsStage(pulse, l.now(scope))}, kafkaStages(pulse, wall), []Stage{
		taggerStage(pulse, wall), l.catalogStage(ctx, pulse, wall), feedStage(store.WritesFeed, pulse, &lastWrite, wall),
		reconciliationStage(reconciliation, wall), jobsStage(jobs, status.Jobs, wall),
	})
	return status, nil
}

// since sets the lag, and warns if it is over a limit.
func (s Stage) since(then, now time.Time, limit time.Duration) Stage {
	lag := max(now.Sub(then), 0)
	if s.LagSeconds = new(int64(lag.Seconds())); lag > limit {
		s.State = Warning
	}
	return s
}

func eventsStage(pulse store.Pulse, now time.Time) Stage {
	if pulse.NewestQuery.IsZero() {
		return Stage{Stage: "events", State: Idle, Detail: "no query has been counted"}
	}
	return Stage{Stage: "events", State: OK, Detail: "the newest query counted is of " + pulse.NewestQuery.Format(time.RFC3339)}.
		since(pulse.NewestQuery, now, maxEventSilence)
}

// kafkaStages has one for each topic. Its lag is the age of the backlog's figure, which grows while nobody reads.
func kafkaStages(pulse store.Pulse, now time.Time) (stages []Stage) {
	backlogs, seen := map[string]int64{}, map[string]time.Time{}
	for reader, end := range pulse.Ends {
		parts := strings.Split(reader, "/")
		if parts[0] != "kafka" || len(parts) < 4 || now.Sub(end.Seen) > forgetPartition {
			continue
		}
		topic := parts[len(parts)-2]
		backlogs[topic] += max(end.At-pulse.Positions[reader], 0)
		if oldest, known := seen[topic]; !known || end.Seen.Before(oldest) {
			seen[topic] = end.Seen
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(backlogs)) {
		stage := Stage{Stage: "kafka", State: OK, Backlog: new(backlogs[topic]), Detail: "topic " + topic}.since(seen[topic], now, maxFeedLag)
		if stage.State == Warning {
			stage.Detail += ": no lineage has reached all its partitions since " + seen[topic].Format(time.RFC3339)
		} else if backlogs[topic] > maxKafkaBacklog {
			stage.State = Warning
		}
		stages = append(stages, stage)
	}
	return stages
}

func taggerStage(pulse store.Pulse, now time.Time) Stage {
	stage := Stage{Stage: "tagger", State: OK, Backlog: &pulse.UnsettledTags, Detail: "a tagger holds the lease"}
	switch {
	case pulse.TaggerLease.IsZero():
		stage.State, stage.Detail = Idle, "no tagger has run"
	case pulse.TaggerLease.Before(now):
		stage.State, stage.Detail = Warning, "no tagger is running"
	}
	return stage
}

func (l *Local) catalogStage(ctx context.Context, pulse store.Pulse, now time.Time) Stage {
	// A directory catalog would scan the warehouse and write what it finds, which a read must not do.
	catalog := l.backends.Catalog
	if catalog == nil || metastore.Identity(catalog.Address()) != "thrift" {
		return feedStage(store.CatalogFeed, pulse, nil, now)
	}
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	last, err := catalog.LastEventID(ctx)
	if err == nil {
		return feedStage(store.CatalogFeed, pulse, &last, now)
	}
	stage := feedStage(store.CatalogFeed, pulse, nil, now)
	stage.State, stage.Detail = Warning, err.Error()
	return stage
}

func feedStage(feed string, pulse store.Pulse, last *int64, now time.Time) Stage {
	position, hasBegun := pulse.Positions["invalidator/"+feed]
	if !hasBegun {
		return Stage{Stage: feed, State: Idle, Detail: "no invalidator has run"}
	}
	stage := Stage{Stage: feed, State: Warning, Detail: "the invalidator has not caught up yet"}
	if last != nil {
		stage.Backlog = new(max(*last-position, 0))
	}
	if caughtUp, ok := pulse.CaughtUp[feed]; ok {
		stage.State, stage.Detail = OK, "all changes are applied up to "+caughtUp.Format(time.RFC3339)
		return stage.since(caughtUp, now, maxFeedLag)
	}
	return stage
}

func reconciliationStage(state store.Reconciliation, now time.Time) Stage {
	stage := Stage{Stage: "reconciliation", State: Idle, Detail: "none has finished"}
	if !state.Finished.IsZero() {
		stage.State, stage.Detail = OK, "the last one finished at "+state.Finished.Format(time.RFC3339)
		stage = stage.since(state.Finished, now, lake.Never.Sub(now))
	}
	if state.Requested > state.Done {
		stage.State, stage.Detail = Warning, "one is owed: "+state.Reason
	}
	return stage
}

func jobsStage(jobs store.JobSums, counts JobCounts, now time.Time) Stage {
	stage := Stage{
		Stage: "jobs", State: OK, Backlog: new(int64(jobs.All)),
		Detail: fmt.Sprintf("%d waiting, %d retrying, %d parked", counts.Waiting, counts.Retrying, counts.Parked),
	}
	if jobs.Parked > 0 {
		stage.State = Warning
	}
	if jobs.All == 0 {
		return stage.since(now, now, maxJobWait)
	}
	return stage.since(jobs.FirstDue, now, maxJobWait)
}
