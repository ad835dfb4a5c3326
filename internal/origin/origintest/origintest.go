// Package origintest makes origins that a test can write to.
package origintest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin"
)

// AwkwardKeys are in byte order. They hold what Hive writes, and what trips up sorting and escaping.
var AwkwardKeys = []string{
	"a-b", "a.b/c", "a/b", "a/c/d", "a/c/e", "a0",
	`t/k=<&>"'/f`, "t/k=a b/f", "t/k=a%2Fb/f", "t/k=a%3Ab/f", "t/k=a+b/f", "t/k=a;b?c#d/f", "t/k=東京/f",
	"t/p=1/f", "t/p=1/g", "t/p=10/f", "z",
}

// Storage is an empty origin, with ways to change it from outside.
type Storage struct {
	origin.Origin
	Put    func(key string, content []byte)
	Delete func(key string)
}

// PutKeys makes files that each hold their own key.
func (s Storage) PutKeys(keys ...string) {
	for _, key := range keys {
		s.Put(key, []byte(key))
	}
}

// Folder returns a folder origin. Its Put rewrites a file in place.
func Folder(t testing.TB) Storage { return FolderAt(t, t.TempDir()) }

// FolderAt is Folder for an existing directory.
func FolderAt(t testing.TB, dir string) Storage {
	opened, err := origin.Open(t.Context(), "file://"+dir, origin.Options{})
	require.NoError(t, err)
	return Storage{
		Origin: opened,
		Put: func(key string, content []byte) {
			path := filepath.Join(dir, key)
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
			require.NoError(t, os.WriteFile(path, content, 0o600))
		},
		Delete: func(key string) { require.NoError(t, os.Remove(filepath.Join(dir, key))) },
	}
}

// Keys are static AWS credentials.
type Keys struct{ ID, Secret string }

// AnyKeys suit a server that checks none.
var AnyKeys = Keys{ID: "test", Secret: "test"}

// OpenS3 opens an S3 origin that can find no credentials but these.
func OpenS3(t testing.TB, address, endpoint string, keys Keys) origin.Origin {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": keys.ID, "AWS_SECRET_ACCESS_KEY": keys.Secret, "AWS_SESSION_TOKEN": "",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "", "AWS_DEFAULTS_MODE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	opened, err := origin.Open(t.Context(), address, origin.Options{Endpoint: endpoint, Region: "us-east-1"})
	require.NoError(t, err)
	return opened
}

// Client returns an S3 client that does not retry, and looks for no credentials.
func Client(t testing.TB, endpoint string, keys Keys) *s3.Client {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	return s3.New(s3.Options{
		BaseEndpoint: &endpoint,
		UsePathStyle: true,
		Region:       "us-east-1",
		Credentials:  credentials.NewStaticCredentialsProvider(keys.ID, keys.Secret, ""),
		Retryer:      aws.NopRetryer{},
	})
}
