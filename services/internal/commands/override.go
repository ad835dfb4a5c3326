package commands

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"time"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/tagger"
)

// targetCommand is a command about one DB.TABLE[/PARTITION].
func (a *app) targetCommand(command *cobra.Command, run func(*cobra.Command, tagger.Config, lake.Partition) error) *cobra.Command {
	var (
		storage config.Storage
		target  lake.Partition
	)
	storage.Flags(command.Flags())
	command.Use += " DB.TABLE[/PARTITION]"
	command.Args = func(_ *cobra.Command, args []string) (err error) {
		if len(args) != 1 {
			return errors.New("name one table or partition, such as sales.orders/dt=2026-12-01")
		}
		target, err = lake.ParseTarget(args[0])
		return err
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		config, err := a.taggerConfig(command.Context(), storage)
		if err != nil {
			return err
		}
		return run(command, config, target)
	}
	return command
}

func (a *app) tagPin() *cobra.Command {
	return a.overrideCommand(false, &cobra.Command{
		Use:     "pin",
		Short:   "Keep a partition cached, or a table with its future partitions",
		Example: "  thermocline tag pin sales.orders/dt=2026-11-27 --cluster bi --ttl 30d",
	})
}

func (a *app) tagBan() *cobra.Command {
	return a.overrideCommand(true, &cobra.Command{
		Use:     "ban",
		Short:   "Keep a partition or a table out of the caches",
		Example: "  thermocline tag ban hr.salaries",
	})
}

func (a *app) overrideCommand(ban bool, command *cobra.Command) *cobra.Command {
	var pin config.Pin
	pin.Flags(command.Flags())
	return a.targetCommand(command, func(command *cobra.Command, config tagger.Config, target lake.Partition) error {
		override := lake.Override{Cluster: a.Cluster, Target: target, Ban: ban, Expires: lake.Never, Who: cmp.Or(pin.By, whoAmI()), When: a.now()}
		if pin.TTL > 0 {
			override.Expires = override.When.Add(pin.TTL).Truncate(time.Second)
		}
		outcome, err := config.Planner().Override(command.Context(), override)
		if err != nil {
			return err
		}
		a.noteObserved(outcome.Request)
		return a.printSteps(outcome.Steps, "Recorded. No tag had to change.")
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
	}, func(command *cobra.Command, config tagger.Config, target lake.Partition) error {
		cleared, outcome, err := config.Planner().Clear(command.Context(), target, whoAmI())
		for _, override := range cleared {
			fmt.Fprintf(a.stderr, "Cleared %s: %s.\n", override.Target.Target(), override)
		}
		if err != nil {
			return err
		}
		if len(cleared) == 0 {
			fmt.Fprintf(a.stderr, "%s had no pin or ban.\n", target.Target())
		}
		a.noteObserved(outcome.Request)
		return a.printSteps(outcome.Steps, "No tag had to change.")
	})
}
