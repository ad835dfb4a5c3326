package commands

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/render"
)

const waitingShown = 5

func (a *app) bypassGroup() *cobra.Command {
	return group("bypass", "Send reads past the caches, and keep the pages",
		a.switchCommand(mayUseCatalog, operate.Bypass, operate.On, &cobra.Command{
			Use:   "on [DB.TABLE]",
			Short: "Stop hits and rewrites for a cluster or for all, for one table or for all",
			Long: `Stop hits and rewrites for a cluster or for all, for one table or for all.

The pages stay, and the switch outlives restarts. The command waits five seconds for the nodes, and
fails if one has not said by then that it obeys. The switch is on all the same.`,
			Example: "  thermocline bypass on --cluster bi\n  thermocline bypass on --cluster bi sales.orders",
			Args:    cobra.MaximumNArgs(1),
		}),
		a.switchCommand(needsStore, operate.Bypass, operate.Off, &cobra.Command{
			Use:     "off [DB.TABLE]",
			Short:   "End the bypass of exactly that cluster and table",
			Example: "  thermocline bypass off --cluster bi",
			Args:    cobra.MaximumNArgs(1),
		}),
		a.operation(needsStore, &cobra.Command{
			Use:     "list",
			Short:   "List the bypasses that are on, and how many nodes have yet to obey each",
			Example: "  thermocline bypass list --cluster bi",
			Args:    cobra.NoArgs,
		}, func(ctx context.Context, s *session, _ []string) error {
			on, err := s.operator.Switches(ctx, operate.SwitchesRequest{Cluster: s.Cluster, Paging: everything})
			if err != nil {
				return err
			}
			bypasses := slices.DeleteFunc(on.Items, func(each operate.Switch) bool { return each.Kind != operate.Bypass })
			return s.write(switchRows(bypasses...), "Nothing is bypassed.")
		}))
}

func (a *app) pause() *cobra.Command {
	return a.switchCommand(needsStore, operate.Pause, operate.On, &cobra.Command{
		Use:     "pause",
		Short:   "Freeze tagging and loads for a cluster or for all; evictions and bans go on",
		Example: "  thermocline pause --cluster bi",
		Args:    cobra.NoArgs,
	})
}

func (a *app) resume() *cobra.Command {
	return a.switchCommand(needsStore, operate.Pause, operate.Off, &cobra.Command{
		Use:     "resume",
		Short:   "End a pause",
		Example: "  thermocline resume --cluster bi",
		Args:    cobra.NoArgs,
	})
}

func (a *app) rejoin() *cobra.Command {
	return a.switchCommand(needsStore, operate.Leave, operate.Off, &cobra.Command{
		Use:     "rejoin",
		Short:   "Undo a leave, so that the next plan tags for the cluster again",
		Example: "  thermocline rejoin --cluster bi",
		Args:    cobra.NoArgs,
	})
}

func (a *app) switchCommand(needs needs, kind, state string, command *cobra.Command) *cobra.Command {
	var signer config.Signer
	signer.Flags(command.Flags())
	return a.operation(needs, command, func(ctx context.Context, s *session, table []string) error {
		if slices.Contains(table, "") {
			return usagef("the table's name is empty; leave it out for every table")
		}
		return s.turn(ctx, operate.TurnRequest{Kind: kind, State: state, Table: strings.Join(table, ""), By: signer.By})
	})
}

func (s *session) turn(ctx context.Context, request operate.TurnRequest) error {
	if request.Kind == operate.Leave && s.Cluster == "" {
		return usagef("--cluster is needed")
	}
	request.PlanScope, request.By = s.planScope(), cmp.Or(request.By, whoAmI())
	turned, err := s.operator.Turn(ctx, request)
	if err != nil {
		return err
	}
	if !turned.Changed {
		s.tell("It was %s already.", turned.State)
	}
	if err := s.write(switchRows(turned.Switch), ""); err != nil || len(turned.Waiting) == 0 {
		return err
	}
	return fmt.Errorf(`the %s is %s, but these nodes have not said that they obey (%d in all): %s; see "thermocline status"`, turned.Kind, turned.State,
		len(turned.Waiting), render.Printable(strings.Join(turned.Waiting[:min(len(turned.Waiting), waitingShown)], ", ")))
}

func switchRows(switches ...operate.Switch) render.Rows {
	rows := render.Rows{Columns: []string{"switch", "state", "cluster", "table", "by", "at", "nodes_waiting"}}
	for _, each := range switches {
		rows.Add(each.Kind, each.State, cmp.Or(each.Cluster, "*"), cmp.Or(each.Table, "*"), each.By, each.At.Format(time.RFC3339), len(each.Waiting))
	}
	return rows
}

func (a *app) leave() *cobra.Command {
	command := &cobra.Command{
		Use:   "leave",
		Short: "Show what a cluster has cached; with --yes, stop tagging for it and remove all that",
		Long: `Show what a cluster has in the catalog and the caches. With --yes, stop tagging for it, take its
tags out of the catalog, and evict its copies.

Its heat and pins are kept, and count again after "thermocline rejoin". Run it without --yes
afterwards to see what remains.`,
		Example: "  thermocline leave --cluster bi\n  thermocline leave --cluster bi --yes",
		Args:    cobra.NoArgs,
	}
	var signer config.Signer
	signer.Flags(command.Flags())
	yes := command.Flags().Bool("yes", false, "do it, and not only show it")
	return a.operation(needsCatalog, command, func(ctx context.Context, s *session, _ []string) error {
		if *yes || s.Cluster == "" {
			return s.turn(ctx, operate.TurnRequest{Kind: operate.Leave, State: operate.On, By: signer.By})
		}
		has, err := s.operator.Footprint(ctx, s.planScope())
		if err != nil {
			return err
		}
		defer s.tell("Nothing was changed. --yes removes these tags and their cached copies.")
		rows := render.Rows{Columns: []string{"cluster", "tags", "bytes", "unsized", "own_caches", "shared_caches", "evictions", "pins"}}
		rows.Add(has.Cluster, has.Tags, has.Bytes, has.Unsized, has.OwnCaches, has.SharedCaches, has.Evictions, has.Pins)
		return rows.Write(s.stdout, s.Output)
	})
}
