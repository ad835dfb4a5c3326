package commands

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/render"
	"github.com/thermocline/thermocline/tagger"
)

func (a *app) tagPlan() *cobra.Command {
	return a.planCommand(false, &cobra.Command{
		Use:     "plan",
		Short:   "Show which tags would be set, kept and removed, and why",
		Example: "  thermocline tag plan --catalog thrift://metastore:9083 --min-heat 5",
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
	var policy config.Policy
	policy.Flags(command.Flags())
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error {
		db, err := a.openStore()
		if err != nil {
			return err
		}
		catalog, err := a.openCatalog(db)
		if err != nil {
			return err
		}
		if err := db.Migrate(command.Context()); err != nil {
			return err
		}
		run := tagger.Plan
		if apply {
			run = tagger.Apply
		}
		steps, err := run(command.Context(), tagger.Config{
			Store: db, Catalog: catalog, Cluster: a.Cluster, MinHeat: policy.MinHeat, Now: a.now, Log: a.logger("warn"),
		})
		if err != nil {
			return err
		}
		rows := newPartitionRows("action", "bytes", "expires", "reason")
		for _, step := range steps {
			rows.add(step.Cluster, step.Partition, string(step.Action), render.Bytes(step.Bytes), lake.FormatExpiry(step.Expires), step.Reason)
		}
		return a.print(rows, fmt.Sprintf(`Nothing is tagged, and no partition in the catalog has a heat of %g. See "thermocline heat".`, policy.MinHeat))
	}
	return command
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
			tags, err := db.Tags(command.Context(), a.Cluster)
			if err != nil {
				return err
			}
			rows := newPartitionRows("expires", "reason")
			for _, tag := range tags {
				if tag.Location != "" {
					rows.add(tag.Cluster, tag.Partition, lake.FormatExpiry(tag.Expires), tag.Reason)
				}
			}
			if waiting := len(tags) - len(rows.Cells); waiting > 0 {
				fmt.Fprintf(a.stderr, "Tags that are still to be written to the catalog: %d.\n", waiting)
			}
			return a.print(rows, "Nothing is tagged.")
		},
	}
}
