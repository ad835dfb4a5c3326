package bucket

import (
	"context"

	"github.com/thermocline/thermocline/internal/origin"
)

const cacheLine = 64

// Recall returns the version that Open would start from, if this node has it in memory.
func (b *Bucket) Recall(key string) (origin.Object, bool) { return b.origin.Recall(key) }

// OnRing reports whether a read may need another node.
func (b *Bucket) OnRing() bool { return b.owners != nil }

// OpenHit is Open for a selection, not empty, that this node would serve wholly from its own pages.
// For any other it returns nil. It calls neither the origin nor a peer, though the stream will
// fetch a page that is lost before its turn.
func (b *Bucket) OpenHit(ctx context.Context, object origin.Object, selection Selection) *Stream {
	part, file := selection.of(object), b.fileOf(object)
	if selection.Confirm || part.Length == 0 || !b.serves(object, file) {
		return nil
	}
	if b.owners != nil {
		if owners := b.owners(file.Path, part.chunk()); len(owners) == 0 || owners[0] != nil || part.firstChunk().Length < part.Length {
			return nil
		}
	}
	first := min(part.Length, PageSize)
	if first < part.Length && !b.options.Pages.Contains(file, part.Offset, part.Length) {
		return nil
	}
	buffer := buffers.Get().(*[PageSize]byte)
	// The copy is fastest when whole blocks land on the processor's cache lines.
	piece := buffer[min(part.Offset%cacheLine, PageSize-first):][:first]
	if !b.options.Pages.ReadCached(ctx, file, piece, part.Offset) {
		buffers.Put(buffer)
		return nil
	}
	stream := &Stream{Object: object, Result: Hit, buffer: buffer, unsent: piece, unread: part.Length - first}
	if stream.unread > 0 {
		rest := &pageReader{bucket: b, file: file, ctx: ctx, cached: true, part: part, offset: part.Offset + first, end: part.end()}
		rest.source.bucket, rest.source.object = b, object
		stream.pieces = rest
	}
	return stream
}
