// Package commands is the command line, one file for each command.
package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/services/internal/config"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// usageError is a mistake in the settings that shows only once a command has begun.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Execute runs one command line, and returns its exit status.
func Execute(ctx context.Context, args []string) int {
	app := &app{}
	defer app.close()
	root := app.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(root.ErrOrStderr(), "thermocline:", strings.TrimSpace(err.Error()))
	if _, isUsage := errors.AsType[usageError](err); app.began && !isUsage {
		return exitFailed
	}
	fmt.Fprintf(root.ErrOrStderr(), "See \"%s --help\".\n", command.CommandPath())
	return exitUsage
}

func (a *app) root() *cobra.Command {
	root := group("thermocline", "Keep a data lake's hot partitions cached",
		a.demo(), a.serve(), a.status(), a.doctor(), a.cacheGroup(), a.ingest(), a.rejected(), a.heat(), a.why(), a.files(), a.simulate(), a.layoutGroup(),
		a.bypassGroup(), a.pause(), a.resume(), a.leave(), a.rejoin(), a.gatewayGroup(),
		group("jobs", "List and retry the loads and evictions that caches are owed", a.jobsList(), a.jobsRetry()),
		group("tag", "Plan, apply, list and override the tags that mark hot partitions", a.tagPlan(), a.tagApply(), a.tagList(), a.tagPin(), a.tagBan(), a.tagClear(),
			a.tagExport(), a.tagImport()))
	root.Long = `Thermocline learns from query events which partitions are hot, tags them in the Hive Metastore,
keeps them in a page cache that engines read through S3, and drops them when they change or cool.

Settings come from flags, then THERMOCLINE_* variables (--min-heat is THERMOCLINE_MIN_HEAT),
then the file given by --config. With --server URL, an operator's command works through a daemon's
admin address, and needs no store or catalog.`
	root.Example = "  thermocline demo"
	root.SilenceErrors, root.SilenceUsage = true, true
	root.Version = buildVersion()
	a.Flags(root.PersistentFlags())
	known := settingNames(root)
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
			if nearest, isSlip := config.Nearest(unknown.GetSpecifiedName(), known); isSlip && command.Flag(nearest) != nil {
				return fmt.Errorf("%w; did you mean --%s?", err, nearest)
			}
		}
		return err
	})
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		if err := config.Fill(command.Flags(), known, os.Environ()); err != nil {
			return err
		}
		a.began, a.stdout, a.stderr = true, command.OutOrStdout(), command.ErrOrStderr()
		return nil
	}
	return root
}

// group is a command that only holds others. Cobra would answer a wrong one with help and status 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	var names []string
	for _, command := range commands {
		names = append(names, command.Name())
	}
	parent := &cobra.Command{
		Use: name, Short: short, Example: commands[0].Example, Run: func(*cobra.Command, []string) {},
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("name a command: %s", strings.Join(names, ", "))
			}
			return fmt.Errorf("%q is no command; want one of %s", args[0], strings.Join(names, ", "))
		},
	}
	parent.AddCommand(commands...)
	return parent
}

func settingNames(command *cobra.Command) (names []string) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	for _, child := range command.Commands() {
		names = append(names, settingNames(child)...)
	}
	return names
}
