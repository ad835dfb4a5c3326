package commands

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/daemons"
	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/render"
	"github.com/thermocline/thermocline/skipping"
)

func (a *app) files() *cobra.Command {
	command := &cobra.Command{
		Use:   "files URL|DB.TABLE",
		Short: "List the live files of a Hudi table or a Parquet folder that may hold a matching row",
		Long: `List the live files of a Hudi table or a Parquet folder that may hold a matching row.

Files are ruled out by partition values, by column statistics and by bloom filters. In doubt a file
is kept, so the query still needs its WHERE. Standard error says how many files each index ruled out,
and what could not be used.`,
		Example: `  thermocline files s3://lake/sales.db/orders --where "dt >= DATE '2026-12-01' AND city IN ('Lyon', 'Oslo')"
  thermocline files sales.orders --where "id = 1042" --for trino`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one folder or table, such as s3://lake/sales.db/orders or sales.orders")
			}
			return nil
		},
	}
	s := &session{app: a}
	condition := s.conditionFlags(command)
	var engine config.Engine
	engine.Flags(command.Flags())
	command.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		s.target, err = asTarget(args[0])
		return err
	}
	return s.operation(needsLake, command, func(ctx context.Context, s *session, _ []string) error {
		query := condition.Query(s.target)
		query.Engine = engine.Name
		selection, err := s.choose(ctx, query)
		if err != nil {
			return err
		}
		defer s.tellRuledOut(selection)
		if engine.Name != "" {
			_, err := io.WriteString(s.stdout, selection.Text)
			return err
		}
		rows := render.Rows{Columns: []string{"path", "bytes", "kind"}}
		for _, file := range selection.Files {
			rows.Add(file.Path, render.Bytes(file.Bytes), file.Kind)
		}
		return s.write(rows, "No file holds a match.")
	})
}

// conditionFlags defines what a command needs to choose files.
func (s *session) conditionFlags(command *cobra.Command) *config.Condition {
	condition := new(config.Condition)
	condition.Flags(command.Flags())
	s.storage.Flags(command.Flags())
	s.filters.Flags(command.Flags())
	return condition
}

// asTarget also takes a local path that begins with "/" or ".".
func asTarget(text string) (string, error) {
	if !strings.HasPrefix(text, "/") && !strings.HasPrefix(text, ".") {
		return text, nil
	}
	path, err := filepath.Abs(text)
	return "file://" + path, err
}

func (s *session) connectLake(ctx context.Context, backends *operate.Backends) error {
	backends.Finder = skipping.NewFinder(skipping.FinderConfig{Storage: s.storage.Options, FilterCache: s.filters.Disk(), Log: backends.Log})
	s.opened = append(s.opened, backends.Finder)
	if _, isNamed := (skipping.FilesQuery{Target: s.target}).Table(); !isNamed {
		return nil
	}
	db, err := s.connectStore(ctx)
	if err == nil {
		backends.Catalog, err = s.connectCatalog(ctx, db, true)
	}
	return err
}

// finder keeps a daemon's callers to the storage that it was set up for.
func (s *server) finder(process daemons.Process) *skipping.Finder {
	settings := skipping.FinderConfig{Storage: s.storage.Options, FilterCache: s.filters.Disk(), Confined: true, Log: process.Log}
	if process.Cache != nil {
		for _, served := range process.Cache.Origins {
			settings.Roots = append(settings.Roots, served.Root())
		}
	}
	if process.Catalog != nil {
		if warehouse, err := lake.ParseLocation(process.Catalog.Address()); err == nil {
			settings.Roots = append(settings.Roots, warehouse)
		}
	}
	finder := skipping.NewFinder(settings)
	s.opened = append(s.opened, finder)
	return finder
}

func (s *session) choose(ctx context.Context, query skipping.FilesQuery) (skipping.Selection, error) {
	if s.local != nil {
		update, finish := s.showProgress("reading footers")
		s.local.Progress = update
		defer func() { finish(); s.local.Progress = nil }()
	}
	return s.operator.Files(ctx, query)
}

func (s *session) tellRuledOut(selection skipping.Selection) {
	var bytes int64
	for _, file := range selection.Files {
		bytes += file.Bytes
	}
	out := selection.RuledOut
	s.tell("%d of %d files may match (%s of %s).", len(selection.Files), selection.Live, humanize.IBytes(uint64(bytes)), humanize.IBytes(uint64(selection.LiveBytes)))
	s.tell("Ruled out: %d by partition values, %d by Hudi's column statistics, %d by footers, %d by record-key filters, %d by bloom filters.",
		out.Partitions, out.MetadataTable, out.Footers, out.RecordKeys, out.BloomFilters)
	if selection.UnlistedPartitions > 0 {
		s.tell("Also ruled out, by name and without counting their files: %d of the catalog's partitions.", selection.UnlistedPartitions)
	}
	for _, note := range selection.Notes {
		s.tell("%s", note)
	}
}
