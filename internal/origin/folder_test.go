//go:build unix

package origin_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

func TestFolderConforms(t *testing.T) { conform(t, origintest.Folder) }

func TestOpenRefusesByName(t *testing.T) {
	dir := t.TempDir()
	origintest.FolderAt(t, dir).PutKeys("file")
	for address, want := range map[string]string{
		"ftp://host/dir":          `unknown scheme "ftp"`,
		"/data/lake":              "no scheme",
		"file://data/lake":        "must be absolute",
		"file://" + dir + "/none": "no such file",
		"file://" + dir + "/file": "not a directory",
		"s3://":                   "no bucket",
		"s3://lake/a/../b":        `".."`,
	} {
		_, err := origin.Open(t.Context(), address, origin.Options{})
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, address)
	}
	_, err := origin.Open(t.Context(), "s3://lake", origin.Options{Endpoint: "127.0.0.1:9000"})
	assert.ErrorContains(t, err, `endpoint "127.0.0.1:9000"`)
}

func TestFolderRootIsSpeltAsInAMetastore(t *testing.T) {
	dir := t.TempDir()
	for _, address := range []string{"file:" + dir, "file://" + dir + "/", "file://" + dir + "/./"} {
		opened, err := origin.Open(t.Context(), address, origin.Options{})
		require.NoError(t, err)
		assert.EqualValues(t, "file://"+dir, opened.Root())
	}
}

func TestFolderKeepsLinksInside(t *testing.T) {
	outer := t.TempDir()
	origintest.FolderAt(t, outer).PutKeys("outside/f", "lake/real/f")
	dir := filepath.Join(outer, "lake")
	for link, target := range map[string]string{
		"absolute": filepath.Join(outer, "outside/f"), "relative": "../outside/f", "folder": "../outside",
		"dangling": "none", "loop": "loop", "real/up": "..", "alias": "real", "same": "real/f",
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	s := origintest.FolderAt(t, dir)

	assert.Equal(t, []string{"alias/f", "real/f", "same"}, walked(t, s, ""))
	assert.Empty(t, walked(t, s, "folder"))
	outside := stat(t, origintest.FolderAt(t, outer), "outside/f")
	for _, key := range []string{
		"absolute", "relative", "folder/f", "dangling", "loop", "pipe", "real//f", "real/f\x00", filepath.Join(outer, "outside/f"),
	} {
		_, err := s.Stat(t.Context(), key)
		assert.ErrorIs(t, err, origin.ErrNotFound, key)
		outside.Key = key
		_, err = read(t, s, outside, 0, 1)
		assert.ErrorIs(t, err, origin.ErrChanged, key)
	}
}

func TestFolderNoticesARewriteWithTheSameSizeAndTime(t *testing.T) {
	dir := t.TempDir()
	s := origintest.FolderAt(t, dir)
	s.Put("f", []byte("old old"))
	old := stat(t, s, "f")
	assert.Contains(t, old.Version, "-", "or the Java SDK takes it for an MD5 digest")
	body, err := s.Read(t.Context(), old, 0, old.Size)
	require.NoError(t, err)
	defer func() { assert.NoError(t, body.Close()) }()
	_, err = io.ReadFull(body, make([]byte, 3))
	require.NoError(t, err)

	s.Put("f", []byte("new new"))
	require.NoError(t, os.Chtimes(filepath.Join(dir, "f"), old.Modified, old.Modified))
	rest, err := io.ReadAll(body)
	assert.ErrorIs(t, err, origin.ErrChanged)
	assert.Empty(t, rest)
}

func TestFolderThatIsGoneIsAFault(t *testing.T) {
	dir := t.TempDir()
	s := origintest.FolderAt(t, dir)
	require.NoError(t, os.Remove(dir))
	_, err := s.Stat(t.Context(), "f")
	require.Error(t, err)
	assert.NotErrorIs(t, err, origin.ErrNotFound)
	_, err = s.List(t.Context(), origin.Query{})
	require.Error(t, err)

	s.PutKeys("f")
	assert.Equal(t, []string{"f"}, walked(t, s, ""), "a folder made anew is followed")
}

func FuzzFolderListing(f *testing.F) {
	dir := f.TempDir()
	s := origintest.FolderAt(f, dir)
	s.PutKeys(origintest.AwkwardKeys...)
	require.NoError(f, os.MkdirAll(filepath.Join(dir, "a/no/files"), 0o700))
	f.Add("", "=", "", uint8(1))
	f.Add("t/", "/f", "t/k=a", uint8(2))
	f.Add("a//", "/", "", uint8(0))
	f.Add("/a", "/", "", uint8(0))
	f.Add("a", "/", "a/c", uint8(1))
	f.Add("a\x00/", "", "", uint8(1))
	f.Fuzz(func(t *testing.T, prefix, delimiter, after string, limit uint8) {
		query := origin.Query{Prefix: prefix, Delimiter: delimiter, Cursor: origin.Cursor{After: after}, Limit: int(limit)}
		if _, err := s.List(t.Context(), query); err != nil {
			require.ErrorIs(t, err, origin.ErrInvalidKey)
			return
		}
		assert.Equal(t, modelListing(origintest.AwkwardKeys, query), listAll(t, s, query, true))
	})
}

func TestDelayedWaitsBeforeEachCall(t *testing.T) {
	s := origintest.Folder(t)
	s.PutKeys("f")
	synctest.Test(t, func(t *testing.T) {
		slow, start := origin.Delayed(s, time.Hour), time.Now()
		assert.Equal(t, []string{"f"}, walked(t, slow, ""))
		content, err := read(t, slow, stat(t, slow, "f"), 0, 1)
		require.NoError(t, err)
		assert.Equal(t, "f", content)
		assert.Equal(t, 3*time.Hour, time.Since(start).Round(time.Minute))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = slow.Stat(ctx, "f")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}
