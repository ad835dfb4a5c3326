package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/render"
)

func (a *app) tagExport() *cobra.Command {
	return a.operation(needsStore, &cobra.Command{
		Use:   "export",
		Short: "Print the pins and bans that are in force, as a file for import",
		Long: `Print the pins and bans that are in force, as a file for "thermocline tag import".

It is JSON whatever --output says. With --cluster, it has that cluster's and those for every cluster.`,
		Example: "  thermocline tag export > overrides.json",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		overrides, err := s.operator.Overrides(ctx, operate.ListRequest{Scope: s.scope(), Paging: everything})
		if err != nil {
			return err
		}
		return operate.OverrideFile{Version: operate.FileVersion, Overrides: overrides.Items}.Write(s.stdout)
	})
}

func (a *app) tagImport() *cobra.Command {
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Record all of a file's pins and bans, or none",
		Long: `Record all the pins and bans of a file from "thermocline tag export", or none; "-" is standard input.

Each replaces those that lie within it, and the others stay. The next plan acts on them.
With --cluster, the file may hold only that cluster's and those for every cluster.`,
		Example: "  thermocline tag import overrides.json",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`name one file, or "-" for standard input`)
			}
			return nil
		},
	}
	return a.operation(mayUseCatalog, command, func(ctx context.Context, s *session, args []string) error {
		input := command.InOrStdin()
		if args[0] != "-" {
			opened, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer func() { _ = opened.Close() }()
			input = opened
		}
		file, err := operate.ReadOverrideFile(input)
		if other := slices.IndexFunc(file.Overrides, func(o operate.Override) bool { return o.Cluster != "" && o.Cluster != s.Cluster }); err == nil && s.Cluster != "" && other >= 0 {
			err = fmt.Errorf("entry %d is for the cluster %s, not %s", other+1, file.Overrides[other].Cluster, s.Cluster)
		}
		if err != nil { // not wrapped, since a bad file is no wrong usage
			return fmt.Errorf("nothing was imported from %s: %s", sourceName(args[0]), err.Error())
		}
		imported, err := s.operator.Import(ctx, operate.ImportRequest{OverrideFile: file, At: s.At})
		if err != nil {
			return err
		}
		rows := render.Rows{Columns: []string{"pins", "bans", "ended"}}
		if rows.Add(imported.Pins, imported.Bans, imported.Ended); s.Output == "table" && imported.Pins+imported.Bans > 0 {
			defer s.tell(`The next plan acts on them; "thermocline tag apply" makes one now.`)
		}
		return rows.Write(s.stdout, s.Output)
	})
}
