package demo

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	days         = 14
	filesPerDay  = 2
	ordersInFile = 40_000
	day          = 24 * time.Hour
)

var (
	orders    = lake.NewTable("sales", "orders")
	customers = lake.NewTable("sales", "customers")
)

type order struct {
	ID       int64 `parquet:"id"`
	Customer int64 `parquet:"customer"`
	Cents    int64 `parquet:"cents"`
}

type customer struct {
	ID     int64  `parquet:"id"`
	Region string `parquet:"region,dict"`
}

// warehouse is the generated lake.
type warehouse struct {
	root   string
	now    time.Time
	random *rand.Rand
}

// ordersOf names the partition of so many days ago.
func (w warehouse) ordersOf(daysAgo int) lake.Partition { return dated(orders, w.now, daysAgo) }

func dated(table lake.Table, now time.Time, daysAgo int) lake.Partition {
	return table.Partition("dt=" + now.Add(-time.Duration(daysAgo)*day).UTC().Format(time.DateOnly))
}

// folder is a partition's path in the warehouse, and so its prefix in the bucket.
func folder(partition lake.Partition) string {
	return filepath.Join(partition.Table.Database+".db", partition.Table.Name, partition.Name)
}

func (w warehouse) generate() (err error) {
	for daysAgo := 1; daysAgo <= days && err == nil; daysAgo++ {
		_, err = w.writeOrders(w.ordersOf(daysAgo))
	}
	rows := make([]customer, 10_000)
	for i := range rows {
		rows[i] = customer{ID: int64(i), Region: []string{"north", "south", "east", "west"}[w.random.IntN(4)]}
	}
	return errors.Join(err, writeFile(w.root, customers.Partition(lake.Unpartitioned), 0, rows))
}

// writeOrders writes new orders under the same file names each time, and returns their sum.
func (w warehouse) writeOrders(partition lake.Partition) (cents int64, err error) {
	return w.writeRows(partition, filesPerDay, ordersInFile)
}

func (w warehouse) writeRows(partition lake.Partition, files, rowsInFile int) (cents int64, err error) {
	for part := range files {
		rows := make([]order, rowsInFile)
		for i := range rows {
			rows[i] = order{ID: w.random.Int64(), Customer: w.random.Int64N(10_000), Cents: w.random.Int64N(20_000)}
			cents += rows[i].Cents
		}
		if err := writeFile(w.root, partition, part, rows); err != nil {
			return 0, err
		}
	}
	return cents, nil
}

// writeFile replaces a file in one step, as an object store does.
func writeFile[Row any](root string, partition lake.Partition, part int, rows []Row) error {
	target, draft := filepath.Join(root, folder(partition)), filepath.Join(root, "_draft")
	if err := os.MkdirAll(target, 0o750); err != nil {
		return err
	}
	if err := parquet.WriteFile(draft, rows); err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(target, fmt.Sprintf("part-%d.parquet", part)))
}
