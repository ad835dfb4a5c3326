package rows

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/thermocline/thermocline/internal/columns"
)

// columnBufferBytes is the library's buffer for each column. The window does the reading ahead.
const columnBufferBytes = 4 << 10

type span struct {
	start, end int64
	// held are the bytes from heldAt on.
	held   []byte
	heldAt int64
}

func spanOf(chunk *format.ColumnMetaData) span {
	start := chunk.DataPageOffset
	if chunk.DictionaryPageOffset > 0 {
		start = min(start, chunk.DictionaryPageOffset)
	}
	return span{start: start, end: start + chunk.TotalCompressedSize}
}

// window reads ahead in each column chunk, so that a distant origin gets few and large requests.
type window struct {
	ctx    context.Context
	source Source
	limit  int64
	// spans are in order, and ahead is how much of one is fetched at a time.
	spans []span
	ahead int64

	fetched, quota int64
}

// expect joins the chunks that lie side by side, if all of them fit in the buffers.
func (w *window) expect(chunks []span) {
	slices.SortFunc(chunks, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var total int64
	for _, chunk := range chunks {
		total += chunk.end - chunk.start
	}
	w.spans, w.ahead = chunks, max(w.limit/int64(len(chunks)), columnBufferBytes)
	if total > w.limit {
		return
	}
	w.spans, w.ahead = chunks[:1], w.limit
	for _, chunk := range chunks[1:] {
		if last := &w.spans[len(w.spans)-1]; chunk.start == last.end {
			last.end = chunk.end
		} else {
			w.spans = append(w.spans, chunk)
		}
	}
}

// footer keeps what it reads, since the library will ask for it again.
func (w *window) footer() ([]byte, error) {
	size := w.source.Size
	tail, err := columns.ReadFooter(w, size, nil)
	start := size - int64(len(tail))
	w.spans, w.ahead = []span{{start: start, end: size, held: tail, heldAt: start}}, size
	return tail, err
}

func (w *window) ReadAt(p []byte, offset int64) (int, error) {
	end := offset + int64(len(p))
	if offset < 0 || end > w.source.Size {
		return 0, fmt.Errorf("it refers to bytes %d to %d, and has %d", offset, end, w.source.Size)
	}
	i, _ := slices.BinarySearchFunc(w.spans, offset, func(s span, offset int64) int { return cmp.Compare(s.end, offset+1) })
	if len(p) == 0 || i == len(w.spans) || offset < w.spans[i].start || end > w.spans[i].end || int64(len(p)) > w.ahead {
		return w.fetch(p, offset)
	}
	s := &w.spans[i]
	if offset < s.heldAt || end > s.heldAt+int64(len(s.held)) {
		from := offset
		if s.end-s.start <= w.ahead {
			from = max(s.start, 0)
		}
		length := int(min(w.ahead, s.end-from, w.source.Size-from))
		s.held, s.heldAt = slices.Grow(s.held[:0], length)[:length], from
		if _, err := w.fetch(s.held, from); err != nil {
			s.held = nil
			return 0, err
		}
	}
	return copy(p, s.held[offset-s.heldAt:]), nil
}

func (w *window) fetch(p []byte, offset int64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if w.fetched >= w.quota {
		return 0, ErrSpent
	}
	body, err := w.source.Origin.Read(w.ctx, w.source.Object, offset, int64(len(p)))
	if err != nil {
		return 0, err
	}
	defer func() { _ = body.Close() }()
	w.fetched += int64(len(p))
	return io.ReadFull(body, p)
}
