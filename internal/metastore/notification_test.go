package metastore

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

type captured struct {
	EventID                                              int64
	EventType, DBName, TableName, Message, MessageFormat string
}

func (c captured) read() lake.Event {
	return readNotification(wire.Struct{
		{ID: eventID, Value: c.EventID}, {ID: eventType, Value: c.EventType}, {ID: eventDatabase, Value: c.DBName},
		{ID: eventTable, Value: c.TableName}, {ID: eventMessage, Value: c.Message}, {ID: eventFormat, Value: c.MessageFormat},
	})
}

// capturedEvents are the log of a Hive 2.3.9 metastore under Trino 434, by id.
func capturedEvents(t testing.TB) map[int64]captured {
	file, err := os.ReadFile("testdata/hive-2.3.9.jsonl.gz")
	require.NoError(t, err)
	lines, err := gzip.NewReader(bytes.NewReader(file))
	require.NoError(t, err)
	events := map[int64]captured{}
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var event captured
		require.NoError(t, decoder.Decode(&event))
		events[event.EventID] = event
	}
	return events
}

func kinds(event lake.Event) map[string]lake.ChangeKind {
	byName := map[string]lake.ChangeKind{}
	for _, change := range event.Changes {
		byName[change.Partition.String()] = change.Kind
	}
	return byName
}

func TestCapturedNotifications(t *testing.T) {
	events := capturedEvents(t)
	require.Len(t, events, 316)
	for _, event := range events {
		require.NoError(t, event.read().Unreadable, event.EventID)
	}
	for id, want := range map[int64]map[string]lake.ChangeKind{
		2:   {},                                    // a table is created
		3:   {},                                    // a partitioned table's own statistics
		102: {"lake.days": lake.Changed},           // an append to an unpartitioned table
		106: {"lake.tg/p=0": lake.Retagged},        // a tag and nothing else
		124: {"lake.tg/p=10": lake.Changed},        // a tag, with the statistics recomputed
		132: {"lake.tg/p=12": lake.Changed},        // an append that carries the tag along
		133: {"lake.tg/p=14": lake.Changed},        // an alter with no difference
		135: {"lake.tg/p=15": lake.Dropped},        // DELETE
		136: {"lake.tg/p=15": lake.Added},          // INSERT
		140: {"lake.tg/p=19": lake.Changed},        // a tag write that undoes an append's statistics
		307: {"lake.px/p=1": lake.Changed},         // a new location
		309: {"lake.copy1/*": lake.Renamed},        // a table is renamed
		310: {"lake.copy2/*": lake.Dropped},        // and dropped
		31:  {"lake.special/k=café日本": lake.Added}, // text that Hive does not escape
	} {
		assert.Equal(t, want, kinds(events[id].read()), id)
	}
	assert.Subset(t, kinds(events[14].read()), map[string]lake.ChangeKind{
		"lake.special/k=a%2Fb": lake.Added, "lake.special/k=a%252Fb": lake.Added, "lake.special/k=a b": lake.Added,
		"lake.special/k=12%3A30%3A00": lake.Added, "lake.special/k=__HIVE_DEFAULT_PARTITION__": lake.Added,
	})
	assert.Contains(t, kinds(events[7].read()), "lake.lineitem/ds=1995-01-02/returnflag=R")
	assert.Equal(t, lake.NewTable("lake", "copy2"), events[309].read().Changes[0].NewTable)
	assert.Contains(t, string(events[307].read().Changes[0].Location), "s3://lake/", "the old location is the one to evict")
}

func TestGzippedMessage(t *testing.T) {
	plain := capturedEvents(t)[132]
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(plain.Message))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	zipped := plain
	zipped.MessageFormat, zipped.Message = "gzip(json-2.0)", base64.StdEncoding.EncodeToString(packed.Bytes())
	assert.Equal(t, plain.read().Changes, zipped.read().Changes)
}

func TestInsertOfHive2(t *testing.T) {
	for values, want := range map[string]string{`{"dt":"a/b"}`: "d.t/dt=a%2Fb", `{}`: "d.t", `{"b":"1","a":"2"}`: "d.t/b=1/a=2"} {
		event := captured{EventType: "INSERT", DBName: "D", TableName: "T", Message: `{"partKeyVals":` + values + `}`}.read()
		assert.Equal(t, map[string]lake.ChangeKind{want: lake.Changed}, kinds(event))
	}
}

