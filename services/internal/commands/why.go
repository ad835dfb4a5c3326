package commands

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/render"
	"github.com/thermocline/thermocline/services/internal/why"
	"github.com/thermocline/thermocline/tagger"
)

func (a *app) why() *cobra.Command {
	command := &cobra.Command{
		Use:   "why",
		Short: "Say whether a table or a partition is cached for each cluster, and why",
		Long: `Say whether a table or a partition is cached for each cluster, and why.

It goes by the settings of the last plan that was applied, unless --budget, --min-heat or a rule is set.`,
		Example: "  thermocline why sales.orders/dt=2026-12-01",
	}
	var settings config.Policy
	settings.Flags(command.Flags())
	return a.targetCommand(command, func(command *cobra.Command, config tagger.Config, target lake.Partition) error {
		ctx := command.Context()
		if err := lakeview.Find(ctx, config.Catalog, target); err != nil {
			return err
		}
		if slices.ContainsFunc([]string{"budget", "min-heat", "always", "never", "quota", "remote"}, command.Flags().Changed) {
			config.Options = &settings.Options
		}
		planner := config.Planner()
		var done func()
		planner.Progress, done = a.showProgress("planning tables")
		outcome, err := planner.Explain(ctx, target)
		if done(); err != nil {
			return err
		}
		inquiry := why.Inquiry{Store: config.Store.Reader, Catalog: config.Catalog, Plan: outcome.Plan, Request: outcome.Request, History: outcome.History, Tags: outcome.Tags}
		if a.Output == "table" {
			for _, cluster := range slices.Sorted(maps.Keys(outcome.Clusters)) {
				if err := inquiry.Tell(ctx, a.stdout, cluster); err != nil {
					return err
				}
			}
			return nil
		}
		rows := newPartitionRows("tagged", "expires", "action", "bytes", "heat", "forecast", "rank", "cut", "reason")
		for _, answer := range inquiry.Answers("") {
			rows.add(answer.Cluster, answer.Partition, answer.Tagged, answer.Until, string(answer.Action), render.Bytes(answer.Bytes),
				answer.Heat, answer.Forecast, answer.Rank, outcome.Clusters[answer.Cluster].Chosen, answer.Reason)
		}
		return rows.Write(a.stdout, a.Output)
	})
}
