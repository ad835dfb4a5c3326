package bucket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/localcache"
)

const (
	// pagesPerComparison bounds one request to the origin.
	pagesPerComparison = 8
	// compareTimeout is long, since such a request gives way to every query.
	compareTimeout = 10 * time.Minute
)

// Finding is what the comparison of one file showed.
type Finding struct {
	Bytes, DifferingPages, DamagedPages int64
}

// Comparer holds pages against the origin, one request at a time, and leaves their recency alone.
type Comparer struct {
	// Between follows each request to the origin. An error ends the comparison.
	Between func(compared int64) error

	cached, fetched []byte
}

// Compare reads the origin only where this node holds pages of a file, which must lie in the bucket.
// It fails with origin.ErrChanged if that version has gone. A file with a page that differs is dropped.
func (c *Comparer) Compare(ctx context.Context, b *Bucket, file localcache.File) (found Finding, err error) {
	if c.cached == nil {
		c.cached, c.fetched = make([]byte, PageSize), make([]byte, pagesPerComparison*PageSize)
	}
	ctx = origin.Preloading(ctx)
	object, err := b.confirm(ctx, file)
	err = errors.Join(err, c.Between(0))
	for offset := int64(0); err == nil && offset < file.Size; {
		end := offset
		for end < min(file.Size, offset+int64(len(c.fetched))) && b.options.Pages.Contains(file, end, 1) {
			end = min(end+PageSize, file.Size)
		}
		if end == offset {
			offset += PageSize
			continue
		}
		before := found.Bytes
		if err = c.compareRun(ctx, b, object, offset, end, &found); err == nil {
			err = c.Between(found.Bytes - before)
		}
		offset = end
	}
	if found.DifferingPages == 0 {
		return found, err
	}
	// An origin that shows a new version late must not make a mere change look like a fault.
	if _, changed := b.confirm(ctx, file); errors.Is(changed, origin.ErrChanged) {
		found.DifferingPages, err = 0, changed
	}
	return found, errors.Join(err, b.options.Pages.Invalidate(file.Path))
}

// confirm returns the origin's description of a cached version.
func (b *Bucket) confirm(ctx context.Context, file localcache.File) (origin.Object, error) {
	key, _ := b.Root().Rel(lake.Location(file.Path))
	object, err := b.origin.Stat(ctx, key)
	if errors.Is(err, origin.ErrNotFound) || err == nil && b.fileOf(object) != file {
		err = origin.ErrChanged
	}
	return object, err
}

func (c *Comparer) compareRun(ctx context.Context, b *Bucket, object origin.Object, offset, end int64, found *Finding) error {
	ctx, cancel := context.WithTimeout(ctx, compareTimeout)
	defer cancel()
	body, err := b.origin.Read(ctx, object, offset, end-offset)
	if err != nil {
		return err
	}
	fetched := c.fetched[:end-offset]
	_, err = io.ReadFull(body, fetched)
	if _ = body.Close(); err != nil {
		return err
	}
	for page := range slices.Chunk(fetched, PageSize) {
		n, err := b.options.Pages.Peek(ctx, b.fileOf(object), c.cached, offset)
		switch offset += PageSize; {
		case err != nil && (ctx.Err() != nil || errors.Is(err, localcache.ErrClosed)):
			return err
		case err != nil:
			found.DamagedPages++
		case n > 0 && !bytes.Equal(c.cached[:n], page):
			found.DifferingPages++
		}
		found.Bytes += int64(n)
	}
	return nil
}
