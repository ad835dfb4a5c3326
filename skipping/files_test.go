package skipping_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/hudi/huditest"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/skipping"
)

func newFinder(t *testing.T) *skipping.Finder { return finderWith(t, skipping.FinderConfig{}) }

func finderWith(t *testing.T, config skipping.FinderConfig) *skipping.Finder {
	finder := skipping.NewFinder(config)
	t.Cleanup(func() { assert.NoError(t, finder.Close()) })
	return finder
}

func encode[Row any](t *testing.T, rows []Row, options ...parquet.WriterOption) []byte {
	var file bytes.Buffer
	require.NoError(t, parquet.Write(&file, rows, options...))
	return file.Bytes()
}

type row struct {
	ID int64 `parquet:"id"`
}

// ids returns a file with a bloom filter.
func ids(t *testing.T, values ...int64) []byte {
	var rows []row
	for _, id := range values {
		rows = append(rows, row{id})
	}
	return encode(t, rows, parquet.BloomFilters(parquet.SplitBlockFilter(30, "id")))
}

// folder is a table that a test writes and asks about.
type folder struct {
	origintest.Storage
	t      *testing.T
	finder *skipping.Finder
	query  skipping.FilesQuery
}

func newFolder(t *testing.T) *folder {
	storage := origintest.Folder(t)
	return &folder{Storage: storage, t: t, finder: newFinder(t), query: skipping.FilesQuery{Target: string(storage.Root())}}
}

func (f *folder) try(where string) (skipping.Selection, error) {
	query := f.query
	query.Where = where
	return f.finder.Files(f.t.Context(), nil, query, nil)
}

func (f *folder) expect(where string, keys ...string) skipping.Selection {
	f.t.Helper()
	selection, err := f.try(where)
	require.NoError(f.t, err, where)
	var found []string
	for _, file := range selection.Files {
		key, _ := f.Root().Rel(lake.Location(file.Path))
		found = append(found, key)
	}
	assert.ElementsMatch(f.t, keys, found, where)
	return selection
}

func notes(selection skipping.Selection) string { return strings.Join(selection.Notes, "\n") }

func TestEachIndexHasItsCount(t *testing.T) {
	f := newFolder(t)
	f.Put("dt=1/a", ids(t, 1, 5, 9))
	f.Put("dt=1/b", ids(t, 2, 8))
	f.Put("dt=1/c", ids(t, 20))
	f.Put("dt=2/d", []byte("never opened"))
	selection := f.expect("DT = 1 AND id = 5", "dt=1/a")
	assert.Equal(t, skipping.RuledOut{Partitions: 1, Footers: 1, BloomFilters: 1}, selection.RuledOut)
	assert.Equal(t, 4, selection.Live)
	assert.Empty(t, selection.Notes)

	f.Put("dt=1/c", ids(t, 5, 20))
	f.Delete("dt=1/a")
	f.expect("dt = 1 AND id = 5", "dt=1/c")
}

func TestOnlyDataFilesAreListed(t *testing.T) {
	f := newFolder(t)
	f.PutKeys("_SUCCESS", ".a.crc", "_temporary/0/a", "dt=1/.staging/a", "_tmp.dt=1/a", "b._COPYING_", "a", "_k=1/a", "metadata/a", "delta_1/a")
	f.Put("000000_0", nil)
	f.expect("", "a", "_k=1/a", "metadata/a", "delta_1/a")
}

func TestPartitionValuesAreUnescaped(t *testing.T) {
	f := newFolder(t)
	f.PutKeys("City=a%2Fb/f", "City=a+b/f", "City=100%/f", "City=__HIVE_DEFAULT_PARTITION__/f", "City=a/City=b/f")
	f.Put("City=a/City=b/f", ids(t, 1))
	f.expect("city = 'a/b'", "City=a%2Fb/f", "City=a/City=b/f")
	f.expect("city IN ('a b', '100%')", "City=100%/f", "City=a/City=b/f")
	f.expect("city IS NULL", "City=__HIVE_DEFAULT_PARTITION__/f", "City=a/City=b/f")
}

