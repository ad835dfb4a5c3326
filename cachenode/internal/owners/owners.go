// Package owners carries chunks between the nodes of a ring: both ends of the calls.
package owners

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/ring"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
)

const (
	readCall  = "read"
	holdsCall = "holds"
	// changed is the whole reply to a read of a version that has gone. Any other begins with
	// the first letter of its result.
	changed = 'c'
)

var (
	results       = map[byte]bucket.Result{'h': bucket.Hit, 'm': bucket.Miss, 'b': bucket.Bypass}
	errOverloaded = errors.New("this node is overloaded")
)

type request struct {
	Bucket string
	Root   lake.Location
	Part   bucket.Part
}

// Of returns the owners of a bucket's chunks.
func Of(r *ring.Ring, name string, root lake.Location) bucket.Owners {
	return func(path string, chunk int64) []bucket.Owner {
		members := r.View().Owners(path, chunk)
		owners := make([]bucket.Owner, len(members))
		for i, member := range members {
			if member.Peer != nil {
				owners[i] = remote{peer: member.Peer, bucket: name, root: root}
			}
		}
		return owners
	}
}

type remote struct {
	peer   *ring.Peer
	bucket string
	root   lake.Location
}

func (o remote) request(part bucket.Part) request {
	part.Object.Header = nil
	return request{Bucket: o.bucket, Root: o.root, Part: part}
}

func (o remote) Holds(ctx context.Context, part bucket.Part) (bool, error) {
	return ring.Call[bool](ctx, o.peer, holdsCall, o.request(part))
}

func (o remote) Read(ctx context.Context, part bucket.Part) (io.ReadCloser, bucket.Result, error) {
	body, err := o.peer.Ask(ctx, readCall, o.request(part))
	if err != nil {
		return nil, "", err
	}
	var letter [1]byte
	_, err = io.ReadFull(body, letter[:])
	switch result := results[letter[0]]; {
	case result != "":
		return body, result, nil
	case letter[0] == changed:
		err = origin.ErrChanged
	case err == nil:
		err = fmt.Errorf("%s answered a read with %q", o.peer.Address, letter)
	}
	_ = body.Close()
	return nil, "", err
}

// Serve answers the other nodes' reads. One beyond maxReads is turned away, to the next owner.
func Serve(r *ring.Ring, buckets map[string]*bucket.Bucket, maxReads int64) {
	var reads atomic.Int64
	ring.HandleStream(r, readCall, func(ctx context.Context, asked request, reply *ring.Reply) error {
		defer reads.Add(-1)
		if reads.Add(1) > maxReads {
			return errOverloaded
		}
		b, err := asked.find(buckets)
		if err != nil {
			return err
		}
		return send(ctx, b, asked.Part, reply)
	})
	ring.Handle(r, holdsCall, func(_ context.Context, asked request) (bool, error) {
		b, err := asked.find(buckets)
		return err == nil && b.HoldsHere(asked.Part), err
	})
}

func (r request) find(buckets map[string]*bucket.Bucket) (*bucket.Bucket, error) {
	b, part := buckets[r.Bucket], r.Part
	switch {
	case b == nil || b.Root() != r.Root:
		return nil, fmt.Errorf("this node does not serve %s as the bucket %s", r.Root, r.Bucket)
	case part.Offset < 0 || part.Length <= 0 || part.Offset > part.Object.Size || part.Length > part.Object.Size-part.Offset:
		return nil, errors.New("the range is not within the file")
	}
	return b, nil
}

func send(ctx context.Context, b *bucket.Bucket, part bucket.Part, reply *ring.Reply) error {
	stream, err := b.OpenHere(ctx, part)
	if errors.Is(err, origin.ErrChanged) {
		reply.Announce(1)
		_, err = reply.Write([]byte{changed})
		return err
	} else if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	reply.Announce(1 + part.Length)
	for piece := []byte(stream.Result[:1]); piece != nil && err == nil; {
		if _, err = reply.Write(piece); err == nil {
			piece, err = stream.Next()
		}
	}
	return err
}
