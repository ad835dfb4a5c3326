//go:build e2e

package origintest

import (
	"crypto/rand"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/origin"
)

// HDFSBlockSize is the least that HDFS allows, so that small files have several blocks.
const HDFSBlockSize = 1 << 20

// HDFSFolder is a folder in the lab's HDFS, which lasts as long as the test.
type HDFSFolder struct {
	// NameNode is a host and port, and Path is absolute.
	NameNode, Path string
	Client         *hdfs.Client
}

// NewHDFSFolder makes an empty folder.
func NewHDFSFolder(t testing.TB) HDFSFolder {
	f := HDFSFolder{NameNode: strings.TrimPrefix(lab.Setting(t, "HDFS"), "hdfs://"), Path: "/origintest-" + rand.Text()}
	var err error
	f.Client, err = hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{f.NameNode}, User: "origintest"})
	require.NoError(t, err)
	require.NoError(t, f.Client.Mkdir(f.Path, 0o755))
	t.Cleanup(func() {
		require.NoError(t, f.Client.RemoveAll(f.Path))
		require.NoError(t, f.Client.Close())
	})
	return f
}

// URL is the folder's address.
func (f HDFSFolder) URL() string { return "hdfs://" + f.NameNode + f.Path }

// Storage returns the folder as an origin.
func (f HDFSFolder) Storage(t testing.TB) Storage {
	opened, err := origin.Open(t.Context(), f.URL(), origin.Options{HadoopConf: HadoopConf(t)})
	require.NoError(t, err)
	return Storage{
		Origin: opened,
		Put:    func(key string, content []byte) { f.Put(t, key, content) },
		Delete: func(key string) { require.NoError(t, f.Client.Remove(path.Join(f.Path, key))) },
	}
}

// Put makes or replaces a file.
func (f HDFSFolder) Put(t testing.TB, key string, content []byte) {
	name := path.Join(f.Path, key)
	require.NoError(t, f.Client.MkdirAll(path.Dir(name), 0o755))
	if err := f.Client.Remove(name); !os.IsNotExist(err) {
		require.NoError(t, err)
	}
	file, err := f.Client.CreateFile(name, 1, HDFSBlockSize, 0o644)
	require.NoError(t, err)
	FinishHDFSFile(t, file, content)
}

// FinishHDFSFile writes a file's last bytes, and waits until the NameNode has closed it.
func FinishHDFSFile(t testing.TB, file *hdfs.FileWriter, content []byte) {
	// Even an empty write starts a block, which would never be complete.
	if len(content) > 0 {
		_, err := file.Write(content)
		require.NoError(t, err)
	}
	err := file.Close()
	for began := time.Now(); hdfs.IsErrReplicating(err) && time.Since(began) < time.Minute; err = file.Close() {
		time.Sleep(time.Millisecond)
	}
	require.NoError(t, err)
}
