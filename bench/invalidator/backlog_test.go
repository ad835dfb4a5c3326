package invalidator

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/invalidator"
)

const (
	backlogEvents = 100_000
	// Each table has so many partitions, of which the first half are tagged.
	backlogTables, backlogPartitions = 100, 400
	backlogCaches                    = 3
)

// BenchmarkBacklog lets a whole invalidator drain a synthetic backlog from a real Hive Metastore,
// with its store in MariaDB. The messages are copies of that metastore's own, under other names, put
// into its log by SQL. Those partitions do not exist, so their lookups are answered in the process, and
// the caches answer at once. The peer only fetches the same events, in batches of the same size.
func BenchmarkBacklog(b *testing.B) {
	if !lab.Answers(b, "mariadb") {
		b.Skip("the lab's MariaDB is down: run make lab")
	}
	options := []string{"-Xmx4g", "-XX:+UseParallelGC"}
	b.Run("hive2", func(b *testing.B) { benchmarkBacklog(b, hivetest.Start(b, options...)) })
	b.Run("hive3", func(b *testing.B) { benchmarkBacklog(b, hivetest.Start3(b, options...)) })
}

func benchmarkBacklog(b *testing.B, server *hivetest.Server) {
	writer := hivetest.NewWriter(b, server.Address)
	opened, err := metastore.Open(server.Address, nil, metastore.Options{})
	require.NoError(b, err)
	catalog := listedCatalog{Hive: opened.(metastore.Hive), writer: writer}
	start, bytes := fillBacklog(server, writer)
	writer.Notifications(start+backlogEvents-10_000, 10_000) // warms the server's code
	b.Logf("the log holds %d events of %d bytes on average", backlogEvents, bytes/backlogEvents)

	for b.Loop() {
		applied, settled := drainBacklog(b, catalog, start)
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		size, err := catalog.FetchSize(b.Context())
		require.NoError(b, err)
		b.Logf("settled in %s, with a heap of %d MiB at most, fetching %d at a time", settled, memory.HeapSys>>20, size)
		began := time.Now()
		for after := start; after < start+backlogEvents; {
			after += int64(len(writer.Notifications(after, size)))
		}
		b.ReportMetric(backlogEvents/time.Since(began).Seconds(), "fetch-only-events/s")
		b.ReportMetric(backlogEvents/applied.Seconds(), "applied-events/s")
		b.ReportMetric(backlogEvents/settled.Seconds(), "settled-events/s")
	}
}

func backlogPartition(database string, table, number int) lake.Partition {
	return lake.NewTable(database, fmt.Sprint("table_", table)).Partition(fmt.Sprint("dt=day_", number))
}

// fillBacklog logs 70% appends, 15% tag writes, 10% new partitions and 5% drops, after the id that it returns.
func fillBacklog(server *hivetest.Server, w *hivetest.Writer) (start int64, bytes int) {
	model := w.Create("model_table", "dt").Partition("dt=model_day")
	before := w.LastEvent()
	w.Add(model.Table, model.Name)
	w.Alter(model, func(e *hivetest.Entry) {
		e.Parameters[lake.TagParameter], e.Parameters[lake.TTLParameter] = "bi", "bi=never"
	})
	w.Alter(model, hivetest.Append(2))
	w.Call("drop_partition_by_name", w.Database, model.Table.Name, model.Name, false)
	made := w.Notifications(before, 4)
	mix := slices.Concat(slices.Repeat(made[:1], 2), slices.Repeat(made[1:2], 3), slices.Repeat(made[2:3], 14), made[3:])

	server.SQL("DELETE FROM NOTIFICATION_LOG")

	start, random := w.LastEvent(), rand.New(rand.NewPCG(1, 2))
	rows := make([]hivetest.Notification, 1000)
	for first := 0; first < backlogEvents; first += len(rows) {
		for i := range rows {
			row, number := mix[random.IntN(len(mix))], random.IntN(backlogPartitions)
			if row.Type == "ADD_PARTITION" {
				number = backlogPartitions + first + i
			}
			partition := backlogPartition(w.Database, random.IntN(backlogTables), number)
			row.ID, row.Table = start+int64(first+i+1), partition.Table.Name
			row.Message = strings.ReplaceAll(strings.ReplaceAll(row.Message, "model_table", row.Table), "model_day", strings.TrimPrefix(partition.Name, "dt="))
			rows[i], bytes = row, bytes+len(row.Message)
		}
		server.Log(rows...)
	}
	// Without it Derby sorts the rest of the log on disk for each call, which outlasts the call's timeout.
	server.SQL("CREATE INDEX NOTIFICATION_LOG_EVENT_ID ON NOTIFICATION_LOG (EVENT_ID)")
	return start, bytes
}