func TestFormsOfOtherHives(t *testing.T) {
	for _, c := range []struct{ kind, message, want string }{
		{"ALTER_PARTITIONS", `{"partitionKeys":["b","a"],"partitionValues":[["1","x/y"]]}`, "d.t/b=1/a=x%2Fy"},
		{"ALTER_PARTITION", `{"keyValues":{"b":"1","a":"2"}}`, "d.t/b=1/a=2"},
		{"COMMIT_COMPACTION_EVENT", `{"txnid":4,"partName":"dt=a%2fb"}`, "d.t/dt=a%2Fb"},
		{"COMMIT_COMPACTION_EVENT", `{"txnid":4,"partName":null}`, "d.t"},
		{"RELOAD", `{"ptnObjJson":null}`, "d.t/*"},
	} {
		event := captured{EventType: c.kind, DBName: "d", TableName: "t", Message: c.message}.read()
		require.NoError(t, event.Unreadable)
		assert.Equal(t, map[string]lake.ChangeKind{c.want: lake.Changed}, kinds(event))
	}
}

// The first two messages are as the classes of Hive 3.1.3 and 4.0.1 print them.
func TestTransactions(t *testing.T) {
	begun := captured{EventType: "ALLOC_WRITE_ID_EVENT", Message: `{"server":"s","servicePrincipal":"p","dbName":"d","tableName":"t","txnIdList":[7],"writeIdList":[1],"timestamp":1}`}.read()
	assert.Equal(t, lake.NewTable("d", "t"), begun.Table)
	assert.Equal(t, lake.Transactions{Writing: []int64{7}}, begun.Transactions)
	const end = `{"txnid":7,"timestamp":1,"server":"s","servicePrincipal":"p"}`
	assert.Equal(t, lake.Transactions{Committed: []int64{7}}, captured{EventType: "COMMIT_TXN", Message: end}.read().Transactions)
	assert.Equal(t, lake.Transactions{Aborted: []int64{7}}, captured{EventType: "ABORT_TXN", Message: end}.read().Transactions)
	assert.Error(t, captured{EventType: "COMMIT_TXN", Message: `{}`}.read().Unreadable)
}

func TestABatchOfAltersHasTheDigestsOfSingleOnes(t *testing.T) {
	single := capturedEvents(t)[132]
	batch := single
	batch.EventType = "ALTER_PARTITIONS"
	batch.Message = `{"isTruncateOp":"false","tableObjJson":` + gjson.Get(single.Message, "tableObjJson").Raw +
		`,"partitionListJson":[` + gjson.Get(single.Message, "partitionObjAfterJson").Raw + `]}`
	assert.Equal(t, kinds(single.read()), kinds(batch.read()))
	assert.Equal(t, &lake.Alteration{Digests: single.read().Changes[0].Alteration.Digests, Blind: true}, batch.read().Changes[0].Alteration)
}

func TestWhatOurWriteUndidIsInItsEvent(t *testing.T) {
	undone := map[string][2]string{}
	for _, difference := range capturedEvents(t)[140].read().Changes[0].Alteration.Differences {
		undone[difference.Field] = [2]string{difference.Before, difference.After}
	}
	assert.Subset(t, undone, map[string][2]string{"parameter numFiles": {`"2"`, `"1"`}, "parameter numRows": {`"12"`, `"10"`}})
}

func TestUnreadableEventInvalidatesItsTable(t *testing.T) {
	for _, message := range []string{"", "{", `{}`, `{"partitions":[{"p":"1"}`, "H4sI", `{"partitionObjBeforeJson":"{\"1\":{\"lst\":[\"str\",5"}`} {
		for _, kind := range []string{"ADD_PARTITION", "ALTER_PARTITION", "DROP_PARTITION", "ALTER_TABLE"} {
			event := captured{EventType: kind, DBName: "d", TableName: "t", Message: message}.read()
			require.ErrorContains(t, event.Unreadable, kind+" on d.t")
			assert.Equal(t, map[string]lake.ChangeKind{"d.t/*": lake.Changed}, kinds(event))
		}
	}
	unknown := captured{EventID: 9, EventType: "OPEN_TXN", Message: "{"}.read()
	require.NoError(t, unknown.Unreadable)
	assert.Empty(t, unknown.Changes)
}

func FuzzNotification(f *testing.F) {
	events := capturedEvents(f)
	for _, id := range []int64{31, 102, 106, 135, 309} {
		f.Add(events[id].EventType, events[id].Message)
	}
	f.Fuzz(func(t *testing.T, kind, message string) {
		if event := (captured{EventType: kind, DBName: "d", TableName: "t", Message: message}).read(); event.Unreadable != nil {
			require.Equal(t, map[string]lake.ChangeKind{"d.t/*": lake.Changed}, kinds(event))
		}
	})
}
