package commands

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/progress"
	"github.com/thermocline/thermocline/services/internal/render"
	"github.com/thermocline/thermocline/skipping"
)

const (
	// programBytes is what the program's code takes of --memory. Go's limit does not count it.
	programBytes = 48 << 20
	// logProgressEvery is for a run that has no terminal to draw on.
	logProgressEvery = 10 * time.Second
)

func (a *app) layoutGroup() *cobra.Command {
	return group("layout", "Order a table's rows so that queries read fewer files", a.layoutAdvise(), a.layoutRewrite())
}

func (a *app) layoutRewrite() *cobra.Command {
	var settings config.LayoutRewrite
	command := &cobra.Command{
		Use:   "rewrite SOURCE TARGET",
		Short: "Write a clustered copy of a table",
		Long: `Copy a folder of Parquet files, or the latest file slices of a Hudi table, with the rows of each
partition in the order of a curve through the columns of --by. Every row, type and partition is kept.

SOURCE and TARGET are folders or file://, s3://, hdfs:// or viewfs:// URLs. SOURCE is only read. TARGET is
absent or empty, and no query can read it before it is complete.`,
		Example: "  thermocline layout rewrite s3://lake/sales.db/orders s3://lake/sales.db/orders_v2 --by city,brand --curve hilbert --bloom order_id",
		Args:    cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			return a.rewrite(command.Context(), args[0], args[1], settings)
		},
	}
	settings.Flags(command.Flags())
	return command
}

func (a *app) rewrite(ctx context.Context, source, target string, settings config.LayoutRewrite) error {
	if len(settings.By) == 0 {
		return usagef(`--by is needed; "thermocline layout advise" finds the best columns`)
	}
	memory := settings.Memory - programBytes
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(memory))
	update, finish := a.showPercent("rewriting")
	written, err := skipping.Rewrite(ctx, skipping.RewriteRequest{
		Source: source, Target: target, Storage: settings.Options, By: settings.By, Curve: settings.Curve, Files: settings.Files, Blooms: settings.Blooms,
		Compression: settings.Compression, Memory: memory, SpillFolder: settings.SpillFolder, Progress: update,
	})
	if finish(); err != nil {
		return layoutError(err)
	}
	rows := render.Rows{Columns: []string{"partition", "files", "rows", "bytes", "spilled"}}
	for _, partition := range written {
		rows.Add(partition.Folder, partition.Files, int(partition.Rows), render.Bytes(partition.Bytes), render.Bytes(partition.Spilled))
		if partition.Schemas > 1 {
			fmt.Fprintf(a.stderr, "%s has files of %d schemas. Each kept its own, and was clustered by itself.\n",
				render.Printable(source+"/"+partition.Folder), partition.Schemas)
		}
	}
	return rows.Write(a.stdout, a.Output)
}

func layoutError(err error) error {
	if errors.Is(err, skipping.ErrLayoutRequest) {
		return usageError{err}
	}
	return err
}

// showPercent draws a bar on a terminal, and elsewhere logs a line now and then.
func (a *app) showPercent(label string) (update func(done, total int64), finish func()) {
	const steps = 1000
	bar, log, logged := progress.Bar(a.stderr, label, steps), a.logger("info"), time.Now()
	return func(done, total int64) {
		share := float64(done) / float64(total)
		_ = bar.Set(int(share * (steps - 1))) // a bar that cannot be drawn is no failure
		if !progress.Shows(a.stderr) && time.Since(logged) >= logProgressEvery {
			logged = time.Now()
			log.Info(label, "percent", int(100*share))
		}
	}, func() { _ = bar.Finish() }
}
