package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/progress"
	"github.com/thermocline/thermocline/services/internal/render"
)

func (a *app) cacheGroup() *cobra.Command {
	return group("cache", "Inspect, load, evict and verify cache nodes: the ring of --node, or all that --server knows",
		a.cacheStatus(),
		a.cacheLoad(),
		a.ringCommand(&cobra.Command{
			Use:     "evict URL",
			Short:   "Drop the pages and versions at or under a location from every node",
			Example: "  thermocline cache evict s3://lake/sales.db/orders",
			Args:    oneLocation,
		}, (*session).evict),
		a.cacheVerify())
}

func (a *app) ringCommand(command *cobra.Command, run func(*session, context.Context, operate.WorkRequest) error) *cobra.Command {
	return a.operation(needsNode, command, func(ctx context.Context, s *session, location []string) error {
		if slices.Contains(location, "") {
			return usagef("the location is empty")
		}
		return run(s, ctx, operate.WorkRequest{Cluster: s.Cluster, Location: strings.Join(location, "")})
	})
}

func oneLocation(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("name one location, such as s3://lake/sales.db/orders")
	}
	return nil
}

// nodeFault knows the S3 port by its error document, which no admin route sends.
func (s *session) nodeFault(err error) error {
	switch {
	case s.local == nil || operate.AsError(err).Code == operate.Invalid:
		return err
	case strings.Contains(err.Error(), "<Error><Code>"):
		return usagef("--node names an S3 endpoint, such as a node's --listen address: give its --admin-listen address")
	}
	return fmt.Errorf("ask --node: %w", err)
}

func (a *app) cacheStatus() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "List the nodes of a ring, as one of them sees it",
		Long: `List the nodes of a ring, as one of them sees it.

A node is up, down, or unsettled: serving, but asking the origin for the version on every read.
A disk is healthy, full or failed.`,
		Example: "  thermocline cache status --node http://cache-1:9101 --disks",
		Args:    cobra.NoArgs,
	}
	byDisk := command.Flags().Bool("disks", false, "list the disks of the nodes that answer")
	return a.operation(needsNode, command, func(ctx context.Context, s *session, _ []string) error {
		found, err := s.operator.Nodes(ctx, operate.NodesRequest{Cluster: s.Cluster, Paging: everything})
		if err != nil {
			return s.nodeFault(err)
		}
		nodes := render.Rows{Columns: []string{"node", "address", "state", "used", "capacity", "fault"}}
		disks := render.Rows{Columns: []string{"node", "disk", "state", "used", "capacity", "fault"}}
		for _, node := range found.Items {
			nodes.Add(node.Node, node.Address, node.State, node.Used, node.Capacity, node.Fault)
			for _, disk := range node.Disks {
				disks.Add(node.Node, disk.Path, disk.State, render.Bytes(disk.UsedBytes), render.Bytes(disk.CapacityBytes), disk.Fault)
			}
		}
		if *byDisk {
			return s.write(disks, "No node answers.")
		}
		return s.write(nodes, "No node has reported.")
	})
}

func (a *app) cacheLoad() *cobra.Command {
	command := &cobra.Command{
		Use:   "load URL",
		Short: "Read the admitted files at or under a location into the ring",
		Long: `Read the admitted files at or under a location into the ring.

With --where it reads only those that "thermocline files" lists, and also takes DB.TABLE.`,
		Example: `  thermocline cache load s3://lake/sales.db/orders/dt=2026-12-01
  thermocline cache load s3://lake/sales.db/orders --where "city = 'Lyon'"`,
		Args: oneLocation,
	}
	s := &session{app: a}
	condition := s.conditionFlags(command)
	command.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		if condition.Where != "" {
			s.target, err = asTarget(args[0])
		}
		return err
	}
	return s.operation(needsNode, command, func(ctx context.Context, s *session, location []string) error {
		if location[0] == "" {
			return usagef("the location is empty")
		}
		if condition.Where != "" {
			// The load chooses again, from the statistics that this leaves in memory.
			selection, err := s.choose(ctx, condition.Query(s.target))
			if err != nil {
				return err
			}
			s.tellRuledOut(selection)
		}
		return s.load(ctx, operate.WorkRequest{Cluster: s.Cluster, Location: cmp.Or(s.target, location[0])}, *condition)
	})
}

func (s *session) load(ctx context.Context, request operate.WorkRequest, only config.Condition) error {
	reports, err := s.follow(ctx, "loading", func(ctx context.Context, request operate.WorkRequest, report func(nodeapi.Progress)) error {
		return s.operator.Load(ctx, operate.LoadRequest{WorkRequest: request, Where: only.Where, TimeZone: only.TimeZone, ReadOptimized: only.ReadOptimized}, report)
	}, request)
	if err != nil {
		return err
	}
	rows := render.Rows{Columns: []string{"node", "address", "files", "bytes", "fault"}}
	for _, report := range reports {
		rows.Add(report.Node, report.Address, int(report.Files), render.Bytes(report.Bytes), report.Fault)
	}
	if !slices.ContainsFunc(reports, func(p nodeapi.Progress) bool { return p.Files > 0 || p.Fault != "" }) {
		kind := "data"
		if only.Where != "" {
			kind = "matching"
		}
		s.tell("Nothing was loaded: the location holds no %s file that the nodes admit.", kind)
	}
	return s.conclude(rows, reports)
}

func (s *session) evict(ctx context.Context, request operate.WorkRequest) error {
	reports, err := s.follow(ctx, "evicting", s.operator.Evict, request)
	if err != nil {
		return err
	}
	rows := render.Rows{Columns: []string{"node", "address", "bytes", "fault"}}
	for _, report := range reports {
		rows.Add(report.Node, report.Address, render.Bytes(report.Bytes), report.Fault)
	}
	return s.conclude(rows, reports)
}

// ringWork is a load or an eviction on every node.
type ringWork func(context.Context, operate.WorkRequest, func(nodeapi.Progress)) error

// follow shows the progress of some work, and returns each node's last report.
func (s *session) follow(ctx context.Context, label string, work ringWork, request operate.WorkRequest) (reports []nodeapi.Progress, err error) {
	bar := progress.Bar(s.stderr, label, -1, progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true))
	defer func() { _ = bar.Finish() }()
	var done int
	err = work(ctx, request, func(report nodeapi.Progress) {
		at := slices.IndexFunc(reports, func(p nodeapi.Progress) bool { return p.Member == report.Member })
		if at < 0 {
			at, reports = len(reports), append(reports, nodeapi.Progress{})
		}
		if report.Done {
			done++
		}
		bar.Describe(fmt.Sprintf("%s, %d of %d nodes done", label, done, len(reports)))
		_ = bar.Add64(report.Bytes - reports[at].Bytes) // only the terminal can fail
		reports[at] = report
	})
	if err != nil {
		return nil, s.nodeFault(err)
	}
	slices.SortStableFunc(reports, func(a, b nodeapi.Progress) int { return strings.Compare(a.Node, b.Node) })
	return reports, nil
}

func (s *session) conclude(rows render.Rows, reports []nodeapi.Progress) error {
	if err := rows.Write(s.stdout, s.Output); err != nil {
		return err
	}
	nodes := len(reports)
	if failed := slices.DeleteFunc(reports, func(p nodeapi.Progress) bool { return p.Fault == "" }); len(failed) > 0 {
		return fmt.Errorf("%d of %d nodes did not finish; %s: %s", len(failed), nodes, failed[0].Address, failed[0].Fault)
	}
	return nil
}
