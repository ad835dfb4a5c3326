package commands

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/progress"
	"github.com/thermocline/thermocline/services/internal/render"
	"github.com/thermocline/thermocline/tagger"
)

func (a *app) tagPlan() *cobra.Command {
	return a.planCommand(false, &cobra.Command{
		Use:     "plan",
		Short:   "Show which tags would be set, kept and removed, and why",
		Example: "  thermocline tag plan --catalog thrift://metastore:9083 --budget 2TiB",
	})
}

func (a *app) tagApply() *cobra.Command {
	return a.planCommand(true, &cobra.Command{
		Use:     "apply",
		Short:   "Write the plan's tags to the catalog, and queue their loads and evictions",
		Example: "  thermocline tag apply --catalog thrift://metastore:9083 --min-heat 5",
	})
}

func (a *app) planCommand(apply bool, command *cobra.Command) *cobra.Command {
	var (
		settings config.Policy
		storage  config.Storage
	)
	settings.Flags(command.Flags())
	storage.Flags(command.Flags())
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error {
		config, err := a.taggerConfig(command.Context(), storage)
		if err != nil {
			return err
		}
		config.Options = &settings.Options
		planner := config.Planner()
		var done func()
		planner.Progress, done = a.showProgress("planning tables")
		run := planner.Plan
		if apply {
			run = planner.Apply
		}
		outcome, err := run(command.Context())
		if done(); err != nil {
			return err
		}
		a.noteOtherSettings(outcome.Request, outcome.Applied)
		if a.summarize(outcome.Plan, outcome.Request); apply {
			a.noteObserved(outcome.Request)
		}
		return a.printSteps(outcome.Steps, `Nothing is tagged, and nothing in the catalog is hot enough and fits. See "thermocline heat" and "thermocline why".`)
	}
	return command
}

// taggerConfig connects to the store. Without --catalog it takes the one that the last plan was applied to.
func (a *app) taggerConfig(ctx context.Context, storage config.Storage) (config tagger.Config, err error) {
	config = tagger.Config{Storage: lakeview.NewStorage(storage.Options), Cluster: a.Cluster, Now: a.now, Log: a.logger("warn")}
	if config.Store, err = a.connectStore(ctx); err != nil {
		return config, err
	}
	applied, err := tags.ReadApplied(ctx, config.Store.Reader)
	if err != nil {
		return config, err
	}
	a.Catalog = cmp.Or(a.Catalog, applied.Catalog)
	config.Catalog, err = a.openCatalog(config.Store)
	return config, err
}

func (a *app) showProgress(label string) (update func(done, total int), finish func()) {
	bar := progress.Bar(a.stderr, label, 1)
	return func(done, total int) {
		bar.ChangeMax(total + 1)
		_ = bar.Set(done) // a bar that cannot be drawn is no failure
	}, func() { _ = bar.Finish() }
}

// summarize tells a person how full each budget is.
func (a *app) summarize(plan policy.Plan, request policy.Request) {
	for _, cluster := range slices.Sorted(maps.Keys(plan.Clusters)) {
		if budget := request.Clusters[cluster].Budget; budget != policy.NoBudget && a.Output == "table" {
			fmt.Fprintf(a.stderr, "%s: %s of a budget of %s.\n", cluster, humanize.IBytes(uint64(plan.Clusters[cluster].Bytes)), humanize.IBytes(uint64(budget)))
		}
	}
}

// noteOtherSettings keeps a command without the daemon's settings from passing for the daemon's plan.
func (a *app) noteOtherSettings(request policy.Request, last tags.Applied) {
	for _, cluster := range slices.Sorted(maps.Keys(request.Clusters)) {
		if before, wasApplied := last.Clusters[cluster]; wasApplied && before.String() != request.Clusters[cluster].String() {
			fmt.Fprintf(a.stderr, "%s: this plan goes by %s, and the last one applied went by %s.\n", cluster, request.Clusters[cluster], before)
		}
	}
}

func (a *app) noteObserved(request policy.Request) {
	for _, cluster := range slices.Sorted(maps.Keys(request.Clusters)) {
		if request.Clusters[cluster].Mode == policy.Observe {
			fmt.Fprintf(a.stderr, "%s is in the mode observe, so its tags were not changed.\n", cluster)
		}
	}
}

func (a *app) printSteps(steps []policy.Step, emptyHint string) error {
	rows := newPartitionRows("action", "bytes", "expires", "reason")
	for _, step := range steps {
		rows.add(step.Cluster, step.Partition, string(step.Action), render.Bytes(step.Bytes), lake.FormatExpiry(step.Expires), step.Reason)
	}
	return a.print(rows, emptyHint)
}

func (a *app) tagList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the tags",
		Example: "  thermocline tag list --cluster bi",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			db, err := a.connectStore(command.Context())
			if err != nil {
				return err
			}
			all, err := db.Tags(command.Context(), a.Cluster)
			if err != nil {
				return err
			}
			rows := newPartitionRows("expires", "reason")
			waiting := 0
			for _, tag := range all {
				if tag.State == store.ToRemove || tag.Location == "" {
					waiting++
				}
				if tag.State == store.ToRemove {
					tag.Reason = "being removed: " + tag.Reason
				}
				if tag.Location != "" {
					rows.add(tag.Cluster, tag.Partition, lake.FormatExpiry(tag.Expires), tag.Reason)
				}
			}
			if waiting > 0 {
				fmt.Fprintf(a.stderr, "Tags that are still to be written to the catalog, or removed from it: %d.\n", waiting)
			}
			return a.print(rows, "Nothing is tagged in "+db.String()+".")
		},
	}
}
