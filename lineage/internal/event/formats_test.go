package event_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/lineage/internal/event"
)

// touched lists an event's reads, and then its writes behind ">".
func touched(t *testing.T, text string, catalogs ...string) string {
	t.Helper()
	parsed, err := event.Parse([]byte(text), "bi", catalogs)
	require.NoError(t, err, text)
	var names []string
	for _, scan := range parsed.Scans {
		for _, name := range scan.Partitions {
			names = append(names, scan.Table.Partition(name).String())
		}
	}
	for _, write := range parsed.Writes {
		names = append(names, ">"+write.Partition.String())
	}
	return strings.Join(names, " ")
}

const prestoHive = `{"catalogName":"prod","schema":"d","table":"t","columns":["a"],"connectorInfo":{"partitionIds":["p=1"],"truncated":false}}`

func presto(endTime, fields, inputs string) string {
	return fmt.Sprintf(`{"metadata":{"queryId":"q","queryState":"FINISHED"},%s"endTime":%s,"ioMetadata":{"inputs":[%s],"output":null}}`, fields, endTime, inputs)
}

func TestPrestoTimes(t *testing.T) {
	want := time.Date(2026, 12, 1, 10, 0, 0, 123_000_000, time.UTC)
	for _, spelling := range []string{
		`"2026-12-01T10:00:00.123Z"`, `1796119200.123000000`, `1.796119200123E9`, `1796119200123`, `1796119200123000`, `1796119200123000000`,
		`{"epochSecond":1796119200,"nano":123000000}`, `{"seconds":1796119200,"nanos":123000000}`,
	} {
		parsed, err := event.Parse([]byte(presto(spelling, "", prestoHive)), "bi", nil)
		require.NoError(t, err, spelling)
		assert.Equal(t, want, parsed.Time, spelling)
	}
	for _, spelling := range []string{`0`, `-5`, `1e999`, `true`, `{}`, `{"epochSecond":"x"}`, `[2026,12,1]`, `"yesterday"`, `null`} {
		_, err := event.Parse([]byte(presto(spelling, "", prestoHive)), "bi", nil)
		assert.ErrorContains(t, err, `"endTime" must be a time`, spelling)
	}
}

func TestPrestoQueries(t *testing.T) {
	for _, c := range [][3]string{
		{`"queryType":"SELECT",`, prestoHive, "d.t/p=1"},
		{`"queryType":"EXPLAIN","statistics":{"totalBytes":0,"completedSplits":17},`, prestoHive, ""},
		{`"queryType":"EXPLAIN","statistics":{"totalBytes":9},`, prestoHive, "d.t/p=1"},
		{``, strings.Replace(prestoHive, `"p=1"`, ``, 1), ""},
		{``, strings.Replace(prestoHive, `false`, `true`, 1), "d.t/*"},
		{``, `{"catalogName":"hudi","schema":"d","table":"t"}`, "d.t/*"},
	} {
		assert.Equal(t, c[2], touched(t, presto("1796119200", c[0], c[1])), c)
	}
}

func TestWhichTablesAreTheLakes(t *testing.T) {
	const (
		table   = `"schema":"d","table":"t"`
		details = `,"connectorInfo":{"partitionIds":["p=1"]}`
		written = `,"connectorOutputMetadata":"[\"p=2\"]"`
	)
	for name, c := range map[string]struct{ input, output, catalogs, want string }{
		"by details":              {`"catalogName":"a",` + table + details, `"catalogName":"b",` + table + written, "", "d.t/p=1 >d.t/p=2"},
		"no details":              {`"catalogName":"pg",` + table, `"catalogName":"pg",` + table, "", ""},
		"a write beside a scan":   {`"catalogName":"a",` + table + details, `"catalogName":"a",` + table, "", "d.t/p=1 >d.t/*"},
		"a copy to elsewhere":     {`"catalogName":"a",` + table + details, `"catalogName":"pg",` + table, "", "d.t/p=1"},
		"by connector":            {`"connectorName":"delta_lake","catalogName":"a",` + table, `"catalogName":"a",` + table, "", "d.t/* >d.t/*"},
		"connector over details":  {`"connectorName":"kudu","catalogName":"hive",` + table + details, `"catalogName":"hive",` + table + written, "", ""},
		"listed":                  {`"catalogName":"A",` + table, `"catalogName":"b",` + table, "a b", "d.t/* >d.t/*"},
		"not listed":              {`"connectorName":"hive","catalogName":"hive",` + table + details, `"catalogName":"hive",` + table + written, "a", ""},
		"a table's system table":  {`"catalogName":"a","schema":"d","table":"t$partitions"`, `"catalogName":"pg",` + table, "a", ""},
		"a catalog's system view": {`"connectorName":"hive","schema":"information_schema","table":"tables"`, `"catalogName":"pg",` + table, "", ""},
		"Iceberg lists files":     {`"catalogName":"pg",` + table, `"catalogName":"a",` + table + `,"connectorOutputMetadata":"[\"s3://b/p=1/f\"]"`, "", ">d.t/*"},
	} {
		text := strings.Replace(trino("FINISHED", "{"+c.input+"}"), `"inputs"`, `"output":{`+c.output+`},"inputs"`, 1)
		assert.Equal(t, c.want, touched(t, text, strings.Fields(c.catalogs)...), name)
	}
}

