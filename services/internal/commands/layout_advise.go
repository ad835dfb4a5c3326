package commands

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/render"
	"github.com/thermocline/thermocline/skipping"
)

func (a *app) layoutAdvise() *cobra.Command {
	var settings config.LayoutAdvice
	command := &cobra.Command{
		Use:   "advise URL",
		Short: "Find the order in which some predicates would read the fewest files",
		Long: `Count the files that each --where reads today, and estimate from a sample of the rows what it would
read under linear order, Z-order and Hilbert order, each on its best columns. Then recommend a layout
and bloom filters, and print the rewrite command and the Hudi settings that apply them.

URL is a folder of Parquet files or a Hudi table. Nothing is changed. Repeat a predicate to give it weight.`,
		Example: `  thermocline layout advise s3://lake/sales.db/orders --where "city = 'Lima'" --where "price BETWEEN 10 AND 20"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.advise(command.Context(), args[0], settings)
		},
	}
	settings.Flags(command.Flags())
	return command
}

func (a *app) advise(ctx context.Context, source string, settings config.LayoutAdvice) error {
	if len(settings.Where) == 0 {
		return usagef("--where is needed, once for each predicate that queries use")
	}
	shown, update, finish := "", func(int64, int64) {}, func() {}
	advice, err := skipping.Advise(ctx, skipping.AdviseRequest{
		Source: source, Storage: settings.Options, Where: settings.Where, Files: settings.Files, SampleBytes: settings.Sample,
		Progress: func(step string, done, total int) {
			if step != shown {
				finish()
				shown = step
				update, finish = a.showPercent(step)
			}
			update(int64(done), int64(total))
		},
	})
	if finish(); err != nil {
		return layoutError(err)
	}
	for _, note := range advice.Notes {
		fmt.Fprintln(a.stderr, render.Printable(note))
	}
	if a.Output != "table" {
		return adviceRows(advice, settings.Where).Write(a.stdout, a.Output)
	}
	if err := adviceTable(advice, settings.Where).Write(a.stdout, a.Output); err != nil {
		return err
	}
	for _, line := range adviceText(advice, source, settings.Files) {
		if _, err := fmt.Fprintln(a.stdout, render.Printable(line)); err != nil {
			return err
		}
	}
	return nil
}

func wholeFiles(estimate float64) int { return int(math.Round(estimate)) }

func bloomColumns(advice *skipping.Advice) string {
	var names []string
	for _, bloom := range advice.Blooms {
		names = append(names, bloom.Column)
	}
	return strings.Join(names, ",")
}

// adviceRows has a row for each layout and predicate.
func adviceRows(advice *skipping.Advice, wheres []string) *render.Rows {
	rows := &render.Rows{Columns: []string{"layout", "by", "where", "files_read", "files", "share_read", "recommended", "bloom", "hudi_settings"}}
	best := cmp.Or(advice.Best, &advice.Today)
	for _, layout := range append([]skipping.Layout{advice.Today}, advice.Layouts...) {
		var blooms, hudi string
		if layout.Curve == best.Curve {
			blooms, hudi = bloomColumns(advice), strings.Join(advice.Hudi, "\n")
		}
		for p, read := range layout.Reads {
			rows.Add(cmp.Or(string(layout.Curve), "today"), strings.Join(layout.By, ","), wheres[p], wholeFiles(read.Files), layout.Files,
				math.Round(1e4*read.Share)/1e4, layout.Curve == best.Curve, blooms, hudi)
		}
	}
	return rows
}

// adviceTable has a row for each predicate, with the text last, where its length does no harm.
func adviceTable(advice *skipping.Advice, wheres []string) *render.Rows {
	rows := &render.Rows{Cells: make([][]any, len(wheres)+1)}
	for _, layout := range append([]skipping.Layout{advice.Today}, advice.Layouts...) {
		rows.Columns = append(rows.Columns, cmp.Or(string(layout.Curve), "today"))
		for p, read := range layout.Reads {
			rows.Cells[p] = append(rows.Cells[p], wholeFiles(read.Files))
		}
		rows.Cells[len(wheres)] = append(rows.Cells[len(wheres)], layout.Files)
	}
	rows.Columns = append(rows.Columns, "files read where")
	for p, where := range wheres {
		rows.Cells[p] = append(rows.Cells[p], where)
	}
	rows.Cells[len(wheres)] = append(rows.Cells[len(wheres)], "(all files)")
	return rows
}

var orderNames = map[string]string{"linear": "linear order", "zorder": "Z-order", "hilbert": "Hilbert order"}

func adviceText(advice *skipping.Advice, source string, files int) []string {
	lines := []string{"", fmt.Sprintf("Today a predicate reads %.1f%% of the table, on average.", 100*advice.Today.Share())}
	for _, layout := range advice.Layouts {
		lines = append(lines, fmt.Sprintf("Under %s by %s: %.1f%%.", orderNames[string(layout.Curve)], strings.Join(layout.By, ", "), 100*layout.Share()))
	}
	best := advice.Best
	if best == nil {
		return append(lines, "", "Recommended: leave the table as it is. No order and no bloom filter would save a fifth of what is read.")
	}
	lines = append(lines, "", fmt.Sprintf("Recommended: %s by %s.", orderNames[string(best.Curve)], strings.Join(best.By, ", ")))
	if len(advice.Blooms) > 0 {
		lines = append(lines, "That choice counts bloom filters, which the figures above leave out.")
	}
	command := fmt.Sprintf("  thermocline layout rewrite %s TARGET --by %s --curve %s", shellWord(source), shellWord(strings.Join(best.By, ",")), best.Curve)
	if files > 0 {
		command += fmt.Sprint(" --files ", files)
	}
	for _, bloom := range advice.Blooms {
		lines = append(lines, fmt.Sprintf("A bloom filter on %s would pay: its lookups would read %s in all, and not %d.", bloom.Column, english.Plural(wholeFiles(bloom.With), "file", ""), wholeFiles(bloom.Without)))
	}
	if len(advice.Blooms) == 0 {
		lines = append(lines, "No bloom filter would pay.")
	} else {
		command += " --bloom " + shellWord(bloomColumns(advice))
	}
	lines = append(lines, "", "For a clustered copy:", command, "", "For one clustering run of a Hudi table, on Spark:")
	var atStart []string
	for _, setting := range advice.Hudi {
		if strings.HasPrefix(setting, "spark.") {
			atStart = append(atStart, "  --conf "+shellWord(setting))
		} else {
			lines = append(lines, "  "+setting)
		}
	}
	if atStart != nil {
		lines = append(append(lines, "And when Spark is started, since a SET of these does nothing:"), atStart...)
	}
	return lines
}

var plainShellWord = regexp.MustCompile(`^[\w./:,=%+@-]+$`)

func shellWord(text string) string {
	if plainShellWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
