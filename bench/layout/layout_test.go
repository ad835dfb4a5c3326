//go:build linux

package layout

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
)

// BenchmarkStarSchema has the parts duckdb and trino, with one under each for every query; rewrite; and advise.
func BenchmarkStarSchema(b *testing.B) {
	t := newTables(b)
	b.Run("duckdb", func(b *testing.B) { t.timeQueries(b, t.duckDB(b)) })
	b.Run("trino", func(b *testing.B) { t.timeQueries(b, t.trino(b)) })
	b.Run("rewrite", t.timeRewrites)
	b.Run("advise", t.checkAdvice)
}

// report prints a table row by row, because a benchmark's log is cut at ten lines.
func report(b *testing.B, heading string) (add func(cells ...any)) {
	names := strings.Split(heading, "|")
	fmt.Printf("\n%s\n  %s\n", b.Name(), strings.Join(names, "  "))
	return func(cells ...any) {
		for i, cell := range cells {
			fmt.Printf("  %*v", len(names[i]), cell)
		}
		fmt.Println()
	}
}

// timeQueries gives the engine each clustered layout's list of files. It gets all of the unclustered
// table, as it would today, and once more all of Hilbert's, to show what it skips by itself.
func (t tables) timeQueries(b *testing.B, run engine) {
	add := report(b, "query|rows|files: unclustered|linear|zorder|hilbert|fewer|advised|ms: unclustered|linear|zorder|hilbert|faster|advised|hilbert, no list|listing")
	variants := append(slices.Clone(layouts), "hilbert")
	for _, q := range queries {
		b.Run(q.name, func(b *testing.B) {
			chosen, times := make([]selection, len(variants)), make([][]time.Duration, len(variants))
			for i, layout := range layouts {
				chosen[i] = t.choose(b, layout, q)
			}
			var want [][]string
			for round := range *rounds {
				for i, layout := range variants {
					names := chosen[i].names
					if layout == unclustered {
						names = nil
					}
					rows, took := run(b, q, layout, names)
					if times[i] = append(times[i], took); round == 0 && i == 0 {
						want = rows
					}
					require.Equal(b, want, rows, "the result on the layout %s", layout)
				}
			}
			files, ms := make([]float64, len(variants)), make([]float64, len(variants))
			for i := range variants {
				slices.Sort(times[i])
				files[i], ms[i] = float64(len(chosen[i].names)), float64(times[i][len(times[i])/2].Milliseconds())
			}
			add(q.name, len(want), files[0], files[1], files[2], files[3], ratio(files[0], files[3]), files[4],
				ms[0], ms[1], ms[2], ms[3], ratio(ms[0], ms[3]), ms[4], ms[5], chosen[3].took.Milliseconds())
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(files[0]/files[3], "x-fewer-files")
			b.ReportMetric(ms[0]/ms[3], "x-faster")
		})
	}
}

// timeRewrites fails if the process outgrows --memory. Its peer is DuckDB, which sorts in linear order into one file.
func (t tables) timeRewrites(b *testing.B) {
	start := time.Now()
	lab.DuckDB(b, fmt.Sprintf("SET threads = 1; SET memory_limit = '1GiB'; COPY (FROM '%s/*.parquet' ORDER BY %s) TO '%s/sorted.parquet' (COMPRESSION zstd, COMPRESSION_LEVEL 1);",
		t.path(unclustered), clusteredBy, b.TempDir()))
	peer := time.Since(start)
	add := report(b, "--memory MiB|--files|peak MiB|rows|seconds|MiB written|MiB spilled|seconds of DuckDB, on one core with 1 GiB")
	for _, run := range []struct{ memory, files int64 }{{128, int64(*fileCount)}, {128, 2}, {1024, int64(*fileCount)}} {
		b.Run(fmt.Sprintf("%dMiB-%dfiles", run.memory, run.files), func(b *testing.B) {
			r := t.rewrite(b, filepath.Join(b.TempDir(), "copy"), "--by", clusteredBy, "--memory", fmt.Sprint(run.memory, "MiB"), "--files", fmt.Sprint(run.files))
			add(run.memory, run.files, r.peakMiB, r.Rows, fmt.Sprintf("%.1f", r.took.Seconds()), r.Bytes>>20, r.Spilled>>20, fmt.Sprintf("%.1f", peer.Seconds()))
			require.LessOrEqual(b, r.peakMiB, run.memory)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(r.took.Seconds()/peer.Seconds(), "x-DuckDB's-time")
		})
	}
}

// advised is what the recommended layout would give one query.
type advised struct {
	Layout, By  string
	Read        int    `json:"files_read"`
	Settings    string `json:"hudi_settings"`
	Recommended bool
}

func (t tables) advise(b *testing.B, layout string, asked []query) (rows []advised, took time.Duration) {
	args := []string{"layout", "advise", t.path(layout)}
	for _, q := range asked {
		args = append(args, "--where", q.where)
	}
	_, took = t.run(b, &rows, args...)
	return slices.DeleteFunc(rows, func(row advised) bool { return !row.Recommended }), took
}

// checkAdvice sets what was predicted of the recommended layout beside what the 13 queries read of it.
func (t tables) checkAdvice(b *testing.B) {
	rows, took := t.advise(b, unclustered, queries)
	add := report(b, "query|predicted|read")
	for i, q := range queries {
		add(q.name, rows[i].Read, len(t.choose(b, asAdvised, q).names))
	}
	fmt.Printf("\nIn %.1f s, the advice was %s order by %s.\n", took.Seconds(), rows[0].Layout, rows[0].By)
	b.ReportMetric(0, "ns/op")
}
