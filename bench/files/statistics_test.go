package files

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/hudi/huditest"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/skipping"
)

// The synthetic table is as wide as the Star Schema Benchmark's flat one.
const (
	fileCount, filesInPartition = 10_000, 100
	integers, texts             = 19, 19
	repeats                     = 41
)

// No partition helps, so every file's statistics are looked at, and the last column is the dearest to find.
const where = "s18 BETWEEN 'city-0004200' AND 'city-0004299' AND (i00 > 1000 OR i09 IN (1, 2, 3)) AND i18 IS NOT NULL"

func writeTables(b *testing.B) (hudi, plain origintest.Storage) {
	fields := parquet.Group{}
	for i := range integers {
		fields[fmt.Sprintf("i%02d", i)] = parquet.Optional(parquet.Int(64))
	}
	for i := range texts {
		fields[fmt.Sprintf("s%02d", i)] = parquet.Optional(parquet.String())
	}
	hudi, plain = origintest.Folder(b), origintest.Folder(b)
	commit, random := huditest.New(b, hudi, "", 9).Begin("commit"), rand.New(rand.NewPCG(1, 2))
	var file bytes.Buffer
	writer := parquet.NewWriter(&file, parquet.NewSchema("t", fields), parquet.PageBufferSize(1024))
	for n := range fileCount {
		for r := range 2 {
			var row parquet.Row
			for i := range integers {
				row = append(row, parquet.Int64Value(2000+random.Int64N(10_000_000)).Level(0, 1, i))
			}
			for i := range texts {
				row = append(row, parquet.ValueOf(fmt.Sprintf("city-%07d", n+r)).Level(0, 1, integers+i))
			}
			_, err := writer.WriteRows([]parquet.Row{row})
			require.NoError(b, err)
		}
		require.NoError(b, writer.Close())
		partition, group := fmt.Sprint("dt=", n/filesInPartition), fmt.Sprintf("%036d-0", n)
		commit.Base(partition, group, file.Bytes())
		plain.Put(partition+"/"+group+".parquet", file.Bytes())
		file.Reset()
		writer.Reset(&file)
	}
	commit.Complete()
	return hudi, plain
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // for what pools held
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// duckDB times a count that follows another, with its cache of footers on.
func duckDB(b *testing.B, folder string) time.Duration {
	count := fmt.Sprintf("SELECT count(*) FROM read_parquet('%s/*/*.parquet') WHERE %s; SELECT epoch_us(now());", folder, where)
	rows := lab.DuckDB(b, "SET parquet_metadata_cache = true;"+strings.Repeat(count, 2))
	require.Equal(b, "200", rows[2][0])
	began, err := strconv.ParseInt(rows[1][0], 10, 64)
	require.NoError(b, err)
	ended, err := strconv.ParseInt(rows[3][0], 10, 64)
	require.NoError(b, err)
	return time.Duration(ended-began) * time.Microsecond
}

// BenchmarkTenThousandFiles times whole answers. Each checks the Hudi table's timeline, or lists the plain folder.
func BenchmarkTenThousandFiles(b *testing.B) {
	hudi, plain := writeTables(b)
	var peer time.Duration
	if _, err := exec.LookPath("micromamba"); err == nil {
		peer = duckDB(b, strings.TrimPrefix(string(plain.Root()), "file://"))
	} else {
		b.Log("DuckDB is left out, since micromamba is missing")
	}
	measure := func(storage origintest.Storage) func(*testing.B) {
		return func(b *testing.B) {
			before, finder := liveHeap(), skipping.NewFinder(skipping.FinderConfig{})
			ask := func(where string, want int) time.Duration {
				began := time.Now()
				selection, err := finder.Files(b.Context(), nil, skipping.FilesQuery{Target: string(storage.Root()), Where: where}, nil)
				took := time.Since(began)
				require.NoError(b, err)
				require.Equal(b, want, len(selection.Files))
				return took
			}
			ask("FALSE", 0)
			listed := liveHeap()
			b.ReportMetric((listed-before)/(1<<20), "MiB-file-list")
			b.ReportMetric(milliseconds(ask(where, 101)), "first-ms")
			b.ReportMetric((liveHeap()-listed)/(1<<20), "MiB-statistics")
			var times, listings []time.Duration
			for range repeats {
				times, listings = append(times, ask(where, 101)), append(listings, ask("FALSE", 0))
			}
			slices.Sort(times)
			slices.Sort(listings)
			b.ReportMetric(milliseconds(times[repeats/2]), "median-ms")
			b.ReportMetric(milliseconds(times[repeats-1]), "slowest-ms")
			b.ReportMetric(milliseconds(listings[repeats/2]), "of-which-listing-ms")
			b.ReportMetric(0, "ns/op")
			if peer > 0 {
				b.ReportMetric(float64(peer)/float64(times[repeats/2]), "x-DuckDB")
			}
			require.NoError(b, finder.Close())
		}
	}
	b.Run("hudi", measure(hudi))
	b.Run("plain", measure(plain))
}
