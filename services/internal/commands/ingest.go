package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/lineage"
	"github.com/thermocline/thermocline/services/internal/render"
)

func (a *app) ingest() *cobra.Command {
	return &cobra.Command{
		Use:   "ingest FILE…",
		Short: "Count query events from files",
		Long: `Count query events from files of JSON Lines, plain or gzipped; "-" is standard input.

A query counts once, so a file may be given again. A line that cannot be read is reported and
passed over. The command fails if a file cannot be read, or holds bad lines and nothing else.`,
		Example: "  thermocline ingest --cluster bi events-*.jsonl.gz",
		Args: func(_ *cobra.Command, files []string) error {
			if len(files) == 0 {
				return errors.New(`name a file of events, or "-" for standard input`)
			}
			return nil
		},
		RunE: func(command *cobra.Command, files []string) error {
			db, err := a.connectStore(command.Context())
			if err != nil {
				return err
			}
			config := lineage.Config{Store: db, Cluster: a.eventCluster(), Now: a.now}
			rows := render.Rows{Columns: []string{"file", "counted", "duplicate", "ignored", "rejected"}}
			var failures error
			for _, name := range files {
				tally, err := a.ingestFile(command.Context(), config, name, command.InOrStdin())
				if err == nil && tally.Rejected > 0 && tally.Counted+tally.Duplicate+tally.Ignored == 0 {
					err = fmt.Errorf("%s holds no event that can be counted; each must be one line of JSON", name)
				}
				failures = errors.Join(failures, err)
				rows.Add(name, tally.Counted, tally.Duplicate, tally.Ignored, tally.Rejected)
			}
			return errors.Join(failures, rows.Write(a.stdout, a.Output))
		},
	}
}

func (a *app) ingestFile(ctx context.Context, config lineage.Config, name string, stdin io.Reader) (lineage.Tally, error) {
	input := stdin
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return lineage.Tally{}, err
		}
		defer func() { _ = file.Close() }()
		input = file
	}
	return lineage.Ingest(ctx, config, name, input, func(where string, why error) { fmt.Fprintf(a.stderr, "%s: %v\n", where, why) })
}
