package commands

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/policy"
)

func (a *app) heat() *cobra.Command {
	return &cobra.Command{
		Use:   "heat",
		Short: "List the partitions read in the last seven days, hottest first",
		Long: `List the partitions read in the last seven days, hottest first.

An access is one query reading one partition, and heat is the accesses divided by seven.
The partition "*" stands for scans whose events do not name their partitions.`,
		Example: "  thermocline heat --cluster bi --output csv",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			db, err := a.connectStore(command.Context())
			if err != nil {
				return err
			}
			now := a.now()
			history, err := lakeview.History(command.Context(), db.Reader, a.Cluster, now, policy.Window)
			if err != nil {
				return err
			}
			rows := newPartitionRows("accesses", "heat")
			for _, usage := range history.Hottest(now) {
				rows.add(usage.Cluster, usage.Partition, usage.Accesses, usage.Heat())
			}
			return a.print(rows, "No reads in the seven days before "+now.Format(time.RFC3339)+" in "+db.String()+". --at looks at another time.")
		},
	}
}
