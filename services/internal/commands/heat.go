package commands

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/services/internal/operate"
)

func (a *app) heat() *cobra.Command {
	return a.operation(needsStore, &cobra.Command{
		Use:   "heat",
		Short: "List the partitions read in the last seven days, hottest first",
		Long: `List the partitions read in the last seven days, hottest first.

An access is one query reading one partition, and heat is the accesses divided by seven.
The partition "*" stands for scans whose events do not name their partitions.`,
		Example: "  thermocline heat --cluster bi --output csv",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		heat, err := s.operator.Heat(ctx, operate.ListRequest{Scope: s.scope(), Paging: everything})
		if err != nil {
			return err
		}
		rows := newPartitionRows("accesses", "heat")
		for _, usage := range heat.Items {
			rows.add(usage.Cluster, usage.Lake(), usage.Accesses, usage.Heat)
		}
		return s.print(rows, "No reads in the seven days before "+heat.At.Format(time.RFC3339)+" in "+heat.Store+". --at looks at another time.")
	})
}
