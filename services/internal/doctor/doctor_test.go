package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/alluxio/alluxiotest"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/internal/tags"
	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/services/internal/operate"
)

// expect runs the doctor, and looks for a finding whose detail or remedy holds a text.
func expect(t *testing.T, d Doctor, check, state, text string) {
	t.Helper()
	d.Now, d.Do = time.Now, http.DefaultClient.Do
	var seen []string
	for _, finding := range d.Run(t.Context()) {
		assert.Equal(t, finding.State == operate.OK, finding.Remedy == "", "%+v", finding)
		if finding.Check == check && finding.State == state {
			seen = append(seen, finding.Detail, finding.Remedy)
		}
	}
	assert.Contains(t, fmt.Sprint(seen), text, "%s: %s", check, state)
}

func withWarehouse(t *testing.T) (d Doctor, folder string) {
	folder, d.Store = t.TempDir(), storetest.Open(t, storetest.SQLite(t))
	require.NoError(t, os.MkdirAll(folder+"/sales.db/orders/dt=1", 0o750))
	catalog, err := metastore.Open("file://"+folder, d.Store, metastore.Options{})
	require.NoError(t, err)
	d.Catalog = catalog
	return d, folder
}

func read(t *testing.T, db *store.Store, ago time.Duration, table, partition string) {
	scan := lake.Scan{Table: lake.NewTable("sales", table), Partitions: []string{partition}}
	storetest.Update(t, db, func(tx *store.Tx) error {
		_, err := tx.Record(t.Context(), []lake.Query{{ID: fmt.Sprint(ago), Cluster: "bi", Time: time.Now().Add(-ago), Scans: []lake.Scan{scan}}})
		return err
	})
}

func TestEventsAreJudged(t *testing.T) {
	d, _ := withWarehouse(t)
	read(t, d.Store, 25*time.Hour, "orders", "dt=1")
	expect(t, d, "events", operate.Warning, "/v1/events")

	read(t, d.Store, time.Hour, "elsewhere", lake.UnknownPartitions)
	expect(t, d, "partitions in events", operate.Warning, "1 of 1 scans")
	expect(t, d, "tables in events", operate.Failed, "sales.elsewhere")

	read(t, d.Store, time.Minute, "orders", "dt=1")
	expect(t, d, "partitions in events", operate.OK, "1 of 2 scans")
	expect(t, d, "tables in events", operate.Warning, "lacks 1 of the 2")

	read(t, d.Store, -10*time.Minute, "orders", "dt=1")
	expect(t, d, "clock of the engines", operate.Failed, "NTP")
}

// loggingCatalog is a metastore whose log ends at an id.
type loggingCatalog struct {
	metastore.Catalog
	databases []string
	last      int64
	events    []lake.Event
	refusal   error
	hangs     bool
}

func (c loggingCatalog) Address() string                            { return "thrift://metastore:9083" }
func (c loggingCatalog) LastEventID(context.Context) (int64, error) { return c.last, c.refusal }
func (c loggingCatalog) Events(context.Context, int64, int) ([]lake.Event, error) {
	return c.events, nil
}

func (c loggingCatalog) Databases(ctx context.Context) ([]string, error) {
	if c.hangs {
		<-ctx.Done()
	}
	return c.databases, ctx.Err()
}

func TestTheNotificationLogIsJudged(t *testing.T) {
	logged := func(ago time.Duration) loggingCatalog {
		return loggingCatalog{last: 7, events: []lake.Event{{ID: 7, Time: time.Now().Add(-ago)}}}
	}
	expect(t, Doctor{Catalog: loggingCatalog{databases: []string{"default", "sales"}}}, logCheck, operate.Failed, "DbNotificationListener")
	expect(t, Doctor{Catalog: loggingCatalog{databases: []string{"default"}}}, logCheck, operate.Warning, "Create a table")
	expect(t, Doctor{Catalog: loggingCatalog{refusal: errors.New("no")}}, logCheck, operate.Failed, "hadoop.proxyuser")
	expect(t, Doctor{Catalog: loggingCatalog{last: 7}}, logCheck, operate.Warning, "turned off")
	expect(t, Doctor{Catalog: logged(48 * time.Hour)}, logCheck, operate.Warning, "turned off")
	expect(t, Doctor{Catalog: logged(time.Hour)}, logCheck, operate.OK, "number 7")
	expect(t, Doctor{Catalog: logged(-time.Hour)}, "clock of the metastore", operate.Failed, "ahead")
	assert.Len(t, Doctor{Catalog: logged(time.Hour)}.Run(t.Context()), 2, "an old event is no skew")
}

func TestADependencyThatHangsHidesNoOther(t *testing.T) {
	disks := []localcache.Disk{{Path: t.TempDir(), Capacity: 1 << 20}}
	synctest.Test(t, func(t *testing.T) {
		d := Doctor{Catalog: loggingCatalog{hangs: true}, Disks: disks}
		expect(t, d, catalogCheck, operate.Failed, "deadline")
		expect(t, d, "disk "+disks[0].Path, operate.OK, "1.0 MiB is asked")
	})
}

