package huditest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/thermocline/thermocline/internal/origin/origintest"
)

// Table is a synthetic merge-on-read table, partitioned by "dt", with no metadata table. Its files are
// named and committed as Hudi's are, and hold whatever the test gives.
type Table struct {
	t       testing.TB
	storage origintest.Storage
	folder  string
	version int
	clock   int64
	// bases has the time of each file group's newest base file, after which version 6 names its logs.
	bases map[string]string
	logs  int
	// history names the files of the archive.
	history []map[string]string
}

// New creates an empty table in a folder of the storage.
func New(t testing.TB, storage origintest.Storage, folder string, version int) *Table {
	storage.Put(path.Join(folder, ".hoodie/hoodie.properties"), fmt.Appendf(nil, `hoodie.table.name=synthetic
hoodie.table.type=MERGE_ON_READ
hoodie.table.version=%d
hoodie.table.partition.fields=dt
hoodie.table.recordkey.fields=id
hoodie.table.keygenerator.class=org.apache.hudi.keygen.SimpleKeyGenerator
hoodie.datasource.write.hive_style_partitioning=true
hoodie.datasource.write.partitionpath.urlencode=false
`, version))
	return &Table{t: t, storage: storage, folder: folder, version: version, clock: 20260101000000000, bases: map[string]string{}}
}

func (t *Table) now() string {
	t.clock++
	return fmt.Sprint(t.clock)
}

// Instant is an action on a Table.
type Instant struct {
	Time string

	table             *Table
	action, completed string
	record            commitRecord
	// markers and files are the keys that it has written to the timeline and beside it.
	markers, files []string
}

type commitRecord struct {
	Writes   map[string][]writeRecord `json:"partitionToWriteStats" avro:"partitionToWriteStats"`
	Replaced map[string][]string      `json:"partitionToReplaceFileIds" avro:"partitionToReplaceFileIds"`
}

type writeRecord struct {
	Path string `json:"path" avro:"path"`
	Size int64  `json:"fileSizeInBytes" avro:"fileSizeInBytes"`
}

// Begin leaves an action pending: "commit", "deltacommit", "replacecommit", "compaction", "clean" or another.
func (t *Table) Begin(action string) *Instant {
	i := &Instant{Time: t.now(), table: t, action: action, record: commitRecord{map[string][]writeRecord{}, map[string][]string{}}}
	i.mark(i.Time+"."+action+".requested", nil)
	return i
}

func (i *Instant) mark(name string, content []byte) {
	if i.table.version >= 8 {
		name = "timeline/" + name
	}
	key := path.Join(i.table.folder, ".hoodie", name)
	i.markers = append(i.markers, key)
	i.table.storage.Put(key, content)
}

func (i *Instant) write(partition, name string, content []byte) string {
	key := path.Join(i.table.folder, partition, name)
	i.files = append(i.files, key)
	i.record.Writes[partition] = append(i.record.Writes[partition], writeRecord{path.Join(partition, name), int64(len(content))})
	i.table.storage.Put(key, content)
	return key
}

// Base writes a file group's next base file, and returns its key.
func (i *Instant) Base(partition, group string, content []byte) string {
	i.table.bases[partition+"/"+group] = i.Time
	return i.write(partition, fmt.Sprintf("%s_0-1-1_%s.parquet", group, i.Time), content)
}

// Log writes a file group's next log, and returns its key.
func (i *Instant) Log(partition, group string, content []byte) string {
	time := i.Time
	if base := i.table.bases[partition+"/"+group]; i.table.version < 8 && base != "" {
		time = base
	}
	i.table.logs++
	return i.write(partition, fmt.Sprintf(".%s_%s.log.%d_0-1-1", group, time, i.table.logs), content)
}

// Replace names a file group that a replacecommit ends.
func (i *Instant) Replace(partition, group string) {
	i.record.Replaced[partition] = append(i.record.Replaced[partition], group)
}

// Complete commits the action.
func (i *Instant) Complete() {
	action := i.action
	if action == "compaction" {
		action = "commit"
	}
	if i.table.version < 8 {
		content, err := json.Marshal(i.record)
		require.NoError(i.table.t, err)
		i.mark(i.Time+"."+action, content)
		return
	}
	var content bytes.Buffer
	writer, err := ocf.NewWriter(&content, avro.MustSchemaFor[commitRecord]())
	require.NoError(i.table.t, err)
	require.NoError(i.table.t, writer.Encode(&i.record))
	require.NoError(i.table.t, writer.Close())
	i.completed = i.table.now()
	i.mark(i.Time+"_"+i.completed+"."+action, content.Bytes())
}

// Archive moves the action from the timeline to its history, and leaves its files.
func (i *Instant) Archive() {
	if t := i.table; t.version >= 8 {
		type row struct {
			Time      string `parquet:"instantTime,optional"`
			Completed string `parquet:"completionTime,optional"`
		}
		var rows bytes.Buffer
		require.NoError(t.t, parquet.Write(&rows, []row{{i.Time, i.completed}}))
		name, folder := i.Time+"_"+i.Time+"_0.parquet", path.Join(t.folder, ".hoodie/timeline/history")+"/"
		t.history = append(t.history, map[string]string{"fileName": name})
		manifest, err := json.Marshal(map[string]any{"files": t.history})
		require.NoError(t.t, err)
		t.storage.Put(folder+name, rows.Bytes())
		t.storage.Put(fmt.Sprint(folder, "manifest_", len(t.history)), manifest)
		t.storage.Put(folder+"_version_", fmt.Append(nil, len(t.history)))
	}
	i.forget()
}

func (i *Instant) forget() {
	for _, key := range i.markers {
		i.table.storage.Delete(key)
	}
}

// RollBack deletes the action and its files.
func (i *Instant) RollBack() {
	rollback := i.table.Begin("rollback")
	i.forget()
	for _, key := range i.files {
		i.table.storage.Delete(key)
	}
	rollback.Complete()
}

// Clean deletes files, as the cleaner does with dead ones.
func (t *Table) Clean(keys ...string) {
	clean := t.Begin("clean")
	for _, key := range keys {
		t.storage.Delete(key)
	}
	clean.Complete()
}
