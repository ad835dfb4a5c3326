package bucket

import (
	"context"
	"io"
	"sync"

	"github.com/thermocline/thermocline/internal/origin"
)

// Result says where the bytes of a stream come from.
type Result string

const (
	// Hit has every page in the cache.
	Hit Result = "hit"
	// Miss fetches some page, and stores it.
	Miss Result = "miss"
	// Bypass streams from the origin, and stores nothing.
	Bypass Result = "bypass"
)

var buffers = sync.Pool{New: func() any { return new([PageSize]byte) }}

// chunks yields a range piece by piece.
type chunks interface {
	// next reads a piece into the buffer. Without an error, it is not empty.
	next(buffer []byte) (int, error)
	Close() error
}

// Stream is a range of one version of a file. It must be closed.
// Its first piece is already read, so most faults show before anything is promised to a client.
type Stream struct {
	Object origin.Object
	Result Result

	chunks chunks
	buffer *[PageSize]byte
	unsent []byte
	unread int64
}

func (b *Bucket) openStream(ctx context.Context, object origin.Object, selection Selection) (*Stream, error) {
	stream := &Stream{Object: object, Result: Bypass, unread: selection.Length}
	admitted := b.admits(b.fileOf(object))
	var err error
	switch {
	case selection.Length == 0 && admitted:
		stream.Result = Hit
	case selection.Length == 0:
	case admitted:
		pages := b.newPageReader(ctx, object, selection)
		if err = stream.start(pages); err == nil {
			stream.Result, err = pages.probe()
		}
	default:
		var body io.ReadCloser
		if body, err = b.fetch(ctx, object, selection.Offset, selection.Length); err == nil {
			err = stream.start(bypass{body})
		}
	}
	if err != nil {
		_ = stream.Close()
		return nil, err
	}
	return stream, nil
}

func (s *Stream) start(source chunks) error {
	s.chunks, s.buffer = source, buffers.Get().(*[PageSize]byte)
	return s.advance()
}

func (s *Stream) advance() error {
	n, err := s.chunks.next(s.buffer[:min(PageSize, s.unread)])
	if err != nil {
		return err
	}
	s.unsent, s.unread = s.buffer[:n], s.unread-int64(n)
	return nil
}

// Next returns the next piece, which is valid until the next call, and nil after the last.
func (s *Stream) Next() ([]byte, error) {
	if s.unsent == nil && s.unread > 0 {
		if err := s.advance(); err != nil {
			return nil, err
		}
	}
	piece := s.unsent
	s.unsent = nil
	return piece, nil
}

// Close releases the stream. Fills that other readers wait on carry on.
func (s *Stream) Close() error {
	if s.chunks == nil {
		return nil
	}
	buffers.Put(s.buffer)
	return s.chunks.Close()
}

// bypass is a single request to the origin, which the client's pace holds back.
type bypass struct{ io.ReadCloser }

func (b bypass) next(buffer []byte) (int, error) { return io.ReadAtLeast(b, buffer, 1) }
