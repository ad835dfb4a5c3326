// Package format encodes and decodes what the cache keeps on disk: cells, index blocks and
// the header. It does no I/O and trusts no input. docs/page-cache.md describes the bytes.
package format

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"
)

const (
	// BlockSize is how many bytes one checksum covers.
	BlockSize = 4096
	sumSize   = 8
	// CellSize is a block with its checksum in front, so that one disk read fetches both.
	CellSize = sumSize + BlockSize
	// The processor's own prefetching starts afresh every 4 KiB, so reads ask for cells in advance.
	cellsAhead = 2
)

// Extent is a run of neighbouring cells on one disk.
type Extent struct{ Start, Count uint32 }

// End is the cell after the extent's last.
func (e Extent) End() uint32 { return e.Start + e.Count }

// Cells is the number of cells that hold length bytes.
func Cells(length int) int { return (length + BlockSize - 1) / BlockSize }

// Identity hashes what names one version of a file.
func Identity(path, version string, size int64) uint64 {
	return xxh3.HashStringSeed(version, xxh3.HashStringSeed(path, uint64(size)))
}

// Bind mixes a position into a seed. For one seed, no two positions give the same result.
func Bind(seed uint64, position int64) uint64 {
	x := seed + uint64(position)*0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return x ^ x>>32
}

// Span is a stretch of a file that is cut into blocks from its first byte.
type Span struct {
	Seed   uint64 // ties the checksums to one file and version
	Offset int64  // in the file
	Length int
}

// SealedSize is the size of the span's cells.
func (s Span) SealedSize() int { return Cells(s.Length) * CellSize }

func (s Span) sum(block []byte, start int) uint64 {
	return xxh3.Hash(block) ^ Bind(s.Seed, s.Offset+int64(start))
}

// Seal turns the span's bytes into cells. The two may overlap if plain does not start after
// cells, because the last block moves first.
func (s Span) Seal(cells, plain []byte) {
	for i := Cells(s.Length) - 1; i >= 0; i-- {
		start := i * BlockSize
		cell := cells[i*CellSize:][:CellSize]
		n := copy(cell[sumSize:], plain[start:min(start+BlockSize, s.Length)])
		clear(cell[sumSize+n:])
		binary.LittleEndian.PutUint64(cell, s.sum(cell[sumSize:][:n], start))
	}
}

// Unseal fills dst with the span's bytes from position on, and reports whether all were intact.
// cells starts with the cell that holds position.
//
// Each block is copied first and the copy is checked: cells may be a mapping that changes
// under us, and the bytes that were checked must be the bytes handed out.
func (s Span) Unseal(dst, cells []byte, position int) bool {
	cells = cells[:Cells(position%BlockSize+len(dst))*CellSize]
	prefetch(cells[:min(len(cells), cellsAhead*CellSize)])
	for len(dst) > 0 {
		ahead := cells[min(len(cells), cellsAhead*CellSize):min(len(cells), (cellsAhead+1)*CellSize)]
		skip := position % BlockSize
		start := position - skip
		block := cells[sumSize:][:min(BlockSize, s.Length-start)]
		n := min(len(dst), len(block)-skip)
		var sum uint64
		if n == len(block) {
			sum = copyBlock(dst, block, ahead)
		} else {
			sum = copyPart(dst[:n], block, ahead, skip)
		}
		if sum^Bind(s.Seed, s.Offset+int64(start)) != binary.LittleEndian.Uint64(cells) {
			return false
		}
		dst, cells, position = dst[n:], cells[CellSize:], position+n
	}
	return true
}

// copyPart copies part of a block, and returns the hash of the whole.
func copyPart(dst, block, ahead []byte, skip int) uint64 {
	var scratch [BlockSize]byte
	sum := copyBlock(scratch[:], block, ahead)
	copy(dst, scratch[skip:len(block)])
	return sum
}

// copyThenHash returns the hash of a block's copy, and asks memory for the cell ahead.
func copyThenHash(dst, block, ahead []byte) uint64 {
	prefetch(ahead)
	return xxh3.Hash(dst[:copy(dst, block)])
}
