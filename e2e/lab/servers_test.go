//go:build e2e

package lab_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"
	_ "github.com/go-sql-driver/mysql"
	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/lab"
)

func uniqueName() string { return "selftest_" + strings.ToLower(rand.Text()[:10]) }

func TestHDFSKeepsAFileOfAnyUser(t *testing.T) {
	client := openHDFS(t)
	name := "/" + uniqueName()
	want := bytes.Repeat([]byte(rand.Text()), 100_000)

	file, err := client.Create(name)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Remove(name)) })
	_, err = file.Write(want)
	require.NoError(t, err)
	require.Eventually(t, func() bool { err = file.Close(); return !hdfs.IsErrReplicating(err) }, time.Minute, 50*time.Millisecond)
	require.NoError(t, err)

	got, err := client.ReadFile(name)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got), "the file came back changed")
}

func openHDFS(t *testing.T) *hdfs.Client {
	address := strings.TrimPrefix(lab.Setting(t, "HDFS"), "hdfs://")
	client, err := hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{address}, User: uniqueName()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

func TestStoreUserMayMakeDatabases(t *testing.T) {
	store, err := url.Parse(lab.Setting(t, "STORE"))
	require.NoError(t, err)
	db, err := sql.Open("mysql", fmt.Sprintf("%s@tcp(%s)%s", store.User, store.Host, store.Path))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })

	name := uniqueName()
	for _, statement := range []string{"CREATE DATABASE %s", "CREATE TABLE %s.t (n INT PRIMARY KEY)", "DROP DATABASE %s"} {
		_, err := db.ExecContext(t.Context(), fmt.Sprintf(statement, name))
		require.NoError(t, err)
	}
}

func TestQueryKeepsTypes(t *testing.T) {
	rows := lab.Query(t, "SELECT 9007199254740993, CAST(NULL AS bigint), 1.5e0, 'a', true")
	require.Equal(t, [][]any{{int64(9007199254740993), nil, 1.5, "a", true}}, rows)

	_, err := lab.Execute(t.Context(), lab.Setting(t, "TRINO"), "SELECT * FROM "+uniqueName())
	require.ErrorContains(t, err, "TABLE_NOT_FOUND")
}

func TestLargeQueryEventReachesKafka(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{lab.Setting(t, "KAFKA")},
		Topic:   lab.Setting(t, "KAFKA_TOPIC"),
		GroupID: uniqueName(),
		MaxWait: time.Second,
	})
	defer func() { require.NoError(t, reader.Close()) }()

	// Trino limits a query to a million characters, and each of these takes three bytes.
	query := fmt.Sprintf("SELECT '%s' /* %s */", uniqueName(), strings.Repeat("€", 900_000))
	lab.Query(t, query)
	for {
		event, err := reader.FetchMessage(ctx)
		require.NoError(t, err)
		if gjson.GetBytes(event.Value, "metadata.query").Str == query {
			return
		}
	}
}

func TestPartitionedTableInMinIO(t *testing.T) {
	table := uniqueName()
	lab.Query(t, "CREATE TABLE "+table+" WITH (partitioned_by = ARRAY['regionkey']) AS SELECT name, regionkey FROM tpch.tiny.nation")
	t.Cleanup(func() { lab.Query(t, "DROP TABLE IF EXISTS "+table) })
	count := "SELECT count(*) FROM " + table + " WHERE regionkey = 1"
	require.Equal(t, [][]any{{int64(5)}}, lab.Query(t, count))
	awaitAudit(t, "GetObject", "lab.db/"+table+"/regionkey=1/")

	lab.Query(t, "INSERT INTO "+table+" VALUES ('ATLANTIS', 1)", "hive.insert_existing_partitions_behavior=OVERWRITE")
	require.Equal(t, [][]any{{int64(1)}}, lab.Query(t, count))

	// It is the metastore that deletes a managed table's files, and Trino refuses a folder that exists.
	lab.Query(t, "DROP TABLE "+table)
	lab.Query(t, "CREATE TABLE "+table+" AS SELECT 1 AS n")
}

func awaitAudit(t *testing.T, call, keyPrefix string) {
	path := lab.Setting(t, "S3_AUDIT_LOG")
	require.Eventually(t, func() bool {
		log, _ := os.ReadFile(path)
		for line := range bytes.Lines(log) {
			api := gjson.GetBytes(line, "api")
			if api.Get("name").Str == call && strings.HasPrefix(api.Get("object").Str, keyPrefix) {
				return true
			}
		}
		return false
	}, 10*time.Second, 100*time.Millisecond, "%s shows no %s under %s", path, call, keyPrefix)
}

func TestMetastoreHoldsTablesInHDFS(t *testing.T) {
	client := openHDFS(t)
	schema := uniqueName()
	lab.Query(t, fmt.Sprintf("CREATE SCHEMA %s WITH (location = '%s/%[1]s')", schema, lab.Setting(t, "HDFS")))
	t.Cleanup(func() { lab.Query(t, "DROP SCHEMA "+schema+" CASCADE") })
	lab.Query(t, "CREATE TABLE "+schema+".t WITH (partitioned_by = ARRAY['k']) AS SELECT 7 AS n, 'a' AS k")

	files, err := client.ReadDir("/" + schema + "/t/k=a")
	require.NoError(t, err)
	require.Len(t, files, 1)
	require.Equal(t, [][]any{{int64(7), "a"}}, lab.Query(t, "SELECT * FROM "+schema+".t"))
}

func TestMetastoreHoldsTablesInFolders(t *testing.T) {
	schema, dir := uniqueName(), t.TempDir()
	lab.Query(t, fmt.Sprintf("CREATE SCHEMA %s WITH (location = 'file://%s')", schema, dir))
	t.Cleanup(func() { lab.Query(t, "DROP SCHEMA "+schema+" CASCADE") })
	lab.Query(t, "CREATE TABLE "+schema+".t WITH (partitioned_by = ARRAY['k']) AS SELECT 7 AS n, 'a' AS k")

	require.DirExists(t, dir+"/t/k=a")
	require.Equal(t, [][]any{{int64(7), "a"}}, lab.Query(t, "SELECT * FROM "+schema+".t"))
}
