package commands

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/services/internal/render"
)

// jobsInTable is what a person can use. A queue may hold millions.
const jobsInTable = 1000

func (a *app) jobsList() *cobra.Command {
	var filter store.JobFilter
	command := &cobra.Command{
		Use:   "list [CACHE]",
		Short: "List the loads and evictions that are not done, parked ones first",
		Long: `List the loads and evictions that are not done, parked ones first.

A job is waiting, retrying after an error, or parked after many. A table shows the first 1,000 jobs;
JSON and CSV show all.`,
		Example: "  thermocline jobs list --parked",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			db, clusters, err := a.chooseJobs(command.Context(), &filter, args)
			if err != nil {
				return err
			}
			jobs, err := db.Jobs(command.Context(), filter, a.jobsLimit())
			if err != nil {
				return err
			}
			return a.printJobs(jobs, clusters, "There are no such jobs.")
		},
	}
	command.Flags().BoolVar(&filter.Parked, "parked", false, "only the jobs that are parked")
	return command
}

func (a *app) jobsRetry() *cobra.Command {
	filter := store.JobFilter{Failed: true}
	return &cobra.Command{
		Use:     "retry [CACHE]",
		Short:   "Have the jobs that failed, parked or not, tried again now, and list them as they were",
		Example: "  thermocline jobs retry --cluster bi",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			db, clusters, err := a.chooseJobs(ctx, &filter, args)
			if err != nil {
				return err
			}
			var jobs []store.Job
			err = db.Update(ctx, func(tx *store.Tx) (err error) {
				if err := tx.LockJobs(ctx); err != nil {
					return err
				}
				if jobs, err = tx.Jobs(ctx, filter, a.jobsLimit()); err != nil {
					return err
				}
				return tx.RetryJobs(ctx, filter)
			})
			if err != nil {
				return err
			}
			if err = a.printJobs(jobs, clusters, "No job has failed."); err == nil && len(jobs) > 0 && a.Output == "table" {
				fmt.Fprintln(a.stderr, "They are due again, and a running invalidator will try them now.")
			}
			return err
		},
	}
}

// chooseJobs completes a filter, and returns each cache's cluster.
func (a *app) chooseJobs(ctx context.Context, filter *store.JobFilter, cache []string) (*store.Store, map[string]string, error) {
	db, err := a.connectStore(ctx)
	if err != nil {
		return nil, nil, err
	}
	caches, err := db.Caches(ctx)
	if err != nil {
		return nil, nil, err
	}
	clusters := map[string]string{}
	for _, known := range caches {
		clusters[known.Name] = known.Cluster
	}
	if filter.Cluster = a.Cluster; len(cache) > 0 {
		filter.Cache = cache[0]
		if !slices.ContainsFunc(caches, func(known store.Cache) bool { return known.Name == filter.Cache }) {
			return nil, nil, fmt.Errorf(`no cache is called %q; "thermocline jobs list" names those that have jobs`, filter.Cache)
		}
	}
	return db, clusters, nil
}

func (a *app) jobsLimit() int {
	if a.Output == "table" {
		return jobsInTable + 1
	}
	return math.MaxInt
}

func (a *app) printJobs(jobs []store.Job, clusters map[string]string, emptyHint string) error {
	if a.Output == "table" && len(jobs) == 0 {
		fmt.Fprintln(a.stderr, emptyHint)
		return nil
	}
	if len(jobs) == a.jobsLimit() {
		jobs = jobs[:jobsInTable]
		defer fmt.Fprintln(a.stderr, "There are more; --output csv or json shows all.")
	}
	rows := render.Rows{Columns: []string{"cluster", "cache", "location", "action", "state", "attempts", "due", "error"}}
	for _, job := range jobs {
		rows.Add(clusters[job.Cache], job.Cache, string(job.Location), jobAction(job), jobState(job), job.Attempts, job.Due.Format(time.RFC3339), job.LastError)
	}
	return rows.Write(a.stdout, a.Output)
}

func jobAction(job store.Job) string {
	if !job.Evict {
		return "load"
	}
	action := "evict"
	if job.Refresh {
		action = "refresh"
	}
	if job.Load {
		action += "+load"
	}
	return action
}

func jobState(job store.Job) string {
	switch {
	case job.Parked:
		return "parked"
	case job.LastError != "":
		return "retrying"
	default:
		return "waiting"
	}
}