func TestColumnsThatDifferBetweenFiles(t *testing.T) {
	f := newFolder(t)
	f.Put("wide", ids(t, 1))
	f.Put("narrow", encode(t, []struct{ ID int32 }{{2}}))
	f.Put("without", encode(t, []struct{ Other int32 }{{3}}))
	f.Put("twice", encode(t, []struct{ ID, Id int32 }{{4, 5}})) //nolint:revive // they differ in case on purpose
	assert.Contains(t, notes(f.expect("id = 2", "narrow", "without", "twice")), "in 2 of 4 files")
	f.expect("id IS NULL", "without", "twice")
	assert.Contains(t, notes(f.expect("idd = 2", "wide", "narrow", "without", "twice")), `named "idd"`)

	f.Put("text", encode(t, []struct{ ID string }{{"10"}}))
	assert.Contains(t, notes(f.expect("id = 2", "wide", "narrow", "without", "twice", "text")), "several types")
}

func TestNestedColumnsLongStringsAndEmptyFiles(t *testing.T) {
	type record struct {
		Tags  []int64 `parquet:"tags,list"`
		Place struct{ Zip int64 }
		URL   string
	}
	f, prefix := newFolder(t), strings.Repeat("x", 100)
	f.Put("a", encode(t, []record{{Tags: []int64{1}, Place: struct{ Zip int64 }{7}, URL: prefix + "a"}}))
	f.Put("empty", encode(t, []record{}))
	f.expect("place.zip = 7", "a")
	f.expect("place.zip = 1")
	f.expect("tags IS NULL", "a")
	f.expect("url = '"+prefix+"a'", "a")
	f.expect("url <> '"+prefix[:64]+"'", "a")
	f.expect("url >= 'y'")
}

func TestTablesWithDeadFilesAreRefusedByName(t *testing.T) {
	for sign, name := range map[string]string{
		"_delta_log/0.json": "a Delta table", "metadata/v1.metadata.json": "an Iceberg table", "_spark_metadata/0": "the output of a Spark stream",
		"data/k=1/delta_0000001_0000001_0000/b": "a transactional Hive table", "data/k=1/.hoodie_partition_metadata": "a Hudi table",
	} {
		f := newFolder(t)
		f.PutKeys("t/"+sign, "t/data/k=1/a")
		for _, target := range []string{"", "t", "t/data", "t/data/k=1"} {
			f.query.Target = string(f.Root().Join(target))
			_, err := f.try("")
			assert.ErrorIs(t, err, skipping.ErrUnsupported, target)
			assert.ErrorContains(t, err, name, target)
		}
	}
}

func TestADamagedFileIsNamed(t *testing.T) {
	whole := ids(t, 1, 9)
	filter := bytes.Index(whole, []byte("\x1c\x1c\x00\x00\x1c\x1c\x00\x00"))
	require.Positive(t, filter)
	damaged := [][]byte{
		append(whole[:4:4], whole[filter:]...), bytes.Replace(whole, whole[filter-2:filter+8], bytes.Repeat([]byte{0xff}, 10), 1),
		append(whole[:len(whole)-30:len(whole)-30], whole[len(whole)-8:]...),
	}
	for length := 0; length < len(whole); length += 7 {
		damaged = append(damaged, whole[:length])
	}
	f := newFolder(t)
	f.Put("good.parquet", whole)
	for i, content := range damaged {
		name := fmt.Sprint(i, ".parquet")
		f.Put(name, content)
		selection, err := f.try("id = 5")
		assert.ErrorContains(t, err, "/"+name+": damaged")
		assert.Empty(t, selection)
		f.Delete(name)
	}
}

func TestWhatAQueryMayNotAsk(t *testing.T) {
	finder := finderWith(t, skipping.FinderConfig{Confined: true, Roots: []lake.Location{"file:///lake"}})
	for want, query := range map[string]skipping.FilesQuery{
		"outside this server's": {Target: "file:///lake2/t"}, `".."`: {Target: "file:///lake/../t"}, "neither DB.TABLE nor a URL": {Target: "orders"},
		"begins with / or ./": {Target: "data/orders"},
		"no time zone":        {TimeZone: "Mars"}, "no engine": {Engine: "hive"}, "at character 3": {Where: "a ="},
	} {
		_, err := finder.Files(t.Context(), nil, query, nil)
		assert.ErrorIs(t, err, skipping.ErrBadQuery)
		assert.ErrorContains(t, err, want)
	}
	_, err := newFolder(t).try("")
	assert.ErrorIs(t, err, skipping.ErrNoFiles)
}