func openLineage(inputs, outputs string) string {
	return fmt.Sprintf(`{"eventType":"START","eventTime":"2026-12-01T10:00:00Z","run":{"runId":"r"},"inputs":[%s],"outputs":[%s]}`, inputs, outputs)
}

func sparkTable(facets string) string {
	return `{"namespace":"s3://lake","name":"env=prod/d.db/t","facets":{"catalog":{"name":"default"},
		"symlinks":{"identifiers":[{"namespace":"hive://metastore:9083","name":"D.T","type":"TABLE"}]}}` + facets + `}`
}

func TestOpenLineageNames(t *testing.T) {
	linked := func(namespace, name, kind string) string {
		return fmt.Sprintf(`{"namespace":"s3://b","name":"k","facets":{"symlinks":{"identifiers":[{"namespace":%q,"name":%q,"type":%q}]}}}`, namespace, name, kind)
	}
	for dataset, want := range map[string]string{
		sparkTable(""): "d.t/*",
		linked("file:/warehouse", "d.t", "table"):             "d.t/*",
		linked("hive://m:9083", "spark_catalog.d.t", "TABLE"): "d.t/*",
		linked("arn:aws:glue:r:1", "table/d/t", "TABLE"):      "d.t/*",
		linked("hdfs://n", "a.b", "LOCATION"):                 "",
		`{"namespace":"hive://m:9083","name":"d.t"}`:          "d.t/*",
		`{"namespace":"postgres://h:5432","name":"db.d.t"}`:   "",
		`{"namespace":"s3://lake","name":"d.csv"}`:            "",
	} {
		assert.Equal(t, want, touched(t, openLineage(dataset, "")), dataset)
	}
	assert.Equal(t, "d.t/* >d.t/*", touched(t, openLineage(sparkTable(""), sparkTable("")), "default"))
	assert.Empty(t, touched(t, openLineage(sparkTable(""), sparkTable("")), "hive"))
	assert.Empty(t, touched(t, `{"eventTime":"2026-12-01T10:00:00Z","job":{"name":"j"},"inputs":[`+sparkTable("")+`]}`), "a job event")

	for text, want := range map[string]string{
		strings.Replace(openLineage("", ""), "runId", "id", 1):                              `"run.runId" is missing`,
		strings.Replace(openLineage("", ""), ":00Z", ":00", 1):                              `"eventTime" must be a time with a zone`,
		openLineage(sparkTable(`,"inputFacets":{"inputStatistics":{"size":"SECRET"}}`), ""): `"inputs[0].inputFacets.inputStatistics.size" must be a whole number, not this JSON string`,
	} {
		_, err := event.Parse([]byte(text), "bi", nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestOpenLineageSubsets(t *testing.T) {
	at := func(locations string) string { return `{"type":"location","locations":[` + locations + `]}` }
	join := func(left, operator, right string) string {
		return fmt.Sprintf(`{"type":"binary","operator":%q,"left":%s,"right":%s}`, operator, left, right)
	}
	const compare = `{"type":"compare","comparison":"EQUAL","left":{"type":"field","field":"p"},"right":{"type":"literal","value":1}}`
	deep := at(`"p=1"`)
	for range 40 {
		deep = join(deep, "AND", compare)
	}
	for condition, want := range map[string]string{
		at(`"env=prod/d.db/t/p=1/q=a%2Fb","s3://lake/env=prod/d.db/t/p=2/q=x/part-0.parquet"`): "d.t/p=1/q=a%2Fb d.t/p=2/q=x",
		at(`"s3://elsewhere/p=1/"`):                     "d.t/p=1",
		at(`"s3://lake/env=prod/d.db/t"`):               "d.t/*",
		at(`"p=1","s3://lake/env=prod/d.db/t/2026/12"`): "d.t/*",
		`{"type":"partition","partitions":[{"identifier":"x","dimensions":{"Z":"a/b","h":7,"b":true,"n":null}}]}`: "d.t/z=a%2Fb/h=7/b=true/n=__HIVE_DEFAULT_PARTITION__",
		`{"type":"partition","partitions":[{"identifier":"b=1/a=2","dimensions":{"a":2,"b":1}}]}`:                 "d.t/b=1/a=2",
		`{"type":"partition","partitions":[{"dimensions":{"a":[1]}},{}]}`:                                         "d.t/*",
		compare:                                           "d.t/*",
		join(at(`"p=1"`), "AND", compare):                 "d.t/p=1",
		join(at(`"p=1"`), "OR", compare):                  "d.t/*",
		join(at(`"p=1"`), "OR", at(`"p=2"`)):              "d.t/p=1 d.t/p=2",
		join(at(`"p=1","p=2"`), "AND", at(`"p=3","p=2"`)): "d.t/p=2",
		deep: "d.t/*",
	} {
		assert.Equal(t, want, touched(t, openLineage(sparkTable(`,"inputFacets":{"subset":{"inputCondition":`+condition+`}}`), "")), condition)
	}
	assert.Equal(t, ">d.t/p=1", touched(t, openLineage("", sparkTable(`,"outputFacets":{"subset":{"outputCondition":`+at(`"p=1"`)+`}}`))))
}

func TestAFormatMayUseAnothersFieldNames(t *testing.T) {
	const extra = `{"metadata":"x","context":7,"statistics":[],`
	assert.Equal(t, touched(t, own), touched(t, extra+`"eventTime":1,`+own[1:]))
	assert.Equal(t, "d.t/*", touched(t, extra+openLineage(sparkTable(""), "")[1:]))
	assert.Equal(t, "d.t/p=1", touched(t, presto("1796119200", `"id":7,"time":1,"eventTime":1,`, prestoHive)))
}

func TestFieldsThatAreSkippedMustStillBeJSON(t *testing.T) {
	for _, damage := range []string{`"\x"`, `"a` + "\t" + `b"`, `[1,]`, `{"a"}`, `01`, `tru`, `[}`} {
		_, err := event.Parse([]byte(presto("1796119200", `"payload":"`+strings.Repeat(`\"`, 5000)+`","plan":`+damage+`,`, prestoHive)), "bi", nil)
		require.Error(t, err, damage)
		assert.Regexp(t, `^not JSON.*at byte 100\d\d$`, err.Error())
	}
	_, err := event.Parse([]byte(own+own), "bi", nil)
	assert.ErrorContains(t, err, "not JSON")
}

func TestSpellingsOfTimesAndNumbers(t *testing.T) {
	want, err := event.Parse([]byte(own), "bi", nil)
	require.NoError(t, err)
	for _, change := range [][2]string{{"01T11", "01 11"}, {"+01:00", ".000+0100"}, {`"bytes":10`, `"bytes":10.0`}, {`"bytes":10`, `"bytes":1e1`}} {
		got, err := event.Parse([]byte(strings.Replace(own, change[0], change[1], 1)), "bi", nil)
		require.NoError(t, err, change)
		assert.Equal(t, want, got, change)
	}
	for _, size := range []string{"1e19", `"10"`, "[]"} {
		_, err := event.Parse([]byte(strings.Replace(own, ":10", ":"+size, 1)), "bi", nil)
		assert.ErrorContains(t, err, `"reads[0].bytes" must be a whole number`)
	}
}
