// Package hudi reads which files of an Apache Hudi table are live, and what Hudi knows of their
// contents. It reads table versions 6, 8 and 9 with Parquet base files, and never reads a row.
package hudi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/thermocline/thermocline/internal/origin"
)

// snapshotAttempts bounds the reads of a table whose files are being deleted meanwhile.
const snapshotAttempts = 4

var (
	// ErrNotTable means that a folder has no .hoodie.
	ErrNotTable = errors.New("not a Hudi table")
	// ErrUnsupported refuses a table version or a file format, which the error names.
	ErrUnsupported = errors.New("not supported")
)

// IsRefusal tells the error of a table that will never be read from that of one which cannot be read now.
func IsRefusal(err error) bool { return errors.Is(err, ErrUnsupported) || errors.Is(err, ErrNotTable) }

// Table is a Hudi table. It is safe for concurrent use, and remembers what it has read.
type Table struct {
	folder folder

	// turn guards the rest, and lets a caller stop waiting.
	turn           *semaphore.Weighted
	data, metadata memory
	last           *Snapshot
}

// Snapshot is a table at one version. It is shared, so it must not be changed.
type Snapshot struct {
	Config
	// Version changes whenever an instant completes or leaves the timeline.
	Version string
	// Slices are sorted by partition, and then by file group.
	Slices []Slice
	// FromMetadata is set if the metadata table gave the files, so that no data folder was listed.
	FromMetadata bool
	// Distrust says why storage was listed, if the table has a metadata table.
	Distrust error
	// RenamesColumns is set under schema-on-read: a name in an old file may now be another column's.
	RenamesColumns bool

	table    *Table
	timeline *timeline
	// commits are those of the timeline, in its order.
	commits []commit
	digests map[string]uint64
}

// Open checks that a folder, given as a key of the origin, holds a table that can be read.
func Open(ctx context.Context, storage origin.Origin, key string) (*Table, error) {
	table := newTable(storage, key)
	config, err := readConfig(ctx, table.folder)
	if err == nil {
		err = table.checkFormat(config)
	}
	if err != nil {
		return nil, err
	}
	return table, nil
}

func newTable(storage origin.Origin, key string) *Table {
	table := &Table{folder: folder{storage: storage}, turn: semaphore.NewWeighted(1)}
	if key = strings.Trim(key, "/"); key != "" {
		table.folder = table.folder.sub(key)
	}
	return table
}

func (t *Table) checkFormat(config Config) error {
	if config.baseFormat != "parquet" {
		return t.folder.blame(t.folder.prefix+propertiesFile, unsupportedFormat(config.baseFormat))
	}
	return nil
}

func (t *Table) timeline(ctx context.Context) (*timeline, error) {
	current, err := readTimeline(ctx, t.folder)
	if err != nil {
		return nil, err
	}
	return current, t.checkFormat(current.config)
}

// Version returns the version that a snapshot would have now. It reads the properties and lists the timeline.
func (t *Table) Version(ctx context.Context) (string, error) {
	current, err := t.timeline(ctx)
	if err != nil {
		return "", err
	}
	return current.version(), nil
}

// Snapshot returns the table as it is now. While the version stands, it costs no more than Version.
func (t *Table) Snapshot(ctx context.Context) (*Snapshot, error) {
	if err := t.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer t.turn.Release(1)
	current, err := t.timeline(ctx)
	if err != nil {
		return nil, err
	}
	for range snapshotAttempts {
		if t.last != nil && t.last.Version == current.version() {
			return t.last, nil
		}
		snapshot, fault := t.snapshotAt(ctx, current)
		before := current
		if current, err = t.timeline(ctx); err != nil {
			return nil, err
		}
		switch {
		case fault != nil && current.version() == before.version():
			return nil, fault
		case fault == nil && !current.mayHaveDeleted(ctx, before):
			t.last = snapshot
			return snapshot, nil
		}
	}
	return nil, fmt.Errorf("%s was cleaned or rolled back during each of %d reads", t.folder, snapshotAttempts)
}

func (t *Table) snapshotAt(ctx context.Context, at *timeline) (*Snapshot, error) {
	data, err := t.data.view(ctx, at)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{
		Config: at.config, Version: at.version(), table: t, timeline: at, commits: data.commits,
		RenamesColumns: slices.ContainsFunc(data.commits, func(c commit) bool { return c.renames }),
	}
	everywhere := func(string) bool { return true }
	if slices.Contains(at.config.indexes, filesIndex) {
		listed, err := t.listFromMetadata(ctx, at)
		if err == nil {
			if snapshot.Slices, err = data.slices(ctx, listed, everywhere); err == nil {
				snapshot.FromMetadata = true
				snapshot.digest(listed)
				return snapshot, nil
			}
			err = fmt.Errorf("%s disagrees with the timeline: %w", t.folder.sub(metadataFolder), err)
		}
		snapshot.Distrust = err
	}
	listed, err := t.folder.dataFiles(ctx)
	if err == nil {
		snapshot.Slices, err = data.slices(ctx, listed, everywhere)
		snapshot.digest(listed)
	}
	return snapshot, err
}
