package bucket

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/localcache"
)

const (
	// ChunkSize is the unit that a ring places. Few of an engine's reads cross from one to the next.
	ChunkSize = 32 * PageSize
	// chunksProbed bounds the owners that are asked whether a long range is a hit.
	chunksProbed = 8
)

// Part is a range of one version of a file.
type Part struct {
	Object         origin.Object
	Offset, Length int64
	// Start is where the client's whole range began, and ToEnd whether it runs to the file's end.
	Start int64
	ToEnd bool
}

func (p Part) end() int64 { return p.Offset + p.Length }

func (p Part) chunk() int64 { return p.Offset / ChunkSize }

// firstChunk cuts the part off where its first chunk ends.
func (p Part) firstChunk() Part {
	p.Length = min(p.Length, ChunkSize-p.Offset%ChunkSize)
	return p
}

func (p Part) skip(bytes int64) Part {
	p.Offset, p.Length = p.Offset+bytes, p.Length-bytes
	return p
}

// Owners returns the primary and the secondary owner of a chunk, or on a ring of one only the
// first. A nil owner is this node.
type Owners func(path string, chunk int64) []Owner

// Owner is another node.
type Owner interface {
	// Read streams a part that lies in one chunk. It fails with origin.ErrChanged if the version has gone.
	Read(ctx context.Context, part Part) (io.ReadCloser, Result, error)
	Holds(ctx context.Context, part Part) (bool, error)
}

// route reads a range from the owners of its chunks. When one fails, even half-way, the next goes
// on from that byte, and after the last the origin does. All are pinned to one version.
type route struct {
	bucket *Bucket
	ctx    context.Context
	file   localcache.File
	rest   Part

	// current serves the next unread bytes of the present chunk, and tried counts the owners asked for it.
	current pieces
	unread  int64
	tried   int
	// isFinal means that current fails only when the origin does.
	isFinal bool
}

func (r *route) next(buffer []byte) (n int, err error) {
	if r.current != nil && r.unread == 0 {
		r.tried = 0
		_ = r.Close() // the chunk's bytes are out, whatever becomes of its pages
	}
	for {
		if r.current == nil {
			err = r.open()
		}
		if err == nil {
			n, err = r.current.next(buffer[:min(int64(len(buffer)), r.unread, nextPage(r.rest.Offset)-r.rest.Offset)])
		}
		if err == nil {
			r.rest, r.unread = r.rest.skip(int64(n)), r.unread-int64(n)
			return n, nil
		}
		if r.isFinal || errors.Is(err, origin.ErrChanged) || r.ctx.Err() != nil {
			return 0, err
		}
		r.bucket.options.Failovers.Inc()
		_ = r.Close()
	}
}

func (r *route) open() (err error) {
	part := r.rest.firstChunk()
	owners := r.bucket.owners(r.file.Path, part.chunk())
	source := relayed{result: Bypass}
	r.unread, r.isFinal = part.Length, true
	switch r.tried++; {
	case r.tried > len(owners):
		source.ReadCloser, err = r.bucket.fetch(r.ctx, part.Object, part.Offset, part.Length)
	case owners[r.tried-1] == nil:
		r.current = r.bucket.newPageReader(r.ctx, r.file, part)
		return nil
	default:
		r.isFinal = false
		source.ReadCloser, source.result, err = owners[r.tried-1].Read(r.ctx, part)
	}
	if err == nil {
		r.current = wholePieces{source}
	}
	return err
}

// wholePieces gives all of a piece or none. So an owner that dies within the first leaves nothing
// sent, and the reply can still start over with a newer version.
type wholePieces struct{ relayed }

func (w wholePieces) next(buffer []byte) (int, error) { return io.ReadFull(w, buffer) }

func (r *route) probe() (Result, error) {
	result, err := r.current.probe()
	later := r.rest.skip(r.unread)
	if err != nil || result != Hit || later.Length == 0 {
		return result, err
	}
	var (
		probes  sync.WaitGroup
		missing atomic.Bool
	)
	for i := 0; i < chunksProbed && later.Length > 0; i++ {
		part := later.firstChunk()
		later = later.skip(part.Length)
		probes.Go(func() { missing.CompareAndSwap(false, !r.isHeld(part)) })
	}
	if probes.Wait(); missing.Load() {
		return Miss, nil
	}
	return Hit, nil
}

// isHeld asks the owner that would serve the part.
func (r *route) isHeld(part Part) bool {
	for _, owner := range r.bucket.owners(r.file.Path, part.chunk()) {
		if owner == nil {
			return r.bucket.HoldsHere(part)
		}
		if held, err := owner.Holds(r.ctx, part); err == nil {
			return held
		}
	}
	return false
}

func (r *route) Close() error {
	current := r.current
	if r.current = nil; current == nil {
		return nil
	}
	return current.Close()
}
