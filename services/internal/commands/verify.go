package commands

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/render"
)

func (a *app) cacheVerify() *cobra.Command {
	return a.ringCommand(&cobra.Command{
		Use:   "verify [URL]",
		Short: "Compare the cached bytes with the origin's, under a location or everywhere",
		Long: `Compare the cached bytes with the origin's, under a location or everywhere.

It fails if a page differs from the same version in the origin, which drops its file, or if a file
could not be compared. A changed file is no fault, since pages are served by version. Nor is a
damaged page, which fails its checksum and so is never served.`,
		Example: "  thermocline cache verify s3://lake/sales.db/orders --node http://cache-1:9101",
		Args:    cobra.MaximumNArgs(1),
	}, (*session).verify)
}

func (s *session) verify(ctx context.Context, request operate.WorkRequest) error {
	brief := func(v nodeapi.Verification) nodeapi.Progress {
		return nodeapi.Progress{Member: v.Member, Loaded: nodeapi.Loaded{Bytes: v.Bytes}, Done: v.Done, Fault: v.Fault}
	}
	last := map[nodeapi.Member]nodeapi.Verified{}
	reports, err := s.follow(ctx, "verifying", func(ctx context.Context, request operate.WorkRequest, report func(nodeapi.Progress)) error {
		return s.operator.Verify(ctx, request, func(v nodeapi.Verification) {
			last[v.Member] = v.Verified
			report(brief(v))
		})
	}, request)
	if err != nil {
		return err
	}
	var differing, unread int64
	rows := render.Rows{Columns: []string{"node", "address", "files", "bytes", "changed_files", "differing_pages", "damaged_pages", "unread_files", "fault"}}
	for _, report := range reports {
		v := last[report.Member]
		rows.Add(report.Node, report.Address, int(v.Files), render.Bytes(v.Bytes), int(v.ChangedFiles), int(v.DifferingPages), int(v.DamagedPages), int(v.UnreadFiles), report.Fault)
		differing, unread = differing+v.DifferingPages, unread+v.UnreadFiles
		for _, file := range slices.Sorted(slices.Values(v.Differing)) {
			s.tell("%s held other bytes than the origin for %s, and has dropped it.", report.Node, file)
		}
	}
	switch err := s.conclude(rows, reports); {
	case differing > 0:
		return fmt.Errorf("pages that differed from the origin: %d", differing)
	case err == nil && unread > 0:
		return fmt.Errorf("files that could not be read from the origin: %d", unread)
	default:
		return err
	}
}
