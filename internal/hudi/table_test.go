package hudi_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/hudi"
	"github.com/thermocline/thermocline/internal/hudi/huditest"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

var rows = []byte("rows")

// synthetic is a table in the folder db/t, with one reader that lasts.
type synthetic struct {
	*testing.T
	*huditest.Table
	storage origintest.Storage
	origin  *watched
	reader  *hudi.Table
}

func newSynthetic(t *testing.T, storage origintest.Storage, version int) synthetic {
	s := synthetic{T: t, Table: huditest.New(t, storage, "db/t", version), storage: storage, origin: &watched{Origin: storage}}
	var err error
	s.reader, err = hudi.Open(t.Context(), s.origin, "db/t")
	require.NoError(t, err)
	return s
}

func inEachVersion(t *testing.T, test func(synthetic)) {
	for _, version := range []int{6, 8, 9} {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) { test(newSynthetic(t, origintest.Folder(t), version)) })
	}
}

func (s synthetic) commit(partition, group string) (*huditest.Instant, string) {
	write := s.Begin("commit")
	key := write.Base(partition, group, rows)
	write.Complete()
	return write, key
}

func (s synthetic) log(group string) (*huditest.Instant, string) {
	write := s.Begin("deltacommit")
	key := write.Log("dt=1", group, rows)
	write.Complete()
	return write, key
}

func (s synthetic) expect(keys ...string) *hudi.Snapshot {
	s.Helper()
	snapshot, err := s.reader.Snapshot(s.Context())
	require.NoError(s, err)
	assert.Equal(s, append([]string{}, keys...), keysOf(snapshot))
	return snapshot
}

func (s synthetic) fails(words string) {
	s.Helper()
	_, err := snapshotOf(s.Context(), s.storage, "db/t")
	assert.ErrorContains(s, err, words)
}

func TestATablesLife(t *testing.T) { inEachVersion(t, testATablesLife) }

func testATablesLife(s synthetic) {
	s.expect()
	slow := s.Begin("commit")
	late := slow.Base("dt=2", "late", rows)
	s.expect()
	first, a := s.commit("dt=1", "a")
	before := s.expect(a)
	slow.Complete()
	assert.Equal(s, []string{"dt=2"}, s.expect(a, late).ChangedSince(before))

	second, a2 := s.commit("dt=1", "a")
	slow.Archive()
	first.Archive()
	s.expect(a2, late)

	failed := s.Begin("commit")
	failed.Base("dt=1", "a", rows)
	s.commit("dt=1", "b")
	second.Archive()
	replace := s.Begin("replacecommit")
	replace.Replace("dt=1", "b")
	c := replace.Base("dt=1", "c", rows)
	replace.Complete()
	snapshot := s.expect(a2, c, late)

	assert.Same(s, snapshot, s.expect(a2, c, late))
	version, err := s.reader.Version(s.Context())
	require.NoError(s, err)
	assert.Equal(s, snapshot.Version, version)
}

func TestLogsStayUntilTheirCompactionCompletes(t *testing.T) {
	inEachVersion(t, func(s synthetic) {
		_, base := s.commit("dt=1", "a")
		_, before := s.log("a")
		_, alone := s.log("only-logs")
		compaction := s.Begin("compaction")
		compacted := compaction.Base("dt=1", "a", rows)
		_, during := s.log("a")
		s.expect(base, before, during, alone)
		compaction.Complete()
		s.expect(compacted, during, alone)
	})
}

func TestALogJoinsTheSliceThatItsCommitCompletedIn(t *testing.T) {
	s := newSynthetic(t, origintest.Folder(t), 9)
	_, base := s.commit("dt=1", "a")
	slow := s.Begin("deltacommit")
	late := slow.Log("dt=1", "a", rows)
	s.expect(base)
	compaction := s.Begin("compaction")
	compacted := compaction.Base("dt=1", "a", rows)
	compaction.Complete()
	_, early := s.log("a")
	slow.Complete()
	s.expect(compacted, early, late)
}