func TestDisksThatShareAFileSystemShareItsRoom(t *testing.T) {
	folder := t.TempDir()
	space, err := measure(folder)
	require.NoError(t, err)
	d := Doctor{Disks: []localcache.Disk{{Path: folder + "/new/a", Capacity: space.free / 4 * 3}, {Path: folder + "/b", Capacity: space.free / 4 * 3}}}
	expect(t, d, "disk "+folder+"/new/a", operate.OK, "room")
	expect(t, d, "disk "+folder+"/b", operate.Failed, "too small")
	assert.NoDirExists(t, folder+"/new")

	require.NoError(t, os.WriteFile(folder+"/file", make([]byte, 1<<20), 0o600))
	expect(t, Doctor{Disks: []localcache.Disk{{Path: folder + "/file"}}}, "disk "+folder+"/file", operate.Failed, "no folder")
	space, err = measure(folder)
	require.NoError(t, err)
	assert.Positive(t, space.held)
}

// skewed answers with a clock that is off.
func skewed(t *testing.T, by time.Duration, status int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", time.Now().Add(by).UTC().Format(http.TimeFormat))
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestCachesAreTried(t *testing.T) {
	d, _ := withWarehouse(t)
	expect(t, d, "caches", operate.Warning, "none has reported")
	expect(t, d, "changes", operate.Warning, "serve invalidator")
	put := func(name, url string, seen time.Time) {
		storetest.Update(t, d.Store, func(tx *store.Tx) error {
			return tx.PutCache(t.Context(), store.Cache{Name: name, Cluster: "bi", URL: url, CapacityBytes: 1 << 30, Seen: seen})
		})
	}
	put("good", skewed(t, 0, http.StatusOK), time.Now())
	expect(t, d, "caches", operate.OK, "all 1")

	put("slow", skewed(t, -time.Minute, http.StatusOK), time.Now())
	put("wrong", skewed(t, 0, http.StatusNotFound), time.Now())
	put("silent", "", time.Now().Add(-time.Hour))
	storetest.Update(t, d.Store, func(tx *store.Tx) error {
		return errors.Join(tx.NoteCaughtUp(t.Context(), "catalog", time.Now().Add(-time.Hour)), tx.NoteCaughtUp(t.Context(), "writes", time.Now()),
			tags.Applied{Clusters: map[string]policy.Settings{"bi": {Budget: 5 << 30}}}.Write(t.Context(), tx))
	})
	expect(t, d, "clock of cache slow", operate.Failed, "behind")
	expect(t, d, "cache wrong", operate.Failed, "--advertise")
	expect(t, d, "cache silent", operate.Warning, "last reported 1h")
	expect(t, d, "budget of bi", operate.Warning, "hold 4.0 GiB")
	expect(t, d, "changes", operate.Failed, "1h")
	expect(t, Doctor{Invalidator: nodeapi.Client{URL: skewed(t, time.Minute, http.StatusOK)}}, "clock of invalidator", operate.Failed, "ahead")
}

func TestAPasswordInALocationIsHidden(t *testing.T) {
	d, _ := withWarehouse(t)
	d.Storage, d.Now = &origin.Options{}, time.Now
	storetest.Update(t, d.Store, func(tx *store.Tx) error {
		return tx.PutTags(t.Context(), store.Tag{Partition: lake.NewTable("sales", "orders").Partition("dt=1"), Cluster: "bi", Location: "other://key:hunter2@lake/orders"})
	})
	found := fmt.Sprint(d.Run(t.Context()))
	assert.Contains(t, found, "storage other://key:xxxxx@lake")
	assert.NotContains(t, found, "hunter2")
}

func TestStorageIsTried(t *testing.T) {
	for name, value := range map[string]string{"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_EC2_METADATA_DISABLED": "true"} {
		t.Setenv(name, value)
	}
	d, folder := withWarehouse(t)
	d.Storage = &origin.Options{Endpoint: skewed(t, time.Hour, http.StatusForbidden)}
	storetest.Update(t, d.Store, func(tx *store.Tx) error {
		return tx.PutTags(t.Context(), store.Tag{Partition: lake.NewTable("sales", "orders").Partition("dt=1"), Cluster: "bi", Location: "s3://lake/orders/dt=1"})
	})
	expect(t, d, "storage s3://lake", operate.Failed, "credentials")
	expect(t, d, "clock of storage s3://lake", operate.Failed, "ahead")

	for path, state := range map[string]string{"sales.db": operate.OK, "sales.db/orders/dt=1": operate.Warning} {
		require.NoError(t, os.WriteFile(folder+"/sales.db/file", nil, 0o600))
		opened, err := origin.Open(t.Context(), "file://"+filepath.Join(folder, path), origin.Options{})
		require.NoError(t, err)
		expect(t, Doctor{Origins: map[string]origin.Origin{"lake": opened}}, "origin lake", state, path)
	}
}

func TestAnUnusableStoreIsReportedOnce(t *testing.T) {
	path := t.TempDir() + "/store.db"
	require.NoError(t, os.WriteFile(path, []byte("this is some other program's file"), 0o600))
	db, err := store.Open("sqlite:" + path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	expect(t, Doctor{Store: db}, storeCheck, operate.Failed, "not a database")
	assert.Len(t, Doctor{Store: db}.Run(t.Context()), 1)
}

func expectAlluxio(t *testing.T, server alluxiotest.Server) {
	target := server.Target
	target.Cluster = "bi"
	expect(t, Doctor{Alluxio: []alluxio.Target{target}}, "alluxio of bi", operate.OK, "version 2.")
	target.Proxies = []string{server.MuteProxy}
	expect(t, Doctor{Alluxio: []alluxio.Target{target}}, "alluxio of bi", operate.Failed, server.MuteProxy)
}

func TestAlluxioWithItsRESTAPIOff(t *testing.T) { expectAlluxio(t, alluxiotest.NewFake(t).Server) }
