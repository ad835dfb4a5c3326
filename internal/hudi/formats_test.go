package hudi

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
)

// pack joins strings and bytes as they are, and integers at their own widths.
func pack(parts ...any) (packed []byte) {
	for _, part := range parts {
		if text, isText := part.(string); isText {
			part = []byte(text)
		}
		packed, _ = binary.Append(packed, binary.BigEndian, part)
	}
	return packed
}

func sized(content []byte) []byte { return pack(int32(len(content)), content) }

func section(content []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
}

// writeHFile puts two keys in a data block, and two blocks under each leaf of a two-level index.
func writeHFile(keys []string, codec uint64) (file []byte) {
	block := func(magic string, plain []byte) int64 {
		offset, stored := len(file), plain
		if codec == gzipCodec {
			var packed bytes.Buffer
			writer := gzip.NewWriter(&packed)
			_, _ = writer.Write(plain)
			_ = writer.Close()
			stored = packed.Bytes()
		}
		file = append(file, pack(magic, int32(len(stored)), int32(len(plain)), int64(0), byte(0), int32(0), int32(blockHeaderBytes+len(stored)), stored)...)
		return int64(offset)
	}
	cellKey := func(key string) []byte { return pack(int16(len(key)), key) }
	var (
		root             []byte
		leaves, lastData int64
	)
	for leaf := range slices.Chunk(keys, 4) {
		ends, entries := pack(int32(0)), []byte{}
		for pair := range slices.Chunk(leaf, 2) {
			var cells []byte
			for _, key := range pair {
				cells = append(cells, pack(int32(len(key)+2), int32(len(key)), cellKey(key), key, byte(0))...)
			}
			lastData = block("DATABLK*", cells)
			entries = append(entries, pack(lastData, int32(0), cellKey(pair[0]))...)
			ends = append(ends, pack(int32(len(entries)))...)
		}
		offset := block("IDXLEAF2", pack(int32(len(ends)/4-1), ends, entries))
		root, leaves = append(root, pack(offset, int32(0), int8(-113), byte(len(leaf[0])+2), cellKey(leaf[0]))...), leaves+1
	}
	var trailer []byte
	for field, value := range []int64{2: block("IDXROOT2", root), 1: block("FILEINF2", []byte("PBUF\x00")), 5: leaves, 7: int64(len(keys)), 8: 2, 10: lastData, 12: int64(codec)} {
		if value != 0 {
			trailer = protowire.AppendVarint(protowire.AppendTag(trailer, protowire.Number(field), protowire.VarintType), uint64(value))
		}
	}
	trailer = protowire.AppendBytes([]byte(`TRABLK"$`), trailer)
	return pack(file, trailer, make([]byte, trailerBytes-len(trailer)-1), byte(3))
}

func scanHFile(content []byte, prefix string) (keys []string, err error) {
	opened, err := openHFile(section(content))
	if err == nil {
		err = opened.scan(prefix, func(key string, _ []byte) error {
			keys = append(keys, key)
			return nil
		})
	}
	return keys, err
}

var sortedKeys = strings.Fields("a1 a2 a3 b1 b2 b3 b4 b5 b6 c1 e1 e2 " + strings.Repeat("z", 200))

func TestAnHFileIsScannedByPrefix(t *testing.T) {
	for _, codec := range []uint64{gzipCodec, noCodec} {
		for _, prefix := range append([]string{"", "0", "a", "b", "c", "d", "e", "z", "~"}, sortedKeys...) {
			got, err := scanHFile(writeHFile(sortedKeys, codec), prefix)
			require.NoError(t, err)
			assert.ElementsMatch(t, slices.DeleteFunc(slices.Clone(sortedKeys), func(key string) bool { return !strings.HasPrefix(key, prefix) }), got, prefix)
		}
	}
}

func TestAFlippedBitInAnHFileIsNoticedOrHarmless(t *testing.T) {
	file := writeHFile(sortedKeys[:5], gzipCodec)
	for i := range len(file) - trailerBytes + 40 {
		file[i] ^= 1 << (i % 8)
		if got, err := scanHFile(file, ""); err == nil {
			require.Equal(t, sortedKeys[:5], got, "byte %d", i)
		}
		file[i] ^= 1 << (i % 8)
	}
}

