package bucket

import (
	"context"

	"github.com/thermocline/thermocline/localcache"
)

// maxReadAhead covers the longest column read that Trino makes.
const maxReadAhead = 8 * PageSize

// pageReader reads a range through the cache, a page at a time. The missing pages of a short range
// are fetched side by side, and those of a long or open one in runs. Neither goes past the range.
type pageReader struct {
	bucket *Bucket
	file   localcache.File
	source source
	ctx    context.Context
	// cancel ends the early reads, and is nil if there can be none.
	cancel context.CancelFunc
	// cached is set if the whole range was in the cache at the start.
	cached bool

	part        Part
	offset, end int64
	// earningFrom is where the bytes begin that earn the reader a longer run.
	earningFrom int64
	// ahead holds the early reads by their offsets. They keep their bytes, which the cache may not.
	ahead map[int64]*earlyRead
}

type earlyRead struct {
	buffer *[PageSize]byte
	done   chan struct{} // closed once err is set
	err    error
}

func (b *Bucket) newPageReader(ctx context.Context, file localcache.File, part Part) *pageReader {
	r := &pageReader{bucket: b, file: file, ctx: ctx, part: part, offset: part.Offset, end: part.end(), earningFrom: part.Start}
	r.source.bucket, r.source.object = b, part.Object
	if r.cached = b.options.Pages.Contains(file, part.Offset, part.Length); !r.cached {
		r.ctx, r.cancel = context.WithCancel(ctx)
		r.ahead = map[int64]*earlyRead{}
	}
	return r
}

func nextPage(offset int64) int64 { return offset - offset%PageSize + PageSize }

// pieceAt cuts a buffer to the part of the range that starts at offset and lies in one page.
func (r *pageReader) pieceAt(buffer []byte, offset int64) []byte {
	return buffer[:min(r.end, nextPage(offset))-offset]
}

func (r *pageReader) next(buffer []byte) (n int, err error) {
	piece := r.pieceAt(buffer, r.offset)
	switch {
	case r.cached:
	case r.part.ToEnd || r.end-r.part.Start > maxReadAhead:
		r.followRun()
	default:
		r.readAhead()
	}
	if early := r.ahead[r.offset]; early != nil {
		<-early.done
		copy(piece, early.buffer[:])
		err = early.err
		r.release(r.offset)
	} else {
		err = r.read(piece, r.offset)
	}
	if err != nil {
		return 0, err
	}
	r.offset += int64(len(piece))
	return len(piece), nil
}

func (r *pageReader) read(piece []byte, offset int64) error {
	// A piece lies within the file, so ReadAt fills it or fails.
	_, err := r.bucket.options.Pages.ReadAt(r.ctx, r.file, &r.source, piece, offset)
	return err
}

func (r *pageReader) readAhead() {
	for page := nextPage(r.offset); page < r.end; page += PageSize {
		r.fetchEarly(page)
	}
}

// followRun moves on to the run that reaches the next page.
func (r *pageReader) followRun() {
	page, old := nextPage(r.offset)-PageSize, r.source.run.Load()
	if old.reaches(page) || r.ahead[r.offset] != nil {
		return
	}
	if old != nil && page < old.end {
		r.earningFrom = r.offset // what that run had on its way is wasted, so the next is short
	}
	length := int64(longestRun)
	if r.part.ToEnd || r.earningFrom > r.part.Start {
		length = min(length, max(firstRun, runGrowth*(r.offset-r.earningFrom)))
	}
	r.setRun(underWay.join(r.bucket, r.file, page, min(r.end, page+length)))
}

func (r *pageReader) setRun(next *run) {
	if old := r.source.run.Swap(next); old != nil {
		underWay.leave(old)
	}
}

// fetchEarly returns the read of a page that is missing, and nil for one that is cached.
func (r *pageReader) fetchEarly(page int64) *earlyRead {
	if r.ahead[page] == nil && !r.bucket.options.Pages.Contains(r.file, page, 1) {
		early := &earlyRead{buffer: buffers.Get().(*[PageSize]byte), done: make(chan struct{})}
		r.ahead[page] = early
		go func() {
			defer close(early.done)
			early.err = r.read(r.pieceAt(early.buffer[:], page), page)
		}()
	}
	return r.ahead[page]
}

func (r *pageReader) release(page int64) {
	<-r.ahead[page].done
	buffers.Put(r.ahead[page].buffer)
	delete(r.ahead, page)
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
	for page := r.offset; page < min(r.end, r.part.Offset+maxReadAhead); page += PageSize {
		if early := r.fetchEarly(page); early != nil {
			<-early.done
			return Miss, early.err
		}
	}
	return Miss, nil
}

func (r *pageReader) Close() error {
	if r.cancel != nil {
		r.cancel()
	}
	r.setRun(nil)
	for page := range r.ahead {
		r.release(page)
	}
	return r.bucket.dropIfCooled(r.file)
}
