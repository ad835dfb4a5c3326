package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/progress"
	"github.com/thermocline/thermocline/services/internal/render"
)

func (a *app) ingest() *cobra.Command {
	var events config.Events
	command := &cobra.Command{
		Use:   "ingest FILE…",
		Short: "Count query events from files",
		Long: `Count query events from files of JSON Lines, plain or gzipped; "-" is standard input.

A query counts once, so a file may be given again. A line that cannot be read is reported, kept
for "thermocline rejected", and passed over. The command fails if a file cannot be read, or
holds bad lines and nothing else. With --server, a file may have 16 MiB when gzipped.`,
		Example: "  thermocline ingest --cluster bi events-*.jsonl.gz",
		Args: func(_ *cobra.Command, files []string) error {
			if len(files) == 0 {
				return errors.New(`name a file of events, or "-" for standard input`)
			}
			return nil
		},
	}
	events.Flags(command.Flags())
	return a.operation(needsStore, command, func(ctx context.Context, s *session, files []string) error {
		request := operate.IngestRequest{Scope: s.scope(), Catalogs: events.Catalogs}
		rows := render.Rows{Columns: []string{"file", "counted", "duplicate", "ignored", "rejected"}}
		var failures error
		for _, name := range files {
			tally, err := a.ingestFile(ctx, s.operator, request, name, command.InOrStdin())
			if err == nil && tally.Rejected > 0 && tally.Counted+tally.Duplicate+tally.Ignored == 0 {
				err = fmt.Errorf("%s holds no event that can be counted, for the reasons above (the format is one event on each line)", sourceName(name))
			}
			failures = errors.Join(failures, err)
			rows.Add(name, tally.Counted, tally.Duplicate, tally.Ignored, tally.Rejected)
		}
		return errors.Join(failures, rows.Write(a.stdout, a.Output))
	})
}

func (a *app) ingestFile(ctx context.Context, operator operate.Operator, request operate.IngestRequest, name string, stdin io.Reader) (operate.Tally, error) {
	input, size := stdin, int64(-1)
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return operate.Tally{}, err
		}
		defer func() { _ = file.Close() }()
		input = file
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			size = info.Size()
		}
	}
	request.Name = sourceName(name)
	bar := progress.Bar(a.stderr, request.Name, size, progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true))
	defer func() { _ = bar.Finish() }()
	return operator.Ingest(ctx, request, io.TeeReader(input, barWriter{bar}), func(line operate.Rejection) {
		_ = bar.Clear()
		fmt.Fprintf(a.stderr, "%s: %s\n", line.Source, line.Reason)
	})
}

func sourceName(file string) string {
	if file == "-" {
		return "standard input"
	}
	return file
}

// barWriter never fails. The bar itself does past its total, which a log that is being written outgrows.
type barWriter struct{ bar *progressbar.ProgressBar }

func (w barWriter) Write(p []byte) (int, error) {
	_ = w.bar.Add(len(p))
	return len(p), nil
}
