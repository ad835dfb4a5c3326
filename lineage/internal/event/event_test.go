package event_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/lineage/internal/event"
)

const own = `{"id":"q1","time":"2026-12-01T11:00:00+01:00","cluster":"bi","reads":[
	{"database":"Sales","table":"ORDERS","partitions":["DT=2","dt=1"],"bytes":10,"columns":["B","a"]},
	{"database":"sales","table":"orders","partitions":["dt=1"],"bytes":5},
	{"database":"sales","table":"shops"}],
	"writes":[{"database":"sales","table":"totals","partitions":["dt=1"]},{"database":"sales","table":"log"}]}`

func trino(state, inputs string) string {
	return fmt.Sprintf(`{"metadata":{"queryId":"q","queryState":%q,"query":"SECRET"},"endTime":"2026-12-01T10:00:00.5Z","ioMetadata":{"inputs":[%s]}}`, state, inputs)
}

func input(bytes int, info string) string {
	return fmt.Sprintf(`{"schema":"d","table":"t","physicalInputBytes":%d,"connectorInfo":%s}`, bytes, info)
}

func TestOwnEvent(t *testing.T) {
	query, err := event.Parse([]byte(own), "other", nil)
	require.NoError(t, err)
	assert.Equal(t, lake.Query{
		ID: "q1", Cluster: "bi", Time: time.Date(2026, 12, 1, 10, 0, 0, 0, time.UTC),
		Scans: []lake.Scan{
			{Table: lake.NewTable("sales", "orders"), Partitions: []string{"dt=1", "dt=2"}, Bytes: 15, Columns: []string{"a", "b"}},
			{Table: lake.NewTable("sales", "shops"), Partitions: []string{lake.Unpartitioned}, Bytes: lake.UnknownBytes},
		},
		Writes: []lake.Change{
			{Kind: lake.Changed, Partition: lake.NewTable("sales", "totals").Partition("dt=1")},
			{Kind: lake.Changed, Partition: lake.NewTable("sales", "log").Partition(lake.UnknownPartitions)},
		},
	}, query.Query)
}

