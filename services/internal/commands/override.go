package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/operate"
)

// targetCommand is a command about one DB.TABLE[/PARTITION].
func (a *app) targetCommand(command *cobra.Command, run func(ctx context.Context, s *session, target string) error) *cobra.Command {
	var target lake.Partition
	command.Use += " DB.TABLE[/PARTITION]"
	command.Args = func(_ *cobra.Command, args []string) (err error) {
		if len(args) != 1 {
			return errors.New("name one table or partition, such as sales.orders/dt=2026-12-01")
		}
		target, err = lake.ParseTarget(args[0])
		return err
	}
	return a.operation(needsCatalog, command, func(ctx context.Context, s *session, _ []string) error { return run(ctx, s, target.Target()) })
}

func (a *app) tagPin() *cobra.Command {
	return a.overrideCommand(operate.Pin, &cobra.Command{
		Use:     "pin",
		Short:   "Keep a partition cached, or a table with its future partitions",
		Example: "  thermocline tag pin sales.orders/dt=2026-11-27 --cluster bi --ttl 30d",
	})
}

func (a *app) tagBan() *cobra.Command {
	return a.overrideCommand(operate.Ban, &cobra.Command{
		Use:     "ban",
		Short:   "Keep a partition or a table out of the caches",
		Example: "  thermocline tag ban hr.salaries",
	})
}

func (a *app) overrideCommand(kind string, command *cobra.Command) *cobra.Command {
	var pin config.Pin
	pin.Flags(command.Flags())
	return a.targetCommand(command, func(ctx context.Context, s *session, target string) error {
		plan, err := s.operator.Override(ctx, operate.OverrideRequest{
			ClearRequest: operate.ClearRequest{PlanScope: s.planScope(), Target: target, By: cmp.Or(pin.By, whoAmI()), Limit: operate.All},
			Kind:         kind, TTLSeconds: int64(pin.TTL.Seconds()),
		})
		if err != nil {
			return err
		}
		s.noteObserved(plan)
		return s.printSteps(plan, "Recorded. No tag had to change.")
	})
}

func whoAmI() string {
	name := fmt.Sprint("user ", os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return cmp.Or(os.Getenv("SUDO_USER"), name) + "@" + host
}

func (a *app) tagClear() *cobra.Command {
	return a.targetCommand(&cobra.Command{
		Use:     "clear",
		Short:   "Remove pins and bans, and let the policy decide again",
		Example: "  thermocline tag clear sales.orders",
	}, func(ctx context.Context, s *session, target string) error {
		plan, err := s.operator.Clear(ctx, operate.ClearRequest{PlanScope: s.planScope(), Target: target, By: whoAmI(), Limit: operate.All})
		if err != nil {
			return err
		}
		for _, override := range plan.Cleared {
			s.tell("Cleared %s: %s.", override.Target, override)
		}
		if len(plan.Cleared) == 0 {
			s.tell("%s had no pin or ban.", target)
		}
		s.noteObserved(plan)
		return s.printSteps(plan, "No tag had to change.")
	})
}
