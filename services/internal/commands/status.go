package commands

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/render"
)

func (a *app) status() *cobra.Command {
	return a.operation(mayUseCatalog, &cobra.Command{
		Use:   "status",
		Short: "Show how far behind each stage is, and sum up the jobs and the nodes",
		Long: `Show how far behind each stage is, and sum up the jobs and the nodes.

A stage is ok, has a warning, or is idle if it has never run. Each bypass, pause and leave that is
on has a row too. The exit status is 0 whatever the rows say.`,
		Example: "  thermocline status --server https://thermocline:9200 --token-file read.token",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		status, err := s.operator.Status(ctx, s.scope())
		if err != nil {
			return err
		}
		rows := render.Rows{Columns: []string{"stage", "state", "backlog", "lag_seconds", "detail"}}
		for _, stage := range append(status.Stages, nodesStage(status.Nodes)) {
			rows.Add(stage.Stage, stage.State, optional(stage.Backlog), optional(stage.LagSeconds), stage.Detail)
		}
		for _, on := range status.Switches {
			rows.Add(on.Kind, operate.Warning, nil, nil, on.Detail)
		}
		return rows.Write(s.stdout, s.Output)
	})
}

func optional(number *int64) any {
	if number == nil {
		return nil
	}
	return int(*number)
}

func nodesStage(nodes operate.NodeCounts) operate.Stage {
	if nodes.Up+nodes.Unsettled+nodes.Down == 0 {
		return operate.Stage{Stage: "nodes", State: operate.Idle, Detail: "none has reported"}
	}
	stage := operate.Stage{Stage: "nodes", State: operate.OK, Detail: fmt.Sprintf("%d up, %d unsettled, %d down; %s of %s used; faulty disks: %d",
		nodes.Up, nodes.Unsettled, nodes.Down, humanize.IBytes(uint64(nodes.Used)), humanize.IBytes(uint64(nodes.Capacity)), nodes.FaultyDisks)}
	if nodes.Unsettled+nodes.Down+nodes.FaultyDisks > 0 {
		stage.State = operate.Warning
	}
	return stage
}
