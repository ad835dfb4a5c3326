package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/operate"
)

func (a *app) why() *cobra.Command {
	command := &cobra.Command{
		Use:   "why",
		Short: "Say whether a table or a partition is cached for each cluster, and why",
		Long: `Say whether a table or a partition is cached for each cluster, and why.

It goes by the settings of the last plan that was applied, unless --budget, --min-heat or a rule is set.`,
		Example: "  thermocline why sales.orders/dt=2026-12-01",
	}
	var settings config.PolicyText
	settings.Flags(command.Flags())
	return a.targetCommand(command, func(ctx context.Context, s *session, target string) error {
		request := operate.WhyRequest{PlanScope: s.planScope(), Target: target, PolicyText: settings}
		if s.Output != "table" {
			request.Paging = everything
		}
		done := s.showPlanning()
		explanation, err := s.operator.Why(ctx, request)
		if done(); err != nil {
			return err
		}
		if s.Output == "table" {
			for _, story := range explanation.Stories {
				if err := story.Write(s.stdout); err != nil {
					return err
				}
			}
			return nil
		}
		rows := newPartitionRows("tagged", "expires", "action", "bytes", "heat", "forecast", "rank", "cut", "reason")
		for _, answer := range explanation.Items {
			rows.add(answer.Cluster, answer.Lake(), answer.Tagged, answer.Expires, answer.Action, answer.Bytes,
				answer.Heat, answer.Forecast, answer.Rank, answer.Cut, answer.Reason)
		}
		return rows.Write(s.stdout, s.Output)
	})
}
