package rewrite_test

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/skipping/internal/curve"
	"github.com/thermocline/thermocline/skipping/internal/rewrite"
	"github.com/thermocline/thermocline/skipping/internal/rows"
	"github.com/thermocline/thermocline/skipping/internal/target"
)

func by(c curve.Curve, files int, columns ...string) rewrite.Options {
	return rewrite.Options{By: columns, Curve: c, Files: files, Compression: "zstd", Memory: 64 << 20}
}

func inputsOf(t testing.TB, from origin.Origin) (inputs []rewrite.Input) {
	require.NoError(t, origin.Walk(t.Context(), from, "", func(object origin.Object) error {
		folder, _ := path.Split(object.Key)
		inputs = append(inputs, rewrite.Input{Source: rows.Source{Origin: from, Object: object}, Folder: strings.TrimSuffix(folder, "/")})
		return nil
	}))
	return inputs
}

func local(t testing.TB, folder string) origin.Origin {
	opened, err := origin.Open(t.Context(), "file://"+folder, origin.Options{})
	require.NoError(t, err)
	return opened
}

// try rewrites a folder into a new one.
func try(ctx context.Context, t testing.TB, source string, options rewrite.Options) (copied string, written []rewrite.Partition, err error) {
	copied = filepath.Join(t.TempDir(), "copy")
	to, err := target.Folder(copied, "", target.Source{Folder: source})
	require.NoError(t, err)
	if written, err = rewrite.Run(ctx, inputsOf(t, local(t, source)), to, options); err != nil {
		require.NoError(t, to.Abandon(ctx))
		return copied, nil, err
	}
	return copied, written, to.Commit(ctx)
}

func copyOf(t testing.TB, source string, options rewrite.Options) string {
	copied, _, err := try(t.Context(), t, source, options)
	require.NoError(t, err)
	return copied
}

func save[T any](t testing.TB, path string, records []T, options ...parquet.WriterOption) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, parquet.WriteFile(path, records, options...))
}

// filesIn lists hidden files too, by their paths within the folder.
func filesIn(t testing.TB, folder string) (names []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// load returns each file's rows.
func load[T any](t testing.TB, folder string) (files [][]T) {
	for _, name := range filesIn(t, folder) {
		records, err := parquet.ReadFile[T](filepath.Join(folder, name))
		require.NoError(t, err)
		files = append(files, records)
	}
	return files
}

func open(t testing.TB, path string) *parquet.File {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	file, err := parquet.OpenFile(strings.NewReader(string(content)), int64(len(content)))
	require.NoError(t, err)
	return file
}
