//go:build e2e && linux

package chaos

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

const (
	// orders is Parquet, and Trino overwrites it under new file names.
	orders = "orders"
	// lines is text, which has no checksum of its own. Its files are replaced under the same name and
	// at the same size, so only their versions tell them apart.
	lines = "lines"

	partitionsPerTable = 8
	// linesPerFile makes two pages.
	linesPerFile = 11_000
	ordersRows   = "SELECT BIGINT '%d' generation, orderkey id, concat(clerk, comment) body, %d p FROM tpch.tiny.orders"
)

// partition is locked while it is written, since an overwrite on S3 is not atomic with or without a cache.
type partition struct {
	lake.Partition
	number int
	// drops rises before the partition is dropped and after it is back, so it is odd in between.
	drops atomic.Int64

	sync.RWMutex
	// generation is in every row, and rises with every write.
	generation int64
	// files, each with its ETag, and entry are as the last write left them.
	files map[string]string
	entry hivetest.Entry
	// text is the one file of a partition of lines.
	text []byte
}

func (p *partition) String() string { return p.Table.Name + "/" + p.Name }

func (p *partition) folder() string { return p.Table.Database + "/" + p.String() + "/" }

// ledger is the lake as the workload has written it, and the means to see it past every link.
type ledger struct {
	// ring is the same bucket through the nodes.
	minio, ring *s3.Client
	// hive belongs to the writer, and after the run to the checks.
	hive       *hivetest.Writer
	partitions map[string][]*partition
	tables     map[string]hivetest.Entry
	// otherFiles lie outside every partition.
	otherFiles map[string]string
}

func (r *run) createLake() {
	b := r.b
	r.minio = s3.New(s3.Options{
		BaseEndpoint: aws.String(lab.Setting(b, "S3_ENDPOINT")), UsePathStyle: true, Region: lab.Setting(b, "AWS_REGION"),
		Credentials: credentials.NewStaticCredentialsProvider(lab.Setting(b, "AWS_ACCESS_KEY_ID"), lab.Setting(b, "AWS_SECRET_ACCESS_KEY"), ""),
	})
	r.ring = s3.New(r.minio.Options(), func(o *s3.Options) {
		o.BaseEndpoint, o.Retryer, o.ResponseChecksumValidation = aws.String("http://"+r.nodeBalancer), aws.NopRetryer{}, aws.ResponseChecksumValidationWhenRequired
	})
	r.hive = hivetest.NewWriter(b, lab.Setting(b, "METASTORE"))
	execute := func(sql string, args ...any) {
		_, err := r.trino.execute(strings.ReplaceAll(fmt.Sprintf(sql, args...), "$", r.name))
		require.NoError(b, err, sql)
	}
	execute("CREATE SCHEMA $ WITH (location = 's3://lake/$')")
	b.Cleanup(func() {
		_, err := r.hive.Try("drop_database", r.name, true, true)
		assert.NoError(b, err)
		for key := range r.list(r.name + "/") {
			r.remove(key)
		}
	})
	const columns = "(generation bigint, id bigint, body varchar, p integer) WITH (partitioned_by = ARRAY['p']"
	execute("CREATE TABLE $.%s %s)", orders, columns)
	execute("CREATE TABLE $.%s %s, format = 'TEXTFILE')", lines, columns)
	r.partitions, r.tables = map[string][]*partition{}, map[string]hivetest.Entry{}
	for number := range partitionsPerTable {
		for _, table := range []string{orders, lines} {
			r.partitions[table] = append(r.partitions[table], &partition{Partition: lake.NewTable(r.name, table).Partition(fmt.Sprint("p=", number)), number: number})
		}
		execute("INSERT INTO $.%s "+ordersRows, orders, 0, number)
		p := r.partitions[lines][number]
		p.text = linesOf(number, 0)
		require.NoError(b, r.put(p.folder()+"data", p.text))
	}
	execute("CALL system.sync_partition_metadata('$', '%s', 'ADD')", lines)
	r.otherFiles = r.list(r.name + "/")
	for table, partitions := range r.partitions {
		r.tables[table] = r.hive.Read(lake.NewTable(r.name, table).Partition(lake.Unpartitioned))
		for _, p := range partitions {
			p.files, p.entry = r.list(p.folder()), r.hive.Read(p.Partition)
			maps.DeleteFunc(r.otherFiles, func(key, _ string) bool { return strings.HasPrefix(key, p.folder()) })
		}
	}
}

func (l *ledger) allPartitions() []*partition {
	return append(l.partitions[orders][:partitionsPerTable:partitionsPerTable], l.partitions[lines]...)
}

// linesOf is a synthetic file, of the same length in every generation.
func linesOf(number int, generation int64) []byte {
	var file bytes.Buffer
	random := rand.New(rand.NewPCG(uint64(number), uint64(generation)))
	for id := range linesPerFile {
		fmt.Fprintf(&file, "%08d\x01%08d\x01%s\n", generation, id, strings.Repeat(fmt.Sprintf("%016x", random.Uint64()), 5))
	}
	return file.Bytes()
}

func (l *ledger) put(key string, content []byte) error {
	_, err := l.minio.PutObject(context.Background(), &s3.PutObjectInput{Bucket: aws.String("lake"), Key: &key, Body: bytes.NewReader(content)})
	return err
}

func (r *run) remove(key string) {
	_, err := r.minio.DeleteObject(context.Background(), &s3.DeleteObjectInput{Bucket: aws.String("lake"), Key: &key})
	assert.NoError(r.b, err)
}

// list leaves out the markers of folders.
func (r *run) list(prefix string) map[string]string {
	files := map[string]string{}
	listing, err := r.minio.ListObjectsV2(context.Background(), &s3.ListObjectsV2Input{Bucket: aws.String("lake"), Prefix: &prefix})
	if assert.NoError(r.b, err) && assert.False(r.b, *listing.IsTruncated) {
		for _, object := range listing.Contents {
			if !strings.HasSuffix(*object.Key, "/") {
				files[*object.Key] = *object.ETag
			}
		}
	}
	return files
}

// withoutTags spells out every field of an entry, apart from our two parameters.
func withoutTags(entry hivetest.Entry) string {
	entry.Parameters = maps.Clone(entry.Parameters)
	delete(entry.Parameters, "cache_tag")
	delete(entry.Parameters, "cache_ttl")
	return fmt.Sprint(unordered(entry.Struct()))
}

// unordered turns Thrift's maps into Go's, which print sorted.
func unordered(value any) any {
	plain := map[any]any{}
	switch value := value.(type) {
	case wire.Struct:
		for _, field := range value {
			plain[field.ID] = unordered(field.Value)
		}
	case wire.List:
		for i, item := range value.Items {
			plain[i] = unordered(item)
		}
	case wire.Map:
		for i, key := range value.Keys {
			plain[fmt.Sprint(key)] = unordered(value.Values[i])
		}
	default:
		return value
	}
	return plain
}