func TestALinkThatCannotBeFollowedIsAnErrorAndNoShorterList(t *testing.T) {
	top := t.TempDir()
	origintest.FolderAt(t, top).PutKeys("lake/t/dt=1/a", "cold/dt=2/b")
	link := func(name, target string) (remove func()) {
		require.NoError(t, os.Symlink(target, filepath.Join(top, name)))
		return func() { require.NoError(t, os.Remove(filepath.Join(top, name))) }
	}
	ask := func(finder *skipping.Finder, folder string) (int, error) {
		selection, err := finder.Files(t.Context(), nil, skipping.FilesQuery{Target: "file://" + top + "/" + folder}, nil)
		return len(selection.Files), err
	}
	free := newFinder(t)
	confined := finderWith(t, skipping.FinderConfig{Confined: true, Roots: []lake.Location{lake.Location("file://" + top + "/lake")}})

	link("lake/t/_notes", top)
	for _, target := range []string{top + "/cold/dt=2", top + "/cold/dt=2/b", "gone"} {
		remove := link("lake/t/dt=2", target)
		_, err := ask(free, "lake/t")
		assert.ErrorContains(t, err, "lake/t/dt=2 cannot be followed", target)
		_, err = skipping.Rewrite(t.Context(), rewriteRequest(t, top+"/lake/t", "linear", "id"))
		assert.ErrorContains(t, err, "lake/t/dt=2 cannot be followed", target)
		remove()
	}
	link("way", top+"/lake")
	_, err := ask(free, "way/t")
	assert.ErrorContains(t, err, "/way cannot be followed")

	files, err := ask(confined, "lake/t")
	require.NoError(t, err)
	assert.Equal(t, 1, files)
	link("lake/t/dt=2", "../../cold/dt=2")
	files, err = ask(free, "lake/t")
	require.NoError(t, err)
	assert.Equal(t, 2, files)
	for _, folder := range []string{"lake", "lake/t", "lake/t/dt=2"} {
		_, err = ask(confined, folder)
		assert.ErrorContains(t, err, "lake/t/dt=2 cannot be followed", folder)
	}
}

// serveBucket is as much of S3 as a listing and reads need. It counts the reads.
func serveBucket(t *testing.T, files map[string][]byte) (origin.Options, *atomic.Int64) {
	reads := new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if content, found := files[path.Base(r.URL.Path)]; found {
			reads.Add(1)
			w.Header().Set("ETag", `"1"`)
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
			return
		}
		if !r.URL.Query().Has("list-type") {
			http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
			return
		}
		fmt.Fprint(w, "<ListBucketResult><IsTruncated>false</IsTruncated>")
		for _, name := range []string{"a", "b", "c"} {
			if strings.HasPrefix("t/"+name, r.URL.Query().Get("prefix")) {
				fmt.Fprintf(w, `<Contents><Key>t/%s</Key><Size>%d</Size><ETag>"1"</ETag></Contents>`, name, len(files[name]))
			}
		}
		fmt.Fprint(w, "</ListBucketResult>")
	}))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"} {
		t.Setenv(name, value)
	}
	return origin.Options{Endpoint: server.URL}, reads
}

func TestFootersAreReadOnceAndFiltersOnlyOfTheFilesThatRemain(t *testing.T) {
	storage, reads := serveBucket(t, map[string][]byte{"a": ids(t, 1, 9), "b": ids(t, 10, 19), "c": ids(t, 20, 29)})
	finder := finderWith(t, skipping.FinderConfig{Storage: storage, FilterCache: localcache.Disk{Path: t.TempDir(), Capacity: 4 << 20}})
	ask := func(where string) skipping.Selection {
		selection, err := finder.Files(t.Context(), nil, skipping.FilesQuery{Target: "s3a://lake/t", Where: where, Engine: "trino"}, nil)
		assert.NoError(t, err)
		return selection
	}
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() { assert.Equal(t, "\"$path\" NOT IN (\n  's3a://lake/t/a'\n)\n", ask("id > 9").Text) })
	}
	callers.Wait()
	assert.EqualValues(t, 3, reads.Load())
	assert.Equal(t, 1, ask("id = 15").RuledOut.BloomFilters)
	assert.EqualValues(t, 4, reads.Load())
	assert.Len(t, ask("id = 19").Files, 1)
	assert.EqualValues(t, 4, reads.Load(), "the filter is in the page cache")
}

