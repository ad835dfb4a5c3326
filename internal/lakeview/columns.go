package lakeview

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/internal/columns"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
)

// sampledFiles bounds the listing from which a file is picked.
const sampledFiles = 1000

var errEnough = errors.New("enough files are listed")

type shareKey struct {
	sample  lake.Location
	columns string
}

// HeldShare implements policy.Catalog. Only our own nodes load by column, and any doubt counts as whole files.
func (v *View) HeldShare(cluster string, table lake.Table, sample lake.Location, names []string) float64 {
	if !v.config.WithNodes[cluster] || v.config.Storage == nil {
		return 1
	}
	pick := v.config.Storage.typicalFile
	v.mu.Lock()
	if live := v.live[table]; live.snapshot != nil {
		pick = live.typicalFile
	}
	v.mu.Unlock()
	share, err := v.config.Storage.heldShare(v.ctx, sample, names, pick)
	if err != nil {
		v.config.Log.Warn("a table counts with all its columns, since no footer can be read", "table", table.String(), "error", err)
		return 1
	}
	return share
}

type filePicker func(context.Context, lake.Location) (origin.Origin, origin.Object, error)

func (s *Storage) heldShare(ctx context.Context, sample lake.Location, names []string, pick filePicker) (float64, error) {
	key := shareKey{sample, strings.Join(names, "\n")}
	s.mu.Lock()
	s.expire()
	share, known := s.shares[key]
	s.mu.Unlock()
	if known {
		return share, nil
	}
	storage, file, err := pick(ctx, sample)
	if err != nil || file.Size == 0 {
		return 1, err
	}
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	pages, err := columns.Pages(origin.ReaderAt(ctx, storage, file), file.Size, names)
	if err != nil {
		return 1, err
	}
	var held int64
	for _, run := range pages {
		held += run.Length
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shares[key] = float64(held) / float64(file.Size)
	return s.shares[key], nil
}

// typicalFile returns the file that holds the median byte, so that neither a few crumbs nor one giant
// speak for a partition. It has no size if the location has no data.
func (s *Storage) typicalFile(ctx context.Context, location lake.Location) (storage origin.Origin, file origin.Object, err error) {
	var files []origin.Object
	err = s.eachFile(ctx, location, func(o origin.Origin, listed origin.Object) error {
		if storage, files = o, append(files, listed); len(files) == sampledFiles {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, file, err
	}
	return storage, medianByte(files), nil
}

func medianByte(files []origin.Object) (file origin.Object) {
	var total, below int64
	for _, listed := range files {
		total += listed.Size
	}
	slices.SortStableFunc(files, func(a, b origin.Object) int { return cmp.Compare(a.Size, b.Size) })
	for _, file = range files {
		if below += file.Size; 2*below >= total {
			break
		}
	}
	return file
}
