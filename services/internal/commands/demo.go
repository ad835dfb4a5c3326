package commands

import (
	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/services/internal/demo"
)

func (a *app) demo() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Run the whole loop on a generated lake",
		Long: `Run the whole loop on a generated lake, with a week of synthetic queries.

It needs no server, uses no store or catalog of yours, and removes its temporary folder.`,
		Example: "  thermocline demo",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return demo.Run(command.Context(), a.stdout, a.runningClock(), a.logger("error"))
		},
	}
}
