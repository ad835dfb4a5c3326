//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/lab"
)

// guardedNode is a node in front of MinIO that wants signatures, and knows one key.
type guardedNode struct {
	*process
	accessLog string
}

// serveGuarded never lets a version expire, so a write that the node missed shows as a stale read.
func serveGuarded(t *testing.T, listen, key, secret string, args ...string) guardedNode {
	keys := writeTemp(t, fmt.Appendf(nil, "- {id: %s, secret: %s, read: [lake], write: [lake]}", key, secret))
	accessLog := filepath.Join(t.TempDir(), "access.jsonl")
	return guardedNode{accessLog: accessLog, process: deploy(t).serve(append([]string{
		"cache", "--listen", listen, "--keys-file", keys, "--access-log", accessLog, "--disk", t.TempDir() + ":512MiB",
		"--origin", "lake=s3://lake", "--s3-endpoint", lab.Setting(t, "S3_ENDPOINT"), "--admit", "all", "--max-age", "24h",
	}, args...)...)}
}

// stopAndAudit wants hits and a multipart upload, and no refusal that a client might have hidden.
func (n guardedNode) stopAndAudit(t *testing.T) {
	assert.Positive(t, n.metric(t, `cache_gets_total{result="hit"}`))
	n.stop()
	log, err := os.ReadFile(n.accessLog)
	require.NoError(t, err)
	parts := 0
	for line := range bytes.Lines(log) {
		request := gjson.ParseBytes(line)
		status := request.Get("status").Int()
		assert.True(t, status < http.StatusBadRequest || status >= http.StatusNotFound && status < http.StatusInternalServerError, "%s", line)
		if strings.Contains(request.Get("parameters").Raw, "partNumber") {
			parts++
		}
	}
	assert.Greater(t, parts, 1, "parts uploaded")
}

func writeTemp(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// loopbackCertificate saves the self-signed certificate of httptest, and its key.
func loopbackCertificate(t *testing.T) (certificate, key string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	private, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	return writeTemp(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		writeTemp(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
}

// scratchFolder names a new folder in MinIO, and empties it after the test.
func scratchFolder(t *testing.T) string {
	folder := "clients-" + strings.ToLower(rand.Text()[:8])
	watcher := watchMinIO(t, folder+"/")
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		listing, err := watcher.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: aws.String("lake"), Prefix: &watcher.prefix})
		require.NoError(t, err)
		for _, object := range listing.Contents {
			_, err := watcher.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: aws.String("lake"), Key: object.Key})
			assert.NoError(t, err)
		}
	})
	return folder
}