func TestAnArchivedLogsCompletionComesFromTheHistory(t *testing.T) {
	s := newSynthetic(t, origintest.Folder(t), 8)
	first, _ := s.commit("dt=1", "a")
	absorbed, _ := s.log("a")
	slow := s.Begin("deltacommit")
	late := slow.Log("dt=1", "a", rows)
	_, compacted := s.commit("dt=1", "a")
	slow.Complete()
	first.Archive()
	absorbed.Archive()
	slow.Archive()
	s.expect(compacted, late)

	history := "db/t/.hoodie/timeline/history/"
	for _, name := range []string{slow.Time + "_" + slow.Time + "_0.parquet", "manifest_3", "_version_"} {
		s.storage.Put(history+name, []byte("PAR1"))
		s.fails(history + name)
	}
}

func TestTheNewestManifestStandsInForALostVersionFile(t *testing.T) {
	s := newSynthetic(t, origintest.Folder(t), 8)
	for range 9 {
		old, _ := s.commit("dt=1", "a")
		old.Archive()
	}
	slow := s.Begin("deltacommit")
	late := slow.Log("dt=1", "a", rows)
	_, compacted := s.commit("dt=1", "a")
	slow.Complete()
	slow.Archive()
	s.storage.Delete("db/t/.hoodie/timeline/history/_version_")
	s.expect(compacted, late)
}

func TestALogThatACommitAppendedToIsWhole(t *testing.T) {
	s := newSynthetic(t, origintest.Folder(t), 6)
	_, base := s.commit("dt=1", "a")
	_, log := s.log("a")
	s.storage.Put(log, []byte("rows and more"))
	s.storage.Put("db/t/.hoodie/"+s.Begin("deltacommit").Time+".deltacommit", fmt.Appendf(nil,
		`{"partitionToWriteStats": {"dt=1": [{"path": %q, "logOffset": 4, "totalWriteBytes": 9, "fileSizeInBytes": 13}]}}`, strings.TrimPrefix(log, "db/t/")))
	s.expect(base, log)
	s.storage.Put(log, rows)
	s.fails(log + ": it is cut short")
}

func TestAPartitionsNameMayBeginWithADot(t *testing.T) {
	s := newSynthetic(t, origintest.Folder(t), 9)
	archived, dotted := s.commit(".jpg", "a")
	s.storage.PutKeys("db/t/.jpg/.hoodie_partition_metadata")
	_, plain := s.commit("png", "b")
	archived.Archive()
	s.expect(dotted, plain)
}

func TestASavepointDoesNotHideWhatWasArchivedAfterIt(t *testing.T) {
	s := newSynthetic(t, origintest.Folder(t), 6)
	saved, a := s.commit("dt=1", "a")
	s.storage.Put("db/t/.hoodie/"+saved.Time+".savepoint", nil)
	archived, b := s.commit("dt=1", "b")
	_, c := s.commit("dt=1", "c")
	archived.Archive()
	s.expect(a, b, c)
}

func TestWhatIsNoDataFileIsPassedOver(t *testing.T) {
	s := newSynthetic(t, origintest.Folder(t), 6)
	write, a := s.commit("dt=1", "a")
	name := strings.TrimPrefix(a, "db/t/dt=1/")
	s.storage.PutKeys("db/t/dt=1/.hoodie_partition_metadata", "db/t/dt=1/."+name+".crc", "db/t/dt=1/_SUCCESS", "db/t/.trash/"+name, "db/t2/"+name,
		"db/t/dt=1/.a_"+write.Time+".log.1_0-1-1.cdc", "db/t/dt=1/a_0-1-2_"+write.Time+".parquet", "db/t/.hoodie/.20270101000000000.commit.crc")
	for i := range 2*origin.MaxPageEntries + 1 {
		s.storage.Put(fmt.Sprint("db/t/.hoodie/.temp/", i), nil)
	}
	s.expect(a)
	assert.Len(t, slices.DeleteFunc(s.origin.listed, func(prefix string) bool { return prefix != "db/t/" }), 2, "it leaps over .hoodie")
}

