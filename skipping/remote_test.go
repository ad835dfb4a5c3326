//go:build e2e

package skipping_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/skipping"
)

const remoteRows = 2 * 4 * 1500

// remote holds a synthetic table under "sales".
type remote struct {
	origintest.Storage
	options origin.Options
}

func newRemote(t *testing.T, storage origintest.Storage) remote {
	folder := writeSales(t, 2, 4, remoteRows/8)
	for _, key := range (remote{Storage: origintest.FolderAt(t, folder)}).keys(t, "") {
		content, err := os.ReadFile(filepath.Join(folder, key))
		require.NoError(t, err)
		storage.Put("sales/"+key, content)
	}
	return remote{storage, origin.Options{Endpoint: lab.Setting(t, "S3_ENDPOINT"), HadoopConf: origintest.HadoopConf(t)}}
}

func (r remote) url(key string) string { return string(r.Root().Join(key)) }

func (r remote) keys(t *testing.T, folder string) (keys []string) {
	require.NoError(t, origin.Walk(t.Context(), r, folder, func(object origin.Object) error {
		keys = append(keys, object.Key)
		return nil
	}))
	return keys
}

// rewrite calls midway once, when some of the copy's files are there and not all.
func (r remote) rewrite(ctx context.Context, t *testing.T, target string, midway func()) error {
	_, err := skipping.Rewrite(ctx, skipping.RewriteRequest{
		Source: r.url("sales"), Target: target, Storage: r.options, By: []string{"city"}, Curve: "linear", Files: 16, Compression: "snappy", Memory: 64 << 20,
		Progress: func(done, total int64) {
			if call := midway; call != nil && done > total/2 {
				midway = nil
				call()
			}
		},
	})
	require.Nil(t, midway)
	return err
}

func (r remote) files(t *testing.T, key, where string) (skipping.Selection, error) {
	return skipping.NewFinder(skipping.FinderConfig{Storage: r.options}).Files(t.Context(), nil, skipping.FilesQuery{Target: r.url(key), Where: where}, nil)
}

func (r remote) checkTargets(t *testing.T) {
	source := r.keys(t, "")
	r.PutKeys("file", "full/_hidden")
	for key, want := range map[string]string{
		"sales": "lies in the source", "sales/day=9/x": "lies in the source", "": "is not empty", "full": "is not empty", "file": "is no folder", "full/../sales/x": `".."`,
	} {
		assert.ErrorContains(t, r.rewrite(t.Context(), t, r.url(key), nil), want, key)
	}
	r.Delete("file")
	r.Delete("full/_hidden")

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	assert.ErrorIs(t, r.rewrite(ctx, t, r.url("copy"), interrupt), context.Canceled)
	assert.Equal(t, source, r.keys(t, ""))

	assert.ErrorContains(t, r.rewrite(t.Context(), t, r.url("shared"), func() { r.PutKeys("shared/day=0/theirs") }), "something else wrote")
	assert.Equal(t, []string{"shared/day=0/theirs"}, r.keys(t, "shared"))
	assert.ErrorContains(t, r.rewrite(t.Context(), t, r.url("robbed"), func() { r.Delete(r.keys(t, "robbed/day=0")[1]) }), "something else removed")
	assert.Empty(t, r.keys(t, "robbed"))

	require.NoError(t, r.rewrite(t.Context(), t, r.url("copy"), func() {
		// This is what a kill would leave.
		assert.ErrorContains(t, r.rewrite(t.Context(), t, r.url("copy"), nil), "is running, or was killed")
		for _, key := range []string{"copy", "copy/day=0", "copy/day=1"} {
			_, err := r.files(t, key, "")
			assert.ErrorContains(t, err, r.url(key)+" is not complete")
		}
	}))
	selection, err := r.files(t, "copy", "day = 1 AND city = 'city of 003'")
	require.NoError(t, err)
	assert.Equal(t, 16, selection.Live)
	assert.Len(t, selection.Files, 1)
	assert.Equal(t, source, r.keys(t, "sales"))
}

func TestACopyOnS3CannotBeReadBeforeItIsComplete(t *testing.T) {
	r := newRemote(t, origintest.NewBucket(t).Storage(t, ""))
	r.checkTargets(t)

	name := "copy_" + strings.ToLower(rand.Text()[:8])
	t.Cleanup(func() { lab.Query(t, "DROP TABLE IF EXISTS "+name) })
	sums := "SELECT count(*), sum(serial) FROM " + name
	require.NoError(t, r.rewrite(t.Context(), t, r.url("read"), func() {
		lab.Query(t, fmt.Sprintf("CREATE TABLE %s (serial bigint, day integer) WITH (format = 'PARQUET', partitioned_by = ARRAY['day'], external_location = '%s')", name, r.url("read")))
		lab.Query(t, fmt.Sprintf("CALL system.sync_partition_metadata('lab', '%s', 'ADD')", name))
		for day := range 2 {
			_, err := lab.Execute(t.Context(), lab.Setting(t, "TRINO"), fmt.Sprint(sums, " WHERE day = ", day))
			assert.ErrorContains(t, err, "UNFINISHED-REWRITE")
		}
	}))
	assert.Equal(t, [][]any{{int64(remoteRows), int64(remoteRows * (remoteRows - 1) / 2)}}, lab.Query(t, sums))
}

func TestACopyOnHDFSCannotBeReadBeforeItIsComplete(t *testing.T) {
	folder := origintest.NewHDFSFolder(t)
	r := newRemote(t, folder.Storage(t))
	r.checkTargets(t)
	left, err := folder.Client.ReadDir(path.Join(folder.Path, "robbed"))
	require.NoError(t, err)
	assert.Empty(t, left, "an empty folder would pass for a partition")

	r.options.HadoopConf = origintest.HadoopConf(t, "fs.viewfs.mounttable.lake.link./mounted="+folder.URL())
	assert.ErrorContains(t, r.rewrite(t.Context(), t, "viewfs://lake/mounted/sales/day=0/x", nil), "lies in the source")
}
