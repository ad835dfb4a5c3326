package target

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/skipping/internal/table"
)

const (
	markerText = "This is not Parquet, so that no query reads a part of this table. thermocline layout rewrite\n" +
		"is writing it, or was killed. If none is running, remove the table's whole folder.\n"
	// comparedBytes takes in all of a marker. Any other file has the run in its name.
	comparedBytes = 1 << 10
)

func markerIn(folder string) string { return path.Join(folder, table.UnfinishedMarker) }

func (t *remoteFolder) marker() *io.SectionReader {
	text := markerText + "Run: " + t.run + "\n"
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

func (t *remoteFolder) unmark(ctx context.Context) error {
	if err := forEach(t.partitions, func(folder string) error { return t.removeMarker(ctx, folder) }); err != nil {
		return err
	}
	return t.removeMarker(ctx, t.key)
}

// removeMarker spares another run's, without which a part of that run's table could be read.
func (t *remoteFolder) removeMarker(ctx context.Context, folder string) error {
	found, err := t.store.Stat(ctx, markerIn(folder))
	if errors.Is(err, origin.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	// A write that fails on HDFS leaves an empty one.
	if isOurs, err := t.resembles(ctx, found, t.marker()); !isOurs && found.Size > 0 {
		return err
	}
	return t.store.Remove(ctx, markerIn(folder))
}

// resembles compares sizes and first bytes. The content is not empty.
func (t *remoteFolder) resembles(ctx context.Context, found origin.Object, content *io.SectionReader) (bool, error) {
	if found.Size != content.Size() {
		return false, nil
	}
	length := min(found.Size, comparedBytes)
	body, err := t.store.Read(ctx, found, 0, length)
	if err != nil {
		return false, err
	}
	defer func() { _ = body.Close() }()
	both, err := io.ReadAll(io.MultiReader(body, io.NewSectionReader(content, 0, length)))
	return err == nil && bytes.Equal(both[:length], both[length:]), err
}
