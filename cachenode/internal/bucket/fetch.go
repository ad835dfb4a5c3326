package bucket

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/thermocline/thermocline/internal/origin"
)

// fillTimeout ends a fill that no single reader can cancel.
const fillTimeout = time.Minute

// fetch is the one way in which a file's bytes come from the origin.
func (b *Bucket) fetch(ctx context.Context, object origin.Object, offset, length int64) (io.ReadCloser, error) {
	body, err := b.origin.Read(ctx, object, offset, length)
	if err != nil {
		b.forgetIfChanged(object, err)
		return nil, err
	}
	return fetchedBody{ReadCloser: body, bucket: b, object: object}, nil
}

func (b *Bucket) forgetIfChanged(object origin.Object, err error) {
	if errors.Is(err, origin.ErrChanged) {
		b.origin.Changed(b.lifetime, object.Key)
	}
}

type fetchedBody struct {
	io.ReadCloser
	bucket *Bucket
	object origin.Object
}

func (f fetchedBody) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	f.bucket.options.Fetched.Add(float64(n))
	f.bucket.forgetIfChanged(f.object, err)
	return n, err
}

// source fills the pages of one version. Other readers may wait on a fill, so it runs under the
// node's context, and not under that of the request which began it.
type source struct {
	bucket *Bucket
	object origin.Object
	// preloading lets queries go first.
	preloading bool
	// fetched is set once the origin has served this version.
	fetched atomic.Bool
	// run, if set, is tried before a request for one page.
	run atomic.Pointer[run]
}

func (s *source) ReadAt(p []byte, offset int64) (int, error) {
	length := min(int64(len(p)), s.object.Size-offset)
	if length <= 0 {
		return 0, io.EOF
	}
	if err := s.fill(p[:length], offset); err != nil {
		return 0, err
	}
	if int(length) < len(p) {
		return int(length), io.EOF
	}
	return len(p), nil
}

func (s *source) fill(p []byte, offset int64) error {
	if r := s.run.Load(); r != nil && underWay.hold(r) {
		isAnswer, err := r.read(s, p, offset)
		if underWay.leave(r); isAnswer {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(s.bucket.lifetime, fillTimeout)
	defer cancel()
	body, err := s.open(ctx, offset, int64(len(p)))
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	s.fetched.Store(true)
	_, err = io.ReadFull(body, p)
	return err
}

func (s *source) open(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
	if s.preloading {
		ctx = origin.Preloading(ctx)
	}
	if !s.bucket.options.AdmitsEncrypted {
		ctx = origin.PlainOnly(ctx)
	}
	return s.bucket.fetch(ctx, s.object, offset, length)
}