func FuzzHFile(f *testing.F) {
	for _, codec := range []uint64{gzipCodec, noCodec} {
		file := writeHFile(sortedKeys, codec)
		f.Add(file[:len(file)-trailerBytes], file[len(file)-trailerBytes:][:48], "b")
	}
	f.Fuzz(func(t *testing.T, blocks, trailer []byte, prefix string) {
		padded := make([]byte, trailerBytes-1)
		copy(padded, trailer)
		keys, _ := scanHFile(pack(blocks, padded, byte(3)), prefix)
		for _, key := range keys {
			require.True(t, strings.HasPrefix(key, prefix))
		}
	})
}

func writeBlock(kind int32, instant string, content []byte) []byte {
	body := pack(int32(1), kind, int32(1), int32(instantHeader), sized([]byte(instant)), int64(len(content)), content, int32(0))
	return pack(logMagic, int64(len(body)+8), body, int64(len(body)+8+len(logMagic)))
}

// deletion deletes the key "k", with the integer 0 for its order.
var deletion = writeBlock(deleteBlock, "1", pack(int32(3), sized([]byte{2, 2, 2, 'k', 0, 4, 0, 0})))

func TestALogIsWholeOrTorn(t *testing.T) {
	log := pack(deletion, writeBlock(hfileBlock, "2", []byte("content")))
	blocks, err := parseLog(log)
	require.NoError(t, err)
	assert.Equal(t, logBlock{hfileBlock, map[int64]string{instantHeader: "2"}, []byte("content")}, blocks[1])
	keys, err := blocks[0].deletedKeys()
	require.NoError(t, err)
	assert.Equal(t, []string{"k"}, keys)
	for length := 1; length < len(log); length++ {
		_, err := parseLog(log[:length])
		assert.Equal(t, length == len(deletion), err == nil, length)
	}
}

func FuzzLog(f *testing.F) {
	f.Add(pack(deletion, writeBlock(commandBlock, "2", nil)))
	f.Fuzz(func(t *testing.T, log []byte) {
		blocks, err := parseLog(log)
		for _, block := range blocks {
			_, _ = block.deletedKeys()
		}
		if err == nil && len(log) > 0 {
			_, err := parseLog(log[:len(log)-1])
			require.Error(t, err)
		}
	})
}

func TestHashes(t *testing.T) {
	for key, want := range map[string][2]int32{"TXN-001": {-1349093075, 2127899483}, "é": {-384040333, 1849032984}} {
		first := murmur([]byte(key), 0)
		assert.Equal(t, want, [2]int32{first, murmur([]byte(key), first)})
	}
	assert.Equal(t, "k6A0EIIbKbU=", hashName("fare"))
}

func filterOf(kind string, content []byte, low, high string) (*KeyFilter, error) {
	footer := map[string]string{
		"org.apache.hudi.bloomfilter": base64.StdEncoding.EncodeToString(content), "hoodie_bloom_filter_type_code": kind,
		"hoodie_min_record_key": low, "hoodie_max_record_key": high,
	}
	return ParseKeyFilter(func(key string) (string, bool) { return footer[key], footer[key] != "" })
}

var (
	bloomHeader = pack(int32(-1), int32(3), byte(murmurHash), int32(16))
	// emptyThenFull is a dynamic filter whose second row holds every key.
	emptyThenFull = pack(bloomHeader, int32(1), int32(1), int32(2), bloomHeader, int16(0), bloomHeader, int16(-1))
)

func TestKeyFilters(t *testing.T) {
	filter, err := filterOf("DYNAMIC_V0", emptyThenFull, "b", "d")
	require.NoError(t, err)
	assert.Equal(t, []bool{false, true, true, false}, []bool{filter.MayHold("a"), filter.MayHold("b"), filter.MayHold("d"), filter.MayHold("é")})
	filter, err = filterOf("DYNAMIC_V0", emptyThenFull, "b", "\uFFFD")
	require.NoError(t, err)
	assert.True(t, filter.MayHold("😀"), "Java sorts it below U+FFFD")
	filter, err = filterOf("SIMPLE", pack(bloomHeader, int16(0)), "", "")
	require.NoError(t, err)
	assert.False(t, filter.MayHold("a"))
	for length := 1; length < len(emptyThenFull); length++ {
		_, err := filterOf("DYNAMIC_V0", emptyThenFull[:length], "", "")
		assert.Error(t, err, length)
	}
}