func TestHudiLogsKeepTheirSlice(t *testing.T) {
	f := newFolder(t)
	table := huditest.New(t, f.Storage, "", 9)
	first := table.Begin("deltacommit")
	changed, untouched := first.Base("dt=1", "a", ids(t, 1)), first.Base("dt=1", "b", ids(t, 2))
	first.Base("dt=2", "c", ids(t, 3))
	first.Complete()
	f.expect("id = 7")

	second := table.Begin("deltacommit")
	log, lone := second.Log("dt=1", "a", []byte("log")), second.Log("dt=1", "d", []byte("log"))
	second.Log("dt=2", "c", []byte("log"))
	f.expect("id = 7")
	second.Complete()
	selection := f.expect("id = 7 AND dt = '1'", changed, log, lone)
	assert.Equal(t, skipping.RuledOut{Partitions: 2, Footers: 1}, selection.RuledOut)
	assert.Contains(t, notes(selection), "Kept for their logs")

	for engine, want := range map[string]string{"duckdb": "logs", "spark": "logs", "trino": "Hudi connector"} {
		f.query.Engine = engine
		_, err := f.try("id = 7")
		assert.ErrorContains(t, err, want)
	}
	f.query.Engine, f.query.ReadOptimized = "spark", true
	assert.Equal(t, string(f.Root().Join(untouched))+"\n", f.expect("id = 2", untouched).Text)

	f.Put(untouched, ids(t, 2)[:50])
	f.finder = newFinder(t)
	_, err := f.try("id = 2")
	assert.ErrorContains(t, err, untouched)
}

func TestEveryRecordKeyOfARealTableIsFoundInOneFile(t *testing.T) {
	compound := strings.NewReplacer("id:", "", ",name:", "' AND name = '")
	for name, field := range map[string]string{"mor_v8_trips_metadata": "uuid", "cow_v9_txns_metadata": "txn_id", "cow_v8_two_level": "id"} {
		f := newFolder(t)
		f.query = skipping.FilesQuery{Target: "file://" + huditest.Fixture(t, name), ReadOptimized: true}
		all, err := f.try("")
		require.NoError(t, err)
		require.Greater(t, len(all.Files), 1)
		for _, file := range all.Files {
			records, err := parquet.ReadFile[struct {
				Key string `parquet:"_hoodie_record_key,optional"`
			}](strings.TrimPrefix(file.Path, "file://"))
			require.NoError(t, err)
			for _, record := range records {
				for _, where := range []string{"_hoodie_record_key = '" + record.Key + "'", field + " = '" + compound.Replace(record.Key) + "'"} {
					selection, err := f.try(where)
					require.NoError(t, err)
					assert.Equal(t, []skipping.File{file}, selection.Files, "%s: %s", name, where)
				}
			}
		}
	}
}

func TestADamagedMetadataTableCostsOnlyTime(t *testing.T) {
	dir := huditest.Fixture(t, "cow_v9_txns_metadata")
	f := newFolder(t)
	f.query.Target = "file://" + dir
	sound, err := f.try("txn_id > 'TXN-012'")
	require.NoError(t, err)
	require.Positive(t, sound.RuledOut.MetadataTable)

	indexed, err := filepath.Glob(dir + "/.hoodie/metadata/column_stats/*col-stats*")
	require.NoError(t, err)
	for _, file := range indexed {
		require.NoError(t, os.Truncate(file, 40))
	}
	f.finder = newFinder(t)
	selection, err := f.try("txn_id > 'TXN-012'")
	require.NoError(t, err)
	assert.Equal(t, sound.Files, selection.Files)
	assert.Zero(t, selection.RuledOut.MetadataTable)
	assert.Contains(t, notes(selection), "col-stats")
}
