//go:build e2e

package react_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/metastore/wire"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/invalidator"
)

func TestADamagedLog(t *testing.T) {
	server := hivetest.Start(t, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m")
	for name, test := range map[string]func(*rig, *hivetest.Server){"R17": restartAfterAPurge, "R20": oddMessages, "gaps": purgeAndReset, "writers": concurrentWriters} {
		t.Run(name, func(t *testing.T) { test(newRig(t, server.Address), server) })
	}
}

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

func oddMessages(r *rig, server *hivetest.Server) {
	var rows []hivetest.Notification
	for _, name := range []string{"plain", "gzip", "unknown", "malformed", "last"} {
		table := r.other.Create(name+"_t", "p")
		r.other.Add(table, "p=1", "p=2")
		r.intend(store.ToLoad, table.Partition("p=1"), table.Partition("p=2"))
		r.settle()
		r.other.Alter(table.Partition("p=1"), hivetest.Append(2))
		rows = append(rows, r.other.Notifications(r.other.LastEvent()-1, 1)...)
	}
	r.settle()
	for i := range rows {
		rows[i].ID = r.other.LastEvent() + 1 + int64(i)
	}
	rows[1].Format, rows[1].Message = "gzip(json-2.0)", gzipped(r.T, rows[1].Message)
	rows[2].Type = "VENDOR_EVENT"
	rows[3].Message = rows[3].Message[:len(rows[3].Message)/2]
	server.Log(rows...)
	r.expect("refresh+load plain_t/p=1", "refresh+load gzip_t/p=1", "refresh+load malformed_t/p=1", "refresh+load malformed_t/p=2", "refresh+load last_t/p=1")
	assert.Equal(r, 1.0, r.count("unreadable_events_total", "catalog"))
	assert.Equal(r, 1.0, r.count("gaps_total", "catalog"), "only the first start")
}

// restartAfterAPurge runs the whole invalidator, on a store that has followed the log and on one that never has.
func restartAfterAPurge(r *rig, server *hivetest.Server) {
	for name, db := range map[string]*store.Store{"restart": r.db, "first_start": storetest.New(r)} {
		table := r.other.Create(name, "p")
		moved, dropped, erased := table.Partition("p=moved"), table.Partition("p=dropped"), table.Partition("p=erased")
		r.other.Add(table, moved.Name, dropped.Name, erased.Name)
		r.db, r.publisher.Store = db, db
		r.intend(store.ToLoad, moved, dropped, erased)
		require.NoError(r, r.publish())

		r.other.Alter(moved, func(e *hivetest.Entry) { e.Location += "-1" })
		r.other.Alter(erased, func(e *hivetest.Entry) { delete(e.Parameters, lake.TagParameter) })
		r.other.Call("drop_partition_by_name", table.Database, table.Name, dropped.Name, false)
		server.SQL("DELETE FROM NOTIFICATION_LOG")

		catalog, err := metastore.Open(server.Address, nil, metastore.Options{})
		require.NoError(r, err)
		ctx, stop := context.WithCancel(r.Context())
		ended := make(chan error, 1)
		r.metrics = prometheus.NewRegistry()
		go func() {
			ended <- invalidator.Run(ctx, invalidator.Config{
				Store: db, Catalog: catalog, Admin: http.NewServeMux(), Now: time.Now, Metrics: r.metrics, Log: r.publisher.Log, Ready: func() {},
			})
		}()
		agrees := func(suffix string) {
			await.That(r, func(c *assert.CollectT) {
				all, err := db.TableTags(ctx, table)
				require.NoError(c, err)
				require.Len(c, all, 2)
				assert.Equal(c, "file://"+r.other.Folder(moved)+suffix, string(all[1].Location))
				assert.Equal(c, "bi", r.other.Read(erased).Parameters[lake.TagParameter])
			})
		}
		agrees("-1")
		assert.Positive(r, r.count("gaps_total", "catalog"))
		r.other.Alter(moved, func(e *hivetest.Entry) { e.Location += "-2" })
		agrees("-1-2")
		stop()
		require.NoError(r, errors.Join(<-ended, catalog.Close()))
	}
}

func purgeAndReset(r *rig, server *hivetest.Server) {
	partition := r.other.Create("t", "p").Partition("p=1")
	r.other.Add(partition.Table, partition.Name)
	r.intend(store.ToLoad, partition)
	r.settle()
	reconciles := func(reason string) {
		r.Helper()
		r.settle()
		owed, err := r.db.Reconciliation(r.Context())
		require.NoError(r, err)
		assert.Contains(r, owed.Reason, reason)
		r.other.Alter(partition, hivetest.Append(2))
		r.expect("refresh+load t/p=1")
	}
	reconciles("first start")

	r.other.Alter(partition, hivetest.Append(3))
	server.SQL("DELETE FROM NOTIFICATION_LOG")
	reconciles("no longer in the log")

	reset := func() {
		server.SQL("DELETE FROM NOTIFICATION_LOG")
		server.SQL("UPDATE NOTIFICATION_SEQUENCE SET NEXT_EVENT_ID = 1")
	}
	reset()
	reconciles("went back")

	reset()
	for files := range 4 {
		r.other.Alter(partition, hivetest.Append(files))
	}
	reconciles("was reset")
}

// The stock listener gives these writers' events the same ids, and commits them out of order.
func concurrentWriters(r *rig, server *hivetest.Server) {
	var writers []*hivetest.Writer
	for range 6 {
		writers = append(writers, hivetest.NewWriter(r.T, server.Address))
	}
	r.settle()
	start, applied := r.other.LastEvent(), r.count("events_total", "catalog")
	var writing sync.WaitGroup
	for _, w := range writers {
		writing.Go(func() {
			for i, made := 0, 0; made < 10 && i < 300; i++ { // it also fails many of their calls
				_, err := w.Try("create_function", fields(1, fmt.Sprint("f", i), 2, w.Database, 3, "Class", 4, "owner", 5, int32(1), 7, int32(1), 8, wire.ListOf[wire.Struct]()))
				if err == nil {
					made++
				}
			}
		})
	}
	done := make(chan struct{})
	go func() { writing.Wait(); close(done) }()
	for finished := false; !finished; {
		select {
		case <-done:
			finished = true
		default:
		}
		require.NoError(r, r.reactor.FollowCatalog(r.Context()))
	}
	r.other.Create("after")
	r.settle()
	rows, ids := r.other.Notifications(start, 1000), map[int64]bool{}
	for _, row := range rows {
		ids[row.ID] = true
	}
	r.Logf("%d events had %d ids, and %g came late", len(rows), len(ids), r.count("late_events_total", "catalog"))
	require.Greater(r, len(rows), len(writers))
	assert.Equal(r, float64(len(rows)), r.count("events_total", "catalog")-applied)
	assert.Equal(r, 1.0, r.count("gaps_total", "catalog"), "only the first start")
}
