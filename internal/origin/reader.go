package origin

import (
	"context"
	"io"
)

// ReaderAt reads ranges that lie within one version of a file, each by one call to the origin.
func ReaderAt(ctx context.Context, o Origin, file Object) io.ReaderAt {
	return rangeReader{ctx, o, file}
}

type rangeReader struct {
	ctx    context.Context
	origin Origin
	file   Object
}

func (r rangeReader) ReadAt(p []byte, offset int64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	body, err := r.origin.Read(r.ctx, r.file, offset, int64(len(p)))
	if err != nil {
		return 0, err
	}
	defer func() { _ = body.Close() }()
	return io.ReadFull(body, p)
}
