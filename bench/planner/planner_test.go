// Package planner_test measures "thermocline tag plan" on a synthetic week at the size that it is designed for.
package planner_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

const (
	partitionsPerTable = 1000
	clusters           = 7
	day                = 24 * time.Hour
)

var now = time.Date(2026, 12, 8, 0, 0, 0, 0, time.UTC)

func BenchmarkPlan(b *testing.B) {
	program := filepath.Join(b.TempDir(), "thermocline")
	output, err := exec.Command("go", "build", "-o", program, "../../cmd/thermocline").CombinedOutput()
	require.NoError(b, err, string(output))
	for _, scale := range []int{1, 10} {
		tables, queriesPerDay := 100*scale, 16_000*scale
		b.Run(fmt.Sprintf("partitions=%d/queries-a-day=%d", tables*partitionsPerTable, queriesPerDay), func(b *testing.B) {
			// A disk would take minutes to delete a million folders.
			folder, err := os.MkdirTemp("/dev/shm", "thermocline-bench-")
			if err != nil {
				b.Skip("this needs the RAM disk /dev/shm:", err)
			}
			b.Cleanup(func() { require.NoError(b, os.RemoveAll(folder)) })
			address := storetest.SQLite(b)
			sizes, dayBytes := makeWarehouse(b, folder, tables)
			accesses := makeWeek(b, storetest.Open(b, address), sizes, queriesPerDay)
			b.Logf("%d accesses", accesses)

			for _, rule := range [][]string{{"--budget", fmt.Sprint(dayBytes)}, {"--min-heat", "10"}} {
				plan := exec.Command(program, append([]string{
					"tag", "plan", "--store", address, "--catalog", "file://" + folder, "--at", now.Format(time.RFC3339), "--output", "csv",
				}, rule...)...)
				plan.Stderr = os.Stderr
				start := time.Now()
				rows, err := plan.Output()
				require.NoError(b, err)
				name := strings.TrimPrefix(rule[0], "--")
				b.ReportMetric(time.Since(start).Seconds(), name+"-s")
				b.ReportMetric(float64(plan.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, name+"-MiB")
				b.ReportMetric(float64(bytes.Count(rows, []byte("\n"))-1), name+"-tags")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func tableName(table int) lake.Table {
	return lake.NewTable(fmt.Sprint("db", table%20), fmt.Sprint("t", table))
}

func partitionName(age int) string { return now.AddDate(0, 0, -age).Format("dt=2006-01-02") }

// makeWarehouse gives each partition one sparse file, and returns each table's size of one.
func makeWarehouse(b *testing.B, root string, tables int) (sizes []int64, dayBytes int64) {
	random := rand.New(rand.NewPCG(1, 1))
	for table := range tables {
		size, name := int64(math.Exp(20+1.5*random.NormFloat64())), tableName(table)
		sizes, dayBytes = append(sizes, size), dayBytes+size
		sparse := filepath.Join(root, fmt.Sprint("_", table))
		require.NoError(b, os.WriteFile(sparse, nil, 0o600))
		require.NoError(b, os.Truncate(sparse, size))
		require.NoError(b, os.MkdirAll(filepath.Join(root, name.Database+".db", name.Name), 0o750))
		for age := 1; age <= partitionsPerTable; age++ {
			folder := filepath.Join(root, name.Database+".db", name.Name, partitionName(age))
			require.NoError(b, os.Mkdir(folder, 0o750))
			require.NoError(b, os.Link(sparse, filepath.Join(folder, "data")))
		}
	}
	return sizes, dayBytes
}

// makeWeek has each query read five partitions: mostly the latest, and one time in four from anywhere.
func makeWeek(b *testing.B, db *store.Store, sizes []int64, queriesPerDay int) (accesses int) {
	random := rand.New(rand.NewPCG(2, 2))
	var batch []lake.Query
	for i := range 7 * queriesPerDay {
		table, daysAgo := int(math.Pow(random.Float64(), 2)*float64(len(sizes))), 7-i/queriesPerDay
		newest := daysAgo + 1 + int(random.ExpFloat64())
		if random.IntN(4) == 0 {
			newest = daysAgo + 1 + random.IntN(partitionsPerTable-12)
		}
		scan := lake.Scan{Table: tableName(table), Bytes: 5 * sizes[table], Columns: []string{"id", "total", fmt.Sprint("c", random.IntN(10))}}
		for age := newest; age < newest+5; age++ {
			scan.Partitions, accesses = append(scan.Partitions, partitionName(age)), accesses+1
		}
		at := now.Add(-7*day + time.Duration(i)*(day/time.Duration(queriesPerDay)))
		batch = append(batch, lake.Query{ID: fmt.Sprint(i), Cluster: fmt.Sprint("c", random.IntN(clusters)), Time: at, Scans: []lake.Scan{scan}})
		if len(batch) == queriesPerDay {
			storetest.Update(b, db, func(tx *store.Tx) error { _, err := tx.Record(b.Context(), batch); return err })
			batch = batch[:0]
		}
	}
	return accesses
}
