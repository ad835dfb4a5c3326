package commands

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/operate"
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
	var settings config.PolicyText
	settings.Flags(command.Flags())
	command.Args = cobra.NoArgs
	command.Long = command.Short + ".\n\nWith --server and no settings, it goes by those of the server's tagger, if it runs one."
	return a.operation(needsCatalog, command, func(ctx context.Context, s *session, _ []string) error {
		run := s.operator.Plan
		if apply {
			run = s.operator.Apply
		}
		done := s.showPlanning()
		plan, err := run(ctx, operate.PlanRequest{PlanScope: s.planScope(), PolicyText: settings, Defaults: true, Paging: everything})
		if done(); err != nil {
			return err
		}
		if s.summarize(plan); apply {
			s.noteObserved(plan)
		}
		return s.printSteps(plan, `Nothing is tagged, and nothing in the catalog is hot enough and fits. See "thermocline heat" and "thermocline why".`)
	})
}

// summarize keeps a command without the daemon's settings from passing for the daemon's plan, and tells
// a person how full each budget is.
func (s *session) summarize(plan operate.Plan) {
	for _, c := range plan.Clusters {
		if c.LastSettings != "" && c.LastSettings != c.Settings {
			s.tell("%s: this plan goes by %s, and the last one applied went by %s.", c.Cluster, c.Settings, c.LastSettings)
		}
	}
	for _, c := range plan.Clusters {
		if c.Budget != policy.NoBudget && s.Output == "table" {
			s.tell("%s: %s of a budget of %s.", c.Cluster, humanize.IBytes(uint64(c.Bytes)), humanize.IBytes(uint64(c.Budget)))
		}
	}
}

func (s *session) noteObserved(plan operate.Plan) {
	for _, c := range plan.Clusters {
		if c.Mode == policy.Observe {
			s.tell("%s is in the mode observe, so its tags were not changed.", c.Cluster)
		}
	}
}

func (s *session) printSteps(plan operate.Plan, emptyHint string) error {
	rows := newPartitionRows("action", "bytes", "expires", "reason")
	for _, step := range plan.Items {
		rows.add(step.Cluster, step.Lake(), step.Action, step.Bytes, step.Expires, step.Reason)
	}
	return s.print(rows, emptyHint)
}

func (a *app) tagList() *cobra.Command {
	return a.operation(needsStore, &cobra.Command{
		Use:     "list",
		Short:   "List the tags",
		Example: "  thermocline tag list --cluster bi",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		tags, err := s.operator.Tags(ctx, operate.ListRequest{Scope: s.scope(), Paging: everything})
		if err != nil {
			return err
		}
		rows := newPartitionRows("expires", "reason")
		for _, tag := range tags.Items {
			if tag.Removing {
				tag.Reason = "being removed: " + tag.Reason
			}
			rows.add(tag.Cluster, tag.Lake(), tag.Expires, tag.Reason)
		}
		if tags.Waiting > 0 {
			s.tell("Tags that are still to be written to the catalog, or removed from it: %d.", tags.Waiting)
		}
		return s.print(rows, "Nothing is tagged in "+tags.Store+".")
	})
}
