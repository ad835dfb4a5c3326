package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/progress"
	"github.com/thermocline/thermocline/services/internal/render"
)

// ringCommands work on a whole ring, through any one of its nodes.
type ringCommands struct {
	*app
	settings config.Ring
}

// ringWork is a load or an eviction on every node.
type ringWork func(nodeapi.Client, context.Context, lake.Location, func(nodeapi.Progress)) error

func (a *app) cacheGroup() *cobra.Command {
	c := &ringCommands{app: a}
	commands := []*cobra.Command{{
		Use:   "status",
		Short: "List the nodes of a ring, as one of them sees it",
		Long: `List the nodes of a ring, as one of them sees it.

A node is up, down, or unsettled: serving, but asking the origin for the version on every read.`,
		Example: "  thermocline cache status --node http://cache-1:9101",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return c.status(command.Context()) },
	}, {
		Use:     "load URL",
		Short:   "Read the admitted files at or under a location into the ring",
		Example: "  thermocline cache load s3://lake/sales.db/orders/dt=2026-12-01",
		Args:    oneLocation,
		RunE:    func(command *cobra.Command, args []string) error { return c.load(command.Context(), args[0]) },
	}, {
		Use:     "evict URL",
		Short:   "Drop the pages and versions at or under a location from every node",
		Example: "  thermocline cache evict s3://lake/sales.db/orders",
		Args:    oneLocation,
		RunE:    func(command *cobra.Command, args []string) error { return c.evict(command.Context(), args[0]) },
	}}
	for _, command := range commands {
		c.settings.Flags(command.Flags())
	}
	return group("cache", "Inspect, load and evict a ring of cache nodes", commands...)
}

func oneLocation(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("name one location, such as s3://lake/sales.db/orders")
	}
	return nil
}

// nodeFault knows the S3 port by its error document, which no admin route sends.
func nodeFault(err error) error {
	if strings.Contains(err.Error(), "<Error><Code>") {
		return usagef("--node names an S3 endpoint, such as a node's --listen address: give its --admin-listen address")
	}
	return fmt.Errorf("ask --node: %w", err)
}

func (c *ringCommands) status(ctx context.Context) error {
	statuses, err := nodeapi.Client{URL: c.settings.Node}.Status(ctx)
	if err != nil {
		return nodeFault(err)
	}
	rows := render.Rows{Columns: []string{"node", "address", "state", "used", "capacity", "fault"}}
	for _, status := range statuses {
		if status.State == nodeapi.Down {
			status.UsedBytes = -1
		}
		if status.CapacityBytes == 0 {
			status.CapacityBytes = -1
		}
		rows.Add(status.Node, status.Address, status.State, render.Bytes(status.UsedBytes), render.Bytes(status.CapacityBytes), status.Fault)
	}
	return rows.Write(c.stdout, c.Output)
}

func (c *ringCommands) load(ctx context.Context, address string) error {
	reports, err := c.follow(ctx, "loading", nodeapi.Client.LoadAll, address)
	if err != nil {
		return err
	}
	rows := render.Rows{Columns: []string{"node", "address", "files", "bytes", "fault"}}
	for _, report := range reports {
		rows.Add(report.Node, report.Address, int(report.Files), render.Bytes(report.Bytes), report.Fault)
	}
	if !slices.ContainsFunc(reports, func(p nodeapi.Progress) bool { return p.Files > 0 || p.Fault != "" }) {
		fmt.Fprintln(c.stderr, "Nothing was loaded: the location holds no data file that the nodes admit.")
	}
	return c.conclude(rows, reports)
}

func (c *ringCommands) evict(ctx context.Context, address string) error {
	reports, err := c.follow(ctx, "evicting", nodeapi.Client.EvictAll, address)
	if err != nil {
		return err
	}
	rows := render.Rows{Columns: []string{"node", "address", "bytes", "fault"}}
	for _, report := range reports {
		rows.Add(report.Node, report.Address, render.Bytes(report.Bytes), report.Fault)
	}
	return c.conclude(rows, reports)
}

// follow shows the progress of some work, and returns each node's last report.
func (c *ringCommands) follow(ctx context.Context, label string, work ringWork, address string) (reports []nodeapi.Progress, err error) {
	location, err := lake.ParseLocation(address)
	if err != nil {
		return nil, usageError{err}
	}
	bar := progress.Bar(c.stderr, label, -1, progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true))
	defer func() { _ = bar.Finish() }()
	var done int
	err = work(nodeapi.Client{URL: c.settings.Node}, ctx, location, func(report nodeapi.Progress) {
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
		return nil, nodeFault(err)
	}
	return reports, nil
}

func (c *ringCommands) conclude(rows render.Rows, reports []nodeapi.Progress) error {
	if err := rows.Write(c.stdout, c.Output); err != nil {
		return err
	}
	nodes := len(reports)
	if failed := slices.DeleteFunc(reports, func(p nodeapi.Progress) bool { return p.Fault == "" }); len(failed) > 0 {
		return fmt.Errorf("%d of %d nodes did not finish; %s: %s", len(failed), nodes, failed[0].Address, failed[0].Fault)
	}
	return nil
}