func TestUnder(t *testing.T) {
	s := newSynthetic(t, origintest.Folder(t), 9)
	_, root := s.commit("", "a")
	_, one := s.commit("dt=1", "a")
	_, dash := s.commit("dt=1-b", "a")
	_, deep := s.commit("dt=1/h=2", "a")
	snapshot := s.expect(root, one, dash, deep)
	all := []string{root, one, dash, deep}
	for key, want := range map[string][]string{
		"": all, "db": all, "db/t": all, "db/t/dt=1": {one, deep}, "db/t/dt=1/h=2": {deep}, one: {one}, root: {root}, "db/t/dt": nil, "db/t2": nil, "d": nil,
	} {
		var got []string
		for _, file := range snapshot.Under(key) {
			got = append(got, file.Key)
		}
		assert.Equal(t, want, got, key)
	}
}

func TestALostFileIsAnErrorAndNoShorterList(t *testing.T) {
	inEachVersion(t, func(s synthetic) {
		write, a := s.commit("dt=1", "a")
		s.storage.Put(a, rows[:2])
		s.fails(a + ": it is cut short")
		s.storage.Delete(a)
		s.fails(a + ": a commit wrote it, and it is missing")
		s.storage.Put(a, rows)
		write.Archive()
		s.fails("has no instants")
		s.storage.Put("db/t/.hoodie/other", nil)
		s.storage.Delete("db/t/.hoodie/hoodie.properties")
		s.fails("hoodie.properties: it is missing")
	})
}

func TestACleanDuringTheListingLosesNoFileGroup(t *testing.T) {
	s := newSynthetic(t, origintest.Folder(t), 9)
	first, old := s.commit("dt=1", "a")
	_, b := s.commit("dt=1", "b")
	first.Archive()
	var fresh string
	s.origin.before = func(query origin.Query) {
		if query.Prefix == "db/t/" && fresh == "" {
			_, fresh = s.commit("dt=1", "a")
			s.Clean(old)
		}
	}
	snapshot, err := s.reader.Snapshot(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{fresh, b}, keysOf(snapshot))
}

func TestOtherTablesAreRefusedByName(t *testing.T) {
	for line, words := range map[string]string{
		"hoodie.table.version=5": "table version 5", "hoodie.table.version=7": "table version 7", "hoodie.table.version=10": "table version 10",
		"hoodie.table.base.file.format=ORC": "format ORC", "hoodie.table.base.file.format=LANCE": "format LANCE",
		"hoodie.table.format=iceberg": `"iceberg"`, "hoodie.bootstrap.base.path=s3\\://old": "bootstrapped",
	} {
		storage := origintest.Folder(t)
		storage.Put(".hoodie/hoodie.properties", []byte("hoodie.table.name=t\nhoodie.table.type=COPY_ON_WRITE\nhoodie.table.version=9\n"+line+"\n"))
		_, err := hudi.Open(t.Context(), storage, "")
		assert.ErrorIs(t, err, hudi.ErrUnsupported)
		assert.ErrorContains(t, err, words)
		assert.ErrorContains(t, err, "hoodie.properties")
	}
	s := newSynthetic(t, origintest.Folder(t), 9)
	write, _ := s.commit("dt=1", "a")
	s.storage.Put("db/t/dt=1/b_0-1-1_"+write.Time+".orc", rows)
	s.fails("format ORC is not supported")

	_, err := hudi.Open(t.Context(), s.storage, "db")
	assert.ErrorIs(t, err, hudi.ErrNotTable)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = s.reader.Snapshot(gone)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestTheBackupStandsInWhileThePropertiesAreReplaced(t *testing.T) {
	s := newSynthetic(t, origintest.Folder(t), 9)
	_, a := s.commit("dt=1", "a")
	s.storage.Put("db/t/.hoodie/hoodie.properties.backup", []byte("hoodie.table.name=t\nhoodie.table.type=COPY_ON_WRITE\nhoodie.table.version=9\n"))
	s.storage.Put("db/t/.hoodie/hoodie.properties", nil)
	s.expect(a)
	s.storage.Delete("db/t/.hoodie/hoodie.properties")
	s.expect(a)
}
