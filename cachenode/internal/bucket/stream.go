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

// pieces yields a range piece by piece.
type pieces interface {
	// next reads a piece into the buffer. Without an error, it is not empty.
	next(buffer []byte) (int, error)
	// probe follows the first piece, and says where the range comes from.
	probe() (Result, error)
	Close() error
}

// Stream is a range of one version of a file. It must be closed.
// Its first piece is already read, so most faults show before anything is promised to a client.
type Stream struct {
	Object origin.Object
	Result Result

	pieces pieces
	buffer *[PageSize]byte
	unsent []byte
	unread int64
}

// OpenHere reads a part from this node's pages, for the node that took the request.
func (b *Bucket) OpenHere(ctx context.Context, part Part) (*Stream, error) {
	return b.openStream(ctx, part, false)
}

// HoldsHere reports whether a part would be served from this node's pages.
func (b *Bucket) HoldsHere(part Part) bool {
	file := b.fileOf(part.Object)
	return !b.bypasses(file) && b.options.Pages.Contains(file, part.Offset, part.Length)
}

func (b *Bucket) openStream(ctx context.Context, part Part, onRing bool) (*Stream, error) {
	stream := &Stream{Object: part.Object, Result: Bypass, unread: part.Length}
	file := b.fileOf(part.Object)
	var err error
	switch stored := b.serves(part.Object, file); {
	case part.Length == 0 && stored:
		stream.Result = Hit
	case part.Length == 0:
	case stored && onRing:
		err = stream.start(&route{bucket: b, ctx: ctx, file: file, rest: part})
	case stored:
		err = stream.start(b.newPageReader(ctx, file, part))
	default:
		var body io.ReadCloser
		if body, err = b.fetch(ctx, part.Object, part.Offset, part.Length); err == nil {
			err = stream.start(relayed{body, Bypass})
		}
	}
	if err != nil {
		_ = stream.Close()
		return nil, err
	}
	return stream, nil
}

func (s *Stream) start(source pieces) (err error) {
	s.pieces, s.buffer = source, buffers.Get().(*[PageSize]byte)
	if err = s.advance(); err == nil {
		s.Result, err = source.probe()
	}
	return err
}

func (s *Stream) advance() error {
	n, err := s.pieces.next(s.buffer[:min(PageSize, s.unread)])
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
	if s.buffer != nil {
		buffers.Put(s.buffer)
	}
	if s.pieces == nil {
		return nil
	}
	return s.pieces.Close()
}

// relayed is a single request to the origin or to another node, which the client's pace holds back.
type relayed struct {
	io.ReadCloser
	result Result
}

func (r relayed) next(buffer []byte) (int, error) { return io.ReadAtLeast(r, buffer, 1) }

func (r relayed) probe() (Result, error) { return r.result, nil }
