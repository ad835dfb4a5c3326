package commands

import (
	"fmt"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/services/internal/demo"
)

func (a *app) demo() *cobra.Command {
	var (
		serve bool
		port  uint16
	)
	command := &cobra.Command{
		Use:   "demo",
		Short: "Run the whole loop on a generated lake",
		Long: `Run the whole loop on a generated lake, with a week of synthetic queries.

With --serve it keeps running on live synthetic traffic, and prints the address of its dashboard.
It needs no server, uses no store or catalog of yours, and removes its temporary folder.`,
		Example: "  thermocline demo\n  thermocline demo --serve",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if !serve {
				if port != 0 {
					return usagef("--dashboard-port needs --serve")
				}
				return demo.Run(command.Context(), a.stdout, a.runningClock(), a.logger("error"))
			}
			admin, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(int(port)))
			if err != nil {
				return fmt.Errorf("--dashboard-port: %w", err)
			}
			a.opened = append(a.opened, admin)
			return demo.Serve(command.Context(), a.stdout, admin, a.runningClock(), a.logger("error"))
		},
	}
	command.Flags().BoolVar(&serve, "serve", false, "keep running, with a dashboard")
	command.Flags().Uint16Var(&port, "dashboard-port", 0, "the dashboard's `port` on loopback; a free one if 0")
	return command
}
