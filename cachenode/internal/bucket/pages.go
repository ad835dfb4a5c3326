package bucket

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/localcache"
)

const (
	// maxReadAhead covers the longest column read that Trino makes.
	maxReadAhead = 8 * PageSize
	// rampDivisor is the bytes that a reader takes to earn one byte of read-ahead.
	rampDivisor = 4
)

// pageReader reads a range through the cache, a page at a time, and fetches ahead on a miss.
type pageReader struct {
	bucket *Bucket
	file   localcache.File
	source *source
	ctx    context.Context
	cancel context.CancelFunc
	// cached is set if the whole range was in the cache at the start.
	cached bool

	start, offset, end int64
	// requested is where the pages that were read or asked for end.
	requested  int64
	prefetches sync.WaitGroup
}

func (b *Bucket) newPageReader(ctx context.Context, object origin.Object, selection Selection) *pageReader {
	r := &pageReader{bucket: b, file: b.fileOf(object), source: &source{bucket: b, object: object}}
	r.start, r.offset, r.end = selection.Offset, selection.Offset, selection.Offset+selection.Length
	r.cached = b.options.Pages.Contains(r.file, selection.Offset, selection.Length)
	r.ctx, r.cancel = context.WithCancel(ctx)
	return r
}

func nextPage(offset int64) int64 { return offset - offset%PageSize + PageSize }

func (r *pageReader) next(buffer []byte) (int, error) {
	buffer = buffer[:min(r.end, nextPage(r.offset))-r.offset]
	if !r.cached {
		r.readAhead()
	}
	n, err := r.bucket.options.Pages.ReadAt(r.ctx, r.file, r.source, buffer, r.offset)
	if n == len(buffer) {
		r.offset += int64(n)
		return n, nil
	}
	if err == nil || errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return 0, err
}

// readAhead fetches the coming pages side by side. A range that runs to the end of the file is
// often abandoned early, so it has to earn its read-ahead.
func (r *pageReader) readAhead() {
	window := int64(maxReadAhead)
	if r.end == r.file.Size {
		window = min(window, (r.offset-r.start)/rampDivisor)
	}
	r.requested = max(r.requested, nextPage(r.offset))
	for ; r.requested < min(r.end, r.offset+window); r.requested += PageSize {
		if page := r.requested; !r.contains(page) {
			// A page that fails here is fetched again, and reported, when its turn comes.
			r.prefetches.Go(func() { _ = r.load(page) })
		}
	}
}

// probe follows the first read. If that was served from the cache, it waits for the next missing
// page, so that a replaced file shows while the reply can still start over.
func (r *pageReader) probe() (Result, error) {
	switch {
	case r.source.fetched.Load():
		return Miss, nil
	case r.cached:
		return Hit, nil
	}
	for page := r.offset; page < min(r.end, r.start+maxReadAhead); page += PageSize {
		if !r.contains(page) {
			return Miss, r.load(page)
		}
	}
	return Miss, nil
}

func (r *pageReader) contains(page int64) bool {
	return r.bucket.options.Pages.Contains(r.file, page, 1)
}

func (r *pageReader) load(page int64) error {
	return r.bucket.options.Pages.Load(r.ctx, r.file, r.source, page, 1)
}

func (r *pageReader) Close() error {
	r.cancel()
	r.prefetches.Wait()
	return r.bucket.dropIfCooled(r.file)
}