func FuzzKeyFilter(f *testing.F) {
	f.Add("DYNAMIC_V0", emptyThenFull, "key")
	f.Add("SIMPLE", pack(bloomHeader, int16(5)), "é")
	f.Fuzz(func(t *testing.T, kind string, content []byte, key string) {
		if filter, _ := filterOf(kind, content, "", ""); filter != nil {
			for _, row := range filter.rows {
				copy(row, bytes.Repeat([]byte{0xFF}, len(row)))
			}
			require.True(t, filter.MayHold(key))
		}
	})
}

const cleanProperties = `#Updated at some time
hoodie.table.name=t
hoodie.table.type=MERGE_ON_READ
hoodie.table.create.schema={"type"\:"record","doc"\:"${not.expanded}"}
hoodie.table.version=9
hoodie.table.keygenerator.type=CUSTOM
hoodie.table.partition.fields=city\:SIMPLE,at\:TIMESTAMP
hoodie.datasource.write.hive_style_partitioning=true
hoodie.datasource.write.partitionpath.urlencode=true
hoodie.table.recordkey.fields=id,part
`

func TestPropertiesAsPeopleSaveThem(t *testing.T) {
	want, err := parseConfig([]byte(cleanProperties))
	require.NoError(t, err)
	for _, text := range []string{
		strings.ReplaceAll(cleanProperties, "\n", "\r\n"), "\uFEFF" + cleanProperties, strings.ReplaceAll(cleanProperties, "\n", " \n\n"),
		strings.ReplaceAll(cleanProperties, "=", " = "), strings.NewReplacer("MERGE_ON_READ", "merge_on_read", "true", "TRUE").Replace(cleanProperties),
		cleanProperties + "hoodie.unused=1",
	} {
		got, err := parseConfig([]byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	_, err = parseConfig([]byte(strings.TrimSuffix(cleanProperties, ",part\n")))
	assert.ErrorContains(t, err, "hoodie.table.recordkey.fields, so that value may be cut short")
	_, err = parseConfig([]byte(cleanProperties + "hoodie.table.checksum=1\n"))
	assert.ErrorContains(t, err, "does not match")
}

func TestFoldersAndKeysSpellValues(t *testing.T) {
	config, err := parseConfig([]byte(cleanProperties))
	require.NoError(t, err)
	assert.Equal(t, []string{"city", "at"}, config.PartitionFields)
	assert.Equal(t, map[string]string{"city": "a/b+c"}, config.PartitionValues("city=a%2Fb+c/at=2026"))
	for _, doubtful := range []string{"city=a/at=2026/01", "a/2026", "city=__HIVE_DEFAULT_PARTITION__/at=1", "city=%zz/at=1", ""} {
		assert.Empty(t, config.PartitionValues(doubtful), doubtful)
	}
	assert.Equal(t, []string{"id:1,part:x"}, config.RecordKeys("1", "x"))
	assert.Nil(t, config.RecordKeys("1"))
	assert.Nil(t, config.RecordKeys("1", ""))

	config, err = parseConfig([]byte(cleanProperties + "hoodie.table.keygenerator.class=com.example.SimpleKeyGenerator\n"))
	require.NoError(t, err)
	assert.Empty(t, config.PartitionValues("city=a/at=2026"))
	assert.Nil(t, config.RecordKeys("1", "x"))
}

func FuzzProperties(f *testing.F) {
	f.Add([]byte(cleanProperties), "city=a/at=1")
	f.Fuzz(func(t *testing.T, content []byte, partition string) {
		if config, err := parseConfig(content); err == nil {
			require.Contains(t, []int{6, 8, 9}, config.TableVersion)
			require.LessOrEqual(t, len(config.PartitionValues(partition)), len(config.PartitionFields))
		}
	})
}

func FuzzCommit(f *testing.F) {
	f.Add([]byte(`{"partitionToWriteStats":{"p":[{"path":"p/f","fileSizeInBytes":1}]},"partitionToReplaceFileIds":{"p":["a"]}}`))
	type record struct {
		Replaced map[string][]string `avro:"partitionToReplaceFileIds"`
	}
	var container bytes.Buffer
	writer, err := ocf.NewWriter(&container, avro.MustSchemaFor[record]())
	require.NoError(f, err)
	require.NoError(f, writer.Encode(&record{map[string][]string{"p": {"a"}}}))
	require.NoError(f, writer.Close())
	f.Add(container.Bytes())
	f.Fuzz(func(t *testing.T, content []byte) {
		if parsed, err := parseCommit(content); err == nil {
			require.NotContains(t, parsed.written, "")
		}
	})
}

func FuzzHistory(f *testing.F) {
	type row struct {
		Time      string `parquet:"instantTime,optional"`
		Completed string `parquet:"completionTime,optional"`
	}
	var file bytes.Buffer
	require.NoError(f, parquet.Write(&file, []row{{"1", "2"}, {"3", "4"}}))
	f.Add(file.Bytes())
	f.Add([]byte("PAR1\x15\x02\x19\xfc\xff\xff\xff\xff\x07\x09\x00\x00\x00PAR1")) // two billion columns
	f.Fuzz(func(t *testing.T, content []byte) {
		found := history{}
		_ = found.add(section(content), map[string]bool{"1": true})
		require.NotContains(t, found, "3")
	})
}

// FuzzTimeline takes the names in a timeline and beside it. No base file of a pending write may be live.
func FuzzTimeline(f *testing.F) {
	f.Add("1.commit 1.inflight 2.compaction.requested 3.deltacommit 1.savepoint", "p/a_0-0-0_1.parquet p/a_0-0-0_2.parquet p/.a_2.log.1_0-0-0")
	f.Add("2_4.commit 3.clustering.inflight 5_6.clean", "a_0-0-0_1.parquet a_0-0-0_3.parquet .a_2.log.1")
	f.Fuzz(func(t *testing.T, instants, paths string) {
		var files []origin.Object
		for name := range strings.FieldsSeq(instants) {
			files = append(files, origin.Object{Key: name})
		}
		listed := listing{}
		for path := range strings.FieldsSeq(paths) {
			listed[path] = 1
		}
		v := view{timeline: newTimeline(folder{storage: nowhere{}}, Config{TableVersion: 6, baseFormat: "parquet"}, files), history: &history{}}
		live, _ := v.slices(t.Context(), listed, func(string) bool { return true })
		for _, slice := range live {
			require.NotEmpty(t, slice.Files())
			base, isBase := parseDataFile(slice.Base.Key)
			require.False(t, isBase && v.isPending(base.time), fmt.Sprint(slice))
		}
	})
}

type nowhere struct{ origin.Origin }

func (nowhere) Root() lake.Location { return "file://" }

func TestStatisticsInDoubtAreLeftOut(t *testing.T) {
	bound := func(wrapper string, value any) any {
		return map[string]any{"org.apache.hudi.avro.model." + wrapper: map[string]any{"value": value}}
	}
	record := func(low, high any, nulls int64) *storedStatistics {
		return &storedStatistics{Column: "c", Min: low, Max: high, Values: new(int64(9)), Nulls: &nulls}
	}
	one, two := bound("IntWrapper", int32(1)), bound("IntWrapper", int32(2))
	unbounded := Statistics{Known: true, Values: 9, Nulls: -1, Untyped: true}
	for name, c := range map[string]struct {
		records []*storedStatistics
		want    Statistics
	}{
		"repeated":          {[]*storedStatistics{record(one, two, 3), record(one, two, 3)}, Statistics{true, int64(1), int64(2), 9, 3, true}},
		"all null, it says": {[]*storedStatistics{record(nil, nil, 9)}, unbounded},
		"NaN":               {[]*storedStatistics{record(bound("DoubleWrapper", 1.0), bound("DoubleWrapper", math.NaN()), 0)}, unbounded},
		"Java's order":      {[]*storedStatistics{record(bound("StringWrapper", "a"), bound("StringWrapper", "\uFFFD"), 0)}, unbounded},
		"at odds":           {[]*storedStatistics{record(one, one, 0), record(two, two, 0)}, Statistics{Known: true, Values: -1, Nulls: -1}},
		"deleted":           {[]*storedStatistics{record(one, two, 0), nil}, Statistics{}},
	} {
		var got Statistics
		for _, stored := range c.records {
			got.update(stored, "c")
		}
		assert.Equal(t, c.want, got, name)
	}
}
