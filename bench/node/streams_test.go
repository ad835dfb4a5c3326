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
	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/e2e/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

const streamSize = 128 * mib

// BenchmarkStreams reads one file whole: from the lab's MinIO, past a node, and into a node's cache.
func BenchmarkStreams(b *testing.B) {
	if !lab.Answers(b, "minio") {
		skip(b, "it needs the lab's MinIO")
	}
	program, dir, endpoint := build(b), scratch(b, gib), lab.Setting(b, "S3_ENDPOINT")
	keys := origintest.Keys{ID: lab.Setting(b, "AWS_ACCESS_KEY_ID"), Secret: lab.Setting(b, "AWS_SECRET_ACCESS_KEY")}
	client, content := origintest.Client(b, endpoint, keys), synthetic(0, streamSize)
	bucket := upload(b, client, "f", content)
	signed, err := s3.NewPresignClient(client).PresignGetObject(b.Context(), &s3.GetObjectInput{Bucket: &bucket, Key: new("f")})
	require.NoError(b, err)

	root, sum := "s3://"+bucket, crc32.ChecksumIEEE(content)
	node := func(name string, flags ...string) server {
		return startNode(b, program, lab.UnusedAddress(b), []string{"AWS_ACCESS_KEY_ID=" + keys.ID, "AWS_SECRET_ACCESS_KEY=" + keys.Secret},
			append(flags, "--disk", dir+"/"+name+":256MiB", "--admit", "all", "--origin", "lake="+root,
				"--s3-endpoint", endpoint, "--s3-region", "us-east-1")...)
	}
	past, into := node("past", "--admit-never", root), node("into")
	type round struct{ direct, paged, bypass, cold float64 }
	var all []round
	for range 1 + *rounds {
		all = append(all, round{
			direct: stream(b, signed.URL, "", sum),
			paged:  streamPages(b, signed.URL, content),
			bypass: stream(b, "http://"+past.address+"/lake/f", "bypass", sum),
			cold:   stream(b, "http://"+into.address+"/lake/f", "miss", sum),
		})
		require.NoError(b, nodeapi.Client{URL: into.admin}.Evict(b.Context(), lake.Location(root)))
	}
	all = all[1:] // the first round opens the connections, and warms MinIO

	direct := median(all, func(r round) float64 { return r.direct })
	paged := median(all, func(r round) float64 { return r.paged })
	bypass := median(all, func(r round) float64 { return r.bypass })
	cold := median(all, func(r round) float64 { return r.cold })
	b.ReportMetric(bypass/direct, "x-origin-bypass")
	b.ReportMetric(cold/direct, "x-origin-cold")
	table(b, []string{
		"direct MiB/s\tbypass\tratio\tcold\tratio\tdirect in pages\tratio",
		fmt.Sprintf("%.0f\t%.0f\t%.2f\t%.0f\t%.2f\t%.0f\t%.2f", direct, bypass, bypass/direct, cold, cold/direct, paged, paged/direct),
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

// streamPages asks the origin as a cold node does, and so shows what that alone costs.
func streamPages(b *testing.B, url string, content []byte) float64 {
	const atOnce = 8
	client, began := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: atOnce}}, time.Now()
	defer client.CloseIdleConnections()
	var readers errgroup.Group
	for reader := range atOnce {
		readers.Go(func() (err error) {
			page := make([]byte, mib)
			for offset := reader * mib; offset < len(content) && err == nil; offset += atOnce * mib {
				err = checkRange(client, url, content, offset, page)
			}
			return err
		})
	}
	require.NoError(b, readers.Wait())
	return float64(len(content)) / mib / time.Since(began).Seconds()
}
