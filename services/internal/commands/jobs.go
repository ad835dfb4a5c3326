package commands

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/render"
)

// jobsInTable is what a person can use. A queue may hold millions.
const jobsInTable = 1000

func (a *app) jobsList() *cobra.Command {
	command := &cobra.Command{
		Use:   "list [CACHE]",
		Short: "List the loads and evictions that are not done, parked ones first",
		Long: `List the loads and evictions that are not done, parked ones first.

A job is waiting, retrying after an error, or parked after many. A table shows the first 1,000 jobs;
JSON and CSV show all.`,
		Example: "  thermocline jobs list --parked",
		Args:    cobra.MaximumNArgs(1),
	}
	parked := command.Flags().Bool("parked", false, "only the jobs that are parked")
	return a.operation(needsStore, command, func(ctx context.Context, s *session, cache []string) error {
		request := operate.JobsRequest{Cluster: s.Cluster, Cache: strings.Join(cache, ""), Parked: *parked, Paging: everything}
		if s.Output == "table" {
			request.Limit = jobsInTable
		}
		jobs, err := s.operator.Jobs(ctx, request)
		if err != nil {
			return err
		}
		if jobs.Next != "" {
			defer s.tell("There are more; --output csv or json shows all.")
		}
		return s.write(jobRows(jobs.Items), "There are no such jobs.")
	})
}

func (a *app) jobsRetry() *cobra.Command {
	return a.operation(needsStore, &cobra.Command{
		Use:     "retry [CACHE]",
		Short:   "Have the jobs that failed, parked or not, tried again now, and list the first 1,000 as they were",
		Example: "  thermocline jobs retry --cluster bi",
		Args:    cobra.MaximumNArgs(1),
	}, func(ctx context.Context, s *session, cache []string) error {
		retried, err := s.operator.Retry(ctx, operate.RetryRequest{Cluster: s.Cluster, Cache: strings.Join(cache, ""), Limit: jobsInTable})
		if err != nil {
			return err
		}
		if retried.Total > len(retried.Items) {
			defer s.tell("These are the first of %d, and all are due again.", retried.Total)
		} else if retried.Total > 0 && s.Output == "table" {
			defer s.tell("They are due again, and a running invalidator will try them now.")
		}
		return s.write(jobRows(retried.Items), "No job has failed.")
	})
}

func jobRows(jobs []operate.Job) render.Rows {
	rows := render.Rows{Columns: []string{"cluster", "cache", "location", "action", "state", "attempts", "due", "error"}}
	for _, job := range jobs {
		rows.Add(job.Cluster, job.Cache, string(job.Location), job.Action, job.State, job.Attempts, job.Due.Format(time.RFC3339), job.Error)
	}
	return rows
}
