package bucket

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thermocline/thermocline/localcache"
)

const (
	// A range that runs to the end of the file is often abandoned early, so its runs start short,
	// and each is runGrowth times what the reader has taken.
	firstRun   = 2 * PageSize
	runGrowth  = 4
	longestRun = 256 * PageSize
)

// run is one request to the origin for neighbouring pages. It is read a page at a time, as the
// fills of those pages call for it, so it holds no memory and goes at the pace of its fastest reader.
type run struct {
	file       cachedFile
	start, end int64
	// head is the next page that the request will yield.
	head   atomic.Int64
	broken atomic.Bool
	ctx    context.Context
	cancel context.CancelFunc

	// holders are its readers and the fill under way. It needs runs.mu.
	holders int

	reading sync.Mutex
	body    io.ReadCloser
}

// runs are those under way, which all the readers of a file share.
type runs struct {
	mu     sync.Mutex
	byFile map[cachedFile][]*run
}

// cachedFile names the cache too, since buckets whose origins overlap share their pages.
type cachedFile struct {
	pages *localcache.Cache
	localcache.File
}

var underWay = runs{byFile: map[cachedFile][]*run{}}

// reaches reports whether the run has yielded a page, or will next.
func (r *run) reaches(page int64) bool {
	return r != nil && r.start <= page && page < r.end && page <= r.head.Load() && !r.broken.Load()
}

// join holds the run that reaches a page. If there is none it plans one, of the missing pages
// before limit. It returns nil where that would be one page or none.
func (all *runs) join(b *Bucket, file localcache.File, page, limit int64) *run {
	key := cachedFile{b.options.Pages, file}
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, other := range all.byFile[key] {
		if other.reaches(page) {
			other.holders++
			return other
		}
		if other.start > page {
			limit = min(limit, other.start)
		}
	}
	end := page
	for end < limit && !b.options.Pages.Contains(file, end, 1) {
		end += PageSize
	}
	if end-page <= PageSize {
		return nil
	}
	r := &run{file: key, start: page, end: min(end, file.Size), holders: 1}
	r.head.Store(page)
	r.ctx, r.cancel = context.WithCancel(b.lifetime)
	all.byFile[key] = append(all.byFile[key], r)
	return r
}

// hold fails for a run that has ended.
func (all *runs) hold(r *run) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if r.holders > 0 {
		r.holders++
	}
	return r.holders > 0
}

// leave ends the run with its last holder.
func (all *runs) leave(r *run) {
	all.mu.Lock()
	r.holders--
	isLast := r.holders == 0
	if isLast {
		if all.byFile[r.file] = slices.DeleteFunc(all.byFile[r.file], func(other *run) bool { return other == r }); len(all.byFile[r.file]) == 0 {
			delete(all.byFile, r.file)
		}
	}
	all.mu.Unlock()
	if isLast {
		if r.body != nil {
			_ = r.body.Close()
		}
		r.cancel()
	}
}

// read fills a page if it is the run's next. Otherwise the page must be fetched alone, as it must
// if the request has broken: an origin hangs up on one that a slow client has kept waiting.
func (r *run) read(s *source, page []byte, offset int64) (isAnswer bool, err error) {
	if offset != r.head.Load() || !r.reading.TryLock() {
		return false, nil
	}
	defer r.reading.Unlock()
	if offset != r.head.Load() || offset+int64(len(page)) > r.end || r.broken.Load() {
		return false, nil
	}
	defer time.AfterFunc(fillTimeout, r.cancel).Stop()
	if r.body == nil {
		if r.body, err = s.open(r.ctx, offset, r.end-offset); err != nil {
			r.broken.Store(true)
			return true, err
		}
	}
	if _, err = io.ReadFull(r.body, page); err != nil {
		r.broken.Store(true)
		return offset == r.start, err
	}
	s.fetched.Store(true)
	r.head.Add(int64(len(page)))
	return true, nil
}
