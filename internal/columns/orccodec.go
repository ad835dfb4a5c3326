package columns

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// ORC's numbers for its compressions. LZO is 3.
const orcNone, orcZlib, orcSnappy, orcLZ4, orcZstd = 0, 1, 2, 4, 5

const (
	// A chunk's header has its length, above a bit that says whether it was left uncompressed.
	chunkHeaderBytes = 3
	maxBlockBytes    = 1 << 23
	defaultBlockSize = 256 << 10
)

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlockBytes), zstd.WithDecoderConcurrency(1))
})

// orcCodec expands the messages of one file.
type orcCodec struct {
	// decode returns a chunk's content, which lasts until its next call. It is nil if there is no compression.
	decode func(chunk []byte) ([]byte, error)
}

// newORCCodec returns nil for a compression that it cannot read.
func newORCCodec(compression, blockSize int64) *orcCodec {
	if compression == orcNone {
		return &orcCodec{}
	}
	if blockSize == 0 {
		blockSize = defaultBlockSize
	}
	// The spare byte shows a chunk that is too long.
	block := make([]byte, min(blockSize, maxBlockBytes)+1)
	switch compression {
	case orcZlib:
		inflater := flate.NewReader(nil)
		return &orcCodec{func(chunk []byte) ([]byte, error) {
			if err := inflater.(flate.Resetter).Reset(bytes.NewReader(chunk), nil); err != nil {
				return nil, err
			}
			content := bytes.NewBuffer(block[:0])
			_, err := content.ReadFrom(io.LimitReader(inflater, int64(len(block))))
			if content.Len() == len(block) {
				err = errors.Join(err, errImplausible)
			}
			return content.Bytes(), err
		}}
	case orcSnappy:
		return &orcCodec{func(chunk []byte) ([]byte, error) {
			if length, err := snappy.DecodedLen(chunk); err != nil || length >= len(block) {
				return nil, errImplausible
			}
			return snappy.Decode(block, chunk)
		}}
	case orcLZ4:
		return &orcCodec{func(chunk []byte) ([]byte, error) {
			length, err := lz4.UncompressBlock(chunk, block)
			return block[:length], err
		}}
	case orcZstd:
		return &orcCodec{func(chunk []byte) ([]byte, error) {
			decoder, err := zstdDecoder()
			if err != nil {
				return nil, err
			}
			return decoder.DecodeAll(chunk, block[:0])
		}}
	}
	return nil
}

// expand returns nothing if the chunks are damaged, or hold more than maxFooterBytes.
func (c *orcCodec) expand(stored []byte) (content []byte) {
	if c.decode == nil {
		return stored
	}
	for len(stored) > 0 {
		if len(stored) < chunkHeaderBytes {
			return nil
		}
		header := int(stored[0]) | int(stored[1])<<8 | int(stored[2])<<16
		end := chunkHeaderBytes + header>>1
		if end > len(stored) {
			return nil
		}
		chunk := stored[chunkHeaderBytes:end]
		var err error
		if header&1 == 0 {
			chunk, err = c.decode(chunk)
		}
		if err != nil || len(content)+len(chunk) > maxFooterBytes {
			return nil
		}
		content, stored = append(content, chunk...), stored[end:]
	}
	return content
}
