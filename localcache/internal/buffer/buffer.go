// Package buffer recycles byte slices, which spares a fill the cost of zeroed memory.
package buffer

import (
	"math/bits"
	"sync"
)

// unit is a little over 4 KiB, so that a power of two of checksummed blocks fills a class.
const unit = 4096 + 8

var classes [32]sync.Pool

// Buffer holds bytes of arbitrary content.
type Buffer struct {
	Bytes []byte
	class int
}

// Get returns a buffer of the given positive length.
func Get(length int) *Buffer {
	class := bits.Len(uint((length - 1) / unit))
	b, ok := classes[class].Get().(*Buffer)
	if !ok {
		b = &Buffer{Bytes: make([]byte, unit<<class), class: class}
	}
	b.Bytes = b.Bytes[:length]
	return b
}

// Recycle gives the buffer up. Nothing may use its bytes afterwards.
func (b *Buffer) Recycle() { classes[b.class].Put(b) }
