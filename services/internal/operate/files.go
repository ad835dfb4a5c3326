package operate

import (
	"context"
	"errors"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/skipping"
)

// Files implements Operator. It lists the live files that may hold a matching row.
func (l *Local) Files(ctx context.Context, query skipping.FilesQuery) (skipping.Selection, error) {
	table, isNamed := query.Table()
	switch {
	case l.backends.Finder == nil:
		return skipping.Selection{}, Errorf(NotServed, "this process does not read the lake")
	case isNamed && l.backends.Catalog == nil:
		return skipping.Selection{}, Errorf(NotServed, "this process has no catalog; give the table's URL, or ask one that runs the tagger or the invalidator")
	}
	selection, err := l.backends.Finder.Files(ctx, l.backends.Catalog, query, l.Progress)
	switch {
	case errors.Is(err, skipping.ErrBadQuery):
		err = mark(Invalid, err)
	case errors.Is(err, skipping.ErrUnsupported):
		err = mark(Conflict, err)
	case errors.Is(err, skipping.ErrNoFiles):
		if isNamed {
			if err := find(ctx, l.backends.Catalog, table.Partition(lake.UnknownPartitions)); err != nil {
				return selection, err
			}
		}
		err = mark(NotFound, err)
	}
	return selection, err
}

func (l *Local) loadMatching(ctx context.Context, request LoadRequest, report func(nodeapi.Progress)) error {
	selection, err := l.Files(ctx, skipping.FilesQuery{
		Target: request.Location, Where: request.Where, TimeZone: request.TimeZone, ReadOptimized: request.ReadOptimized,
	})
	if err != nil || len(selection.Files) == 0 {
		return err
	}
	files := make([]nodeapi.File, len(selection.Files))
	for i, file := range selection.Files {
		if files[i].Location, err = lake.ParseLocation(file.Path); err != nil {
			return err
		}
		files[i].Bytes = file.Bytes
	}
	load := func(client nodeapi.Client, ctx context.Context, _ lake.Location, report func(nodeapi.Progress)) error {
		return client.LoadFiles(ctx, files, report)
	}
	return everywhere(ctx, l, WorkRequest{Cluster: request.Cluster, Location: selection.Files[0].Path}, load, report, failedProgress)
}
