//go:build e2e

package cachenode_test

import (
	"bytes"
	"crypto/md5"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

// startSecureMinIO runs a MinIO with TLS, a managed key and the bucket "lake", and has origins trust it.
func startSecureMinIO(t *testing.T) (endpoint string) {
	certificate, certs, data, address := testTLS().Certificates[0], t.TempDir(), t.TempDir(), lab.UnusedAddress(t)
	private, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	require.NoError(t, err)
	for name, block := range map[string]*pem.Block{
		"public.crt": {Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}, "private.key": {Type: "PRIVATE KEY", Bytes: private},
	} {
		require.NoError(t, os.WriteFile(filepath.Join(certs, name), pem.EncodeToMemory(block), 0o600))
	}
	t.Setenv("AWS_CA_BUNDLE", filepath.Join(certs, "public.crt"))
	require.NoError(t, os.Mkdir(filepath.Join(data, "lake"), 0o700))

	server := lab.MinIO(t, "server", "--address", address, "--certs-dir", certs, data)
	server.Env = append(server.Env, "MINIO_ROOT_USER="+admin.ID, "MINIO_ROOT_PASSWORD="+admin.Secret,
		"MINIO_KMS_SECRET_KEY=managed:"+base64.StdEncoding.EncodeToString(randomBytes(1, 32)))
	require.NoError(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	client := secureClient(t, &node{url: "http://" + address}, admin)
	eventually(t, func() bool {
		_, err := client.HeadBucket(t.Context(), &s3.HeadBucketInput{Bucket: new("lake")})
		return err == nil
	})
	return "https://" + address
}

func TestFilesThatMinIOEncryptsAreReadRightAndNotStored(t *testing.T) {
	store, content := origintest.OpenS3(t, "s3://lake", startSecureMinIO(t), admin), randomBytes(2, 3*page+7)
	config := writable(t, store)
	config.TLS = testTLS()
	n := start(t, config)
	client, ctx, lake := secureClient(t, n, admin), t.Context(), new("lake")
	n.url, n.client.Transport = "https"+n.url[len("http"):], &http.Transport{TLSClientConfig: testTLS(), DisableKeepAlives: true}

	key := randomBytes(3, 32)
	digest := md5.Sum(key)
	algorithm, secret, sum := new("AES256"), new(base64.StdEncoding.EncodeToString(key)), new(base64.StdEncoding.EncodeToString(digest[:]))
	for _, put := range []s3.PutObjectInput{
		{Key: new("t/kms"), ServerSideEncryption: types.ServerSideEncryptionAwsKms, SSEKMSKeyId: new("managed")},
		{Key: new("t/s3"), ServerSideEncryption: types.ServerSideEncryptionAes256},
		{Key: new("own/c"), SSECustomerAlgorithm: algorithm, SSECustomerKey: secret, SSECustomerKeyMD5: sum},
	} {
		put.Bucket, put.Body = lake, bytes.NewReader(content)
		_, err := client.PutObject(ctx, &put)
		require.NoError(t, err, *put.Key)
	}

	for range 2 {
		n.list("") // which does not tell of encryption
		n.expect("t/kms", content, "bypass")
		assert.Equal(t, content, fetchAll(t, client, "lake", "t/kms"))

		got, err := client.GetObject(ctx, &s3.GetObjectInput{
			Bucket: lake, Key: new("own/c"), Range: new("bytes=5-"), SSECustomerAlgorithm: algorithm, SSECustomerKey: secret, SSECustomerKeyMD5: sum,
		})
		require.NoError(t, err)
		plain, err := io.ReadAll(got.Body)
		require.NoError(t, got.Body.Close())
		requireBytes(t, content[5:], reply{body: plain, err: err})
		assert.GreaterOrEqual(t, n.get("own/c", "Range", "bytes=5-").status, http.StatusBadRequest, "without the key")
	}
	assert.Zero(t, n.metric("pages"))
	n.expect("t/s3", content, "miss")
	n.list("t/")
	n.expect("t/s3", content, "hit")

	config = writable(t, store)
	config.AdmitEncrypted = true
	n = start(t, config)
	n.list("t/")
	n.expect("t/kms", content, "miss")
	n.expect("t/kms", content, "hit")
}