func TestTrinoInputs(t *testing.T) {
	const named = `{"partitionIds":["p=1"],"partitioned":true}`
	for name, c := range map[string]struct {
		event string
		want  []string
	}{
		"a self-join":            {trino("FINISHED", input(1, named)+","+input(1, named)), []string{"p=1"}},
		"no filter, empty table": {trino("FINISHED", input(0, `{"partitionIds":[],"partitioned":true}`)), nil},
		"the old shape":          {trino("FINISHED", input(1, `{"partitionIds":["<UNPARTITIONED>"],"truncated":false}`)), []string{""}},
		"a truncated list":       {trino("FINISHED", input(1, `{"partitionIds":["p=1"],"truncated":true}`)), []string{"*"}},
		"Iceberg":                {trino("FINISHED", input(1, `{"snapshotId":9007199254740993,"partitionFields":["day"]}`)), []string{"*"}},
		"Delta":                  {trino("FINISHED", input(1, `{"partitioned":false}`)), []string{"*"}},
		"Hudi":                   {trino("FINISHED", input(1, `{"table":{"schema":"d"},"basePath":"s3://lake/t"}`)), []string{"*"}},
		"other connectors":       {trino("FINISHED", input(1, `"anything"`)+","+input(1, `{"url":"jdbc"}`)+","+input(1, `null`)), nil},
		"failed before reading":  {trino("FAILED", input(0, named)), nil},
		"failed after reading":   {trino("FAILED", input(1, named)), []string{"p=1"}},
		"only created":           {`{"metadata":{"queryId":"q","queryState":"QUEUED"},"createTime":"2026-12-01T10:00:00Z"}`, nil},
	} {
		query, err := event.Parse([]byte(c.event), "bi", nil)
		require.NoError(t, err, name)
		var got []string
		for _, scan := range query.Scans {
			got = append(got, scan.Partitions...)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestKafkaWrapperAndColumnObjects(t *testing.T) {
	bare := trino("FINISHED", `{"schema":"d","table":"t","columns":[{"name":"A","type":"bigint"}],"connectorInfo":{"partitionIds":["p=1"]}}`)
	query, err := event.Parse([]byte(`{"eventPayload":`+bare+`,"eventMetadata":{"CLUSTER":"adhoc"}}`), "bi", nil)
	require.NoError(t, err)
	assert.Equal(t, "adhoc", query.Cluster)
	assert.Equal(t, []lake.Scan{{Table: lake.NewTable("d", "t"), Partitions: []string{"p=1"}, Bytes: lake.UnknownBytes, Columns: []string{"a"}}}, query.Scans)
}

func TestBadEventsAreNamed(t *testing.T) {
	with := func(old, replacement string) string { return strings.Replace(own, old, replacement, 1) }
	for text, want := range map[string]string{
		`{"id":`:                              "not JSON",
		`[1]`:                                 "an event must be an object, not a JSON array",
		`{"hello":1}`:                         "not a query event",
		`{"id":"q","read":[]}`:                `"reads" is missing`,
		strings.Repeat(`{"a":`, 100_000):      "not JSON",
		with(`"q1"`, `7`):                     `"id" must be a string, not this JSON number`,
		with(`"id":"q1",`, ``):                `"id" is missing`,
		with(`+01:00`, ``):                    `"time" must be a time with a zone`,
		with(`"bi"`, `"a,b"`):                 `cluster name "a,b"`,
		with(`"DT=2"`, `"2026-12-01"`):        `reads[0]: partition name "2026-12-01" is not KEY=VALUE`,
		with(`"DT=2"`, "\"k=caf\xe9\""):       "is not UTF-8",
		with(`"DT=2"`, `"k=caf%E9"`):          "is not UTF-8",
		with(`"table":"shops"`, `"name":"s"`): "reads[2]: a database and a table are needed",
		with(`:10`, `:-1`):                    `"bytes" is negative`,
		with(`:10`, `:1.5`):                   `"reads[0].bytes" must be a whole number`,
		strings.Replace(trino("FINISHED", ""), "ioMetadata", "io", 1): `"ioMetadata" is missing`,
		strings.Replace(trino("FINISHED", ""), "queryId", "id", 1):    `"metadata.queryId" is missing`,
	} {
		_, err := event.Parse([]byte(text), "bi", nil)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "SECRET")
	}
	_, err := event.Parse(bytes.Repeat([]byte(" "), event.MaxSize+1), "bi", nil)
	require.ErrorIs(t, err, event.ErrTooLarge)
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(own))
	f.Add([]byte(trino("FINISHED", input(1, `{"partitionIds":["p=1"],"partitioned":true}`))))
	f.Add([]byte(`{"eventPayload":` + presto(`{"epochSecond":1796119200,"nano":1}`, `"queryType":"INSERT",`, prestoHive) + `,"eventMetadata":{"cluster":"a"}}`))
	f.Add([]byte(openLineage(sparkTable(`,"inputFacets":{"subset":{"inputCondition":{"type":"binary","operator":"OR",
		"left":{"type":"location","locations":["t/p=1/f"]},"right":{"type":"partition","partitions":[{"dimensions":{"p":2}}]}}}}`), sparkTable(""))))
	f.Fuzz(func(t *testing.T, data []byte) {
		query, err := event.Parse(data, "bi", nil)
		if err != nil {
			return
		}
		require.True(t, json.Valid(data))
		var accesses []lake.Partition
		for _, scan := range query.Scans {
			require.NotEmpty(t, scan.Partitions)
			require.GreaterOrEqual(t, scan.Bytes, int64(lake.UnknownBytes))
			for _, name := range scan.Partitions {
				require.NotContains(t, name, "\n")
				require.False(t, slices.Contains(accesses, scan.Table.Partition(name)))
				accesses = append(accesses, scan.Table.Partition(name))
			}
		}
	})
}
