//go:build linux

package node

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/bench/internal/child"
	"github.com/thermocline/thermocline/bench/internal/link"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

const (
	streamSize   = 128 * mib
	linkMegabits = 1000
)

// BenchmarkStreams reads one file whole: from the lab's MinIO, past a node, and into a node's cache.
// It does so over bare loopback, and again with a link in front of MinIO.
func BenchmarkStreams(b *testing.B) {
	if !lab.Answers(b, "minio") {
		skip(b, "it needs the lab's MinIO")
	}
	minio, content := lab.Setting(b, "S3_ENDPOINT"), synthetic(0, streamSize)
	s := streams{program: child.Program(b), sum: crc32.ChecksumIEEE(content)}
	s.keys = origintest.Keys{ID: lab.Setting(b, "AWS_ACCESS_KEY_ID"), Secret: lab.Setting(b, "AWS_SECRET_ACCESS_KEY")}
	s.bucket = upload(b, origintest.Client(b, minio, s.keys), "f", content)
	b.Run("loopback", func(b *testing.B) { s.compare(b, "loopback", minio) })
	b.Run("link", func(b *testing.B) {
		distant := link.Start(b, minio)
		distant.SetMegabits(linkMegabits)
		s.compare(b, fmt.Sprintf("%v, %d Mbit/s", link.FirstByteDelay, linkMegabits), distant.URL)
	})
}

type streams struct {
	program, bucket string
	keys            origintest.Keys
	sum             uint32
}

func (s streams) compare(b *testing.B, way, endpoint string) {
	presigner := s3.NewPresignClient(origintest.Client(b, endpoint, s.keys))
	signed, err := presigner.PresignGetObject(b.Context(), &s3.GetObjectInput{Bucket: &s.bucket, Key: new("f")})
	require.NoError(b, err)

	dir, root := scratch(b, gib), "s3://"+s.bucket
	environment := []string{"AWS_ACCESS_KEY_ID=" + s.keys.ID, "AWS_SECRET_ACCESS_KEY=" + s.keys.Secret, "AWS_EC2_METADATA_DISABLED=true"}
	node := func(name string, flags ...string) server {
		return startNode(b, s.program, lab.UnusedAddress(b), environment,
			append(flags, "--disk", dir+"/"+name+":256MiB", "--admit", "all", "--origin", "lake="+root,
				"--s3-endpoint", endpoint, "--s3-region", "us-east-1")...)
	}
	past, into := node("past", "--admit-never", root), node("into")
	type round struct{ direct, bypass, cold float64 }
	var all []round
	for range 1 + *rounds {
		all = append(all, round{
			direct: stream(b, signed.URL, "", s.sum),
			bypass: stream(b, "http://"+past.address+"/lake/f", "bypass", s.sum),
			cold:   stream(b, "http://"+into.address+"/lake/f", "miss", s.sum),
		})
		require.NoError(b, nodeapi.Client{URL: into.admin}.Evict(b.Context(), lake.Location(root)))
	}
	all = all[1:] // the first round opens the connections, and warms MinIO

	direct := median(all, func(r round) float64 { return r.direct })
	bypass := median(all, func(r round) float64 { return r.bypass })
	cold := median(all, func(r round) float64 { return r.cold })
	b.ReportMetric(bypass/direct, "x-origin-bypass")
	b.ReportMetric(cold/direct, "x-origin-cold")
	table(b, []string{
		"to the origin\tdirect MiB/s\tbypass\tratio\tcold\tratio",
		fmt.Sprintf("%s\t%.0f\t%.0f\t%.2f\t%.0f\t%.2f", way, direct, bypass, bypass/direct, cold, cold/direct),
	})
}

// upload returns a new bucket that holds one file until the benchmark ends.
func upload(b *testing.B, client *s3.Client, key string, content []byte) string {
	bucket, ctx := "bench-"+strings.ToLower(rand.Text()), context.Background()
	_, err := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &bucket})
	require.NoError(b, err)
	b.Cleanup(func() {
		_, err := client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: &key})
		require.NoError(b, err)
		_, err = client.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: &bucket})
		require.NoError(b, err)
	})
	_, err = client.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: bytes.NewReader(content)})
	require.NoError(b, err)
	return bucket
}

// stream returns MiB a second, from the request to the last byte.
func stream(b *testing.B, url, result string, sum uint32) float64 {
	hash, buffer, began := crc32.NewIEEE(), make([]byte, 256*kib), time.Now()
	response, err := http.Get(url)
	require.NoError(b, err)
	defer func() { _ = response.Body.Close() }()
	n, err := io.CopyBuffer(hash, response.Body, buffer)
	took := time.Since(began)
	require.NoError(b, err)
	require.Equal(b, result, response.Header.Get("X-Cache"))
	require.Equal(b, sum, hash.Sum32())
	return float64(n) / mib / took.Seconds()
}
