package dashboard

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

// A million partitions: 900 tables of a thousand, and the table number 0 with the rest.
const (
	tables, partitionsInTable, partitionsInWide = 901, 1000, 100_000
	days, queriesPerDay, partitionsInQuery      = 14, 160_000, 5
	clusters, nodesInCluster, jobsOfNode        = 7, 143, 100
	day                                         = 24 * time.Hour
)

var now = time.Date(2026, 12, 14, 23, 59, 0, 0, time.UTC)

func table(number int) lake.Table {
	return lake.NewTable(fmt.Sprint("db", number%20), fmt.Sprint("t", number))
}

func partitionsOf(number int) int {
	if number == 0 {
		return partitionsInWide
	}
	return partitionsInTable
}

// partition counts from the newest.
func partition(age int) string { return fmt.Sprintf("n=%06d", partitionsInWide-age) }

func cluster(number int) string { return fmt.Sprint("c", number) }

func node(cluster string, number int) string { return fmt.Sprintf("%s-%03d", cluster, number) }

// once skips a step that an earlier run has finished in the folder.
func once(b *testing.B, folder, name string, step func()) {
	mark := filepath.Join(folder, name+".done")
	if _, err := os.Stat(mark); err != nil {
		step()
		require.NoError(b, os.WriteFile(mark, nil, 0o600))
	}
}

func makeWarehouse(b *testing.B, root string) {
	for number := range tables {
		folder := filepath.Join(root, table(number).Database+".db", table(number).Name)
		data := filepath.Join(root, fmt.Sprint("_", number))
		require.NoError(b, errors.Join(os.MkdirAll(folder, 0o750), os.WriteFile(data, []byte("rows"), 0o600)))
		for age := range partitionsOf(number) {
			path := filepath.Join(folder, partition(age))
			require.NoError(b, errors.Join(os.MkdirAll(path, 0o750), os.Link(data, filepath.Join(path, "data"))))
		}
	}
}

// makeDay has three queries in four read a table's newest partitions, and the rest any. One reads all of the wide table.
func makeDay(b *testing.B, db *store.Store) {
	random, queries := rand.New(rand.NewPCG(1, 1)), make([]lake.Query, queriesPerDay)
	for i := range queries {
		number, newest := int(math.Pow(random.Float64(), 3)*tables), int(random.ExpFloat64())
		if random.IntN(4) == 0 {
			newest = random.IntN(partitionsOf(number) - partitionsInQuery)
		}
		scan := lake.Scan{Table: table(number), Bytes: lake.UnknownBytes}
		for age := range partitionsInQuery {
			scan.Partitions = append(scan.Partitions, partition(newest+age))
		}
		at := now.Add(-day + time.Duration(i)*(day/queriesPerDay))
		queries[i] = lake.Query{ID: fmt.Sprint(i), Cluster: cluster(random.IntN(clusters)), Time: at, Scans: []lake.Scan{scan}}
	}
	backfill := lake.Scan{Table: table(0), Bytes: lake.UnknownBytes}
	for age := range partitionsInWide {
		backfill.Partitions = append(backfill.Partitions, partition(age))
	}
	queries[queriesPerDay/2].Scans = []lake.Scan{backfill}
	storetest.Update(b, db, func(tx *store.Tx) error { _, err := tx.Record(b.Context(), queries); return err })
}

// repeatDay copies its scans to an earlier day, which is many times as fast as counting them.
func repeatDay(b *testing.B, file string, daysAgo int) {
	db, err := sql.Open("sqlite", file)
	require.NoError(b, err)
	_, err = db.Exec(`INSERT INTO scans SELECT at_ms - ?, query_key, seq, cluster_name, db_name, table_name, partition_names, column_names, bytes
		FROM scans WHERE at_ms >= ?`, int64(daysAgo)*day.Milliseconds(), now.Add(-day).UnixMilli())
	require.NoError(b, errors.Join(err, db.Close()))
}

// makeTraffic fills each row that a chart can read: a day of minutes, and a month of hours.
func makeTraffic(b *testing.B, db *store.Store) {
	storetest.Update(b, db, func(tx *store.Tx) error {
		for minutes := int64(30 * day / time.Minute); minutes > 0; minutes-- {
			if minutes > 24*60 && minutes%60 != 0 {
				continue
			}
			reports := make([]store.TrafficReport, clusters)
			for i := range reports {
				reports[i] = store.TrafficReport{
					Sender: cluster(i), Sequence: 1<<20 - minutes, Cluster: cluster(i), Totals: store.Totals{Hits: 9, Misses: 1, ServedBytes: 1 << 40, FetchedBytes: 1 << 37},
				}
			}
			require.NoError(b, tx.AddTraffic(b.Context(), now.Add(-time.Duration(minutes)*time.Minute), reports))
		}
		return nil
	})
}

// startRings gives each cluster a ring, for which one server answers.
func startRings(b *testing.B, db *store.Store) {
	storetest.Update(b, db, func(tx *store.Tx) error {
		for i := range clusters {
			statuses := make([]nodeapi.Status, nodesInCluster)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(statuses) }))
			b.Cleanup(server.Close)
			for j := range statuses {
				name := node(cluster(i), j)
				statuses[j] = nodeapi.Status{Member: nodeapi.Member{Node: name}, State: nodeapi.Up, Disks: []nodeapi.Disk{{Path: "/ssd1", State: nodeapi.Healthy}}}
				require.NoError(b, tx.PutCache(b.Context(), store.Cache{Name: name, Cluster: cluster(i), Ring: cluster(i), URL: server.URL, CapacityBytes: 1 << 40, Seen: now}))
			}
		}
		return nil
	})
}

func makeJobs(b *testing.B, db *store.Store) {
	jobs := make([]store.Job, jobsOfNode)
	for i := range jobs {
		jobs[i] = store.Job{Location: lake.Location("s3://lake/db1.db/t1/" + partition(i)), Load: true}
	}
	storetest.Update(b, db, func(tx *store.Tx) error {
		for i := range clusters * nodesInCluster {
			require.NoError(b, tx.PutJobs(b.Context(), node(cluster(i%clusters), i/clusters), jobs))
		}
		return nil
	})
}

// makeTags gives each cluster the eight newest partitions of every table.
func makeTags(b *testing.B, db *store.Store) {
	var tags []store.Tag
	for i := range tables * clusters * 8 {
		tags = append(tags, store.Tag{
			Partition: table(i % tables).Partition(partition(i / tables / clusters)), Cluster: cluster(i / tables % clusters), Expires: now.Add(day), Local: true,
		})
	}
	storetest.Update(b, db, func(tx *store.Tx) error { return tx.PutTags(b.Context(), tags...) })
}