// listedCatalog has the real log, and says that every partition is there and tagged.
type listedCatalog struct {
	metastore.Hive
	writer *hivetest.Writer
}

func (c listedCatalog) describe(partition lake.Partition) metastore.Partition {
	return metastore.Partition{Location: lake.Location("file://" + c.writer.Folder(partition)), Tags: lake.Tags{"bi": lake.Never}}
}

func (c listedCatalog) Rewrite(_ context.Context, partition lake.Partition, _ metastore.Edit) (metastore.Rewritten, error) {
	return metastore.Rewritten{Partition: c.describe(partition)}, nil
}

func (c listedCatalog) Partitions(_ context.Context, table lake.Table, names []string) (map[string]metastore.Partition, error) {
	partitions := map[string]metastore.Partition{}
	for _, name := range names {
		partitions[name] = c.describe(table.Partition(name))
	}
	return partitions, nil
}

// drainBacklog returns how long it took until every event was applied, and until every job was done too.
func drainBacklog(b *testing.B, catalog listedCatalog, start int64) (applied, settled time.Duration) {
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	db := storetest.Open(b, storetest.MySQL(b, lab.Setting(b, "STORE")))
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	defer node.Close()
	storetest.Update(b, db, func(tx *store.Tx) error {
		var tags []store.Tag
		for i := range backlogTables * backlogPartitions / 2 {
			partition := backlogPartition(catalog.writer.Database, i%backlogTables, i/backlogTables)
			tags = append(tags, store.Tag{Partition: partition, Cluster: "bi", Expires: lake.Never, Location: catalog.describe(partition).Location, Preload: true})
		}
		for i := range backlogCaches {
			require.NoError(b, tx.PutCache(ctx, store.Cache{Name: fmt.Sprint("node", i), Cluster: "bi", URL: node.URL, Seen: time.Now()}))
		}
		require.NoError(b, tx.PutTags(ctx, tags...))
		return nil
	})
	storetest.Update(b, db, func(tx *store.Tx) error { return tx.Advance(ctx, "invalidator/catalog", store.Position{}, start) })

	began, ended := time.Now(), make(chan error)
	go func() {
		ended <- invalidator.Run(ctx, invalidator.Config{
			Store: db, Catalog: catalog, Admin: http.NewServeMux(), Now: time.Now, Metrics: prometheus.NewRegistry(), Log: slog.New(slog.DiscardHandler), Ready: func() {},
		})
	}()
	until := func(done func() (bool, error)) time.Duration {
		for ; ; retry.Sleep(ctx, 200*time.Millisecond) {
			isDone, err := done()
			require.NoError(b, err)
			require.Less(b, time.Since(began), 10*time.Minute)
			if isDone {
				return time.Since(began)
			}
		}
	}
	applied = until(func() (bool, error) {
		position, err := db.Position(ctx, "invalidator/catalog")
		return position.At >= start+backlogEvents, err
	})
	b.Logf("applied in %s", applied)
	settled = until(func() (bool, error) {
		if jobs, _, err := db.CountJobs(ctx); err != nil || jobs > 0 {
			return false, err
		}
		unsettled, err := db.UnsettledTags(ctx)
		return len(unsettled) == 0, err
	})
	tags, err := db.Tags(ctx, "")
	require.NoError(b, err)
	require.Greater(b, len(tags), backlogTables*backlogPartitions/2+backlogEvents*9/100, "the new partitions were tagged")
	stop()
	require.NoError(b, <-ended)
	return applied, settled
}
