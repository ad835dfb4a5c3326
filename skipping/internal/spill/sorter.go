// Package spill sorts more records than fit in memory.
package spill

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"
)

const (
	blockBytes = 1 << 20
	entryBytes = 16
)

// Sorter orders records by the bytes of their keys. Records with equal keys keep their order.
type Sorter struct {
	folder string
	memory int64

	// blocks[:used] hold the records. Later blocks are empty, and wait to be used again.
	blocks  [][]byte
	used    int
	held    int64
	entries []entry

	runs    []*run
	spilled int64
}

// entry has a key's first bytes, which settle most comparisons without a look at the record.
type entry struct {
	prefix        uint64
	block, offset uint32
}

// New returns a sorter that holds about so many bytes, and puts the rest in files in the folder.
// The files have no names, so they go when the sorter is closed or the process ends.
func New(folder string, memory int64) *Sorter { return &Sorter{folder: folder, memory: memory} }

// Spilled is the number of bytes written to files so far.
func (s *Sorter) Spilled() int64 { return s.spilled }

// Add copies a record.
func (s *Sorter) Add(ctx context.Context, key, value []byte) error {
	size := len(key) + len(value) + 2*binary.MaxVarintLen32
	// The entries count twice over, since they are copied as they grow.
	if len(s.entries) > 0 && s.held+int64(size+2*entryBytes*len(s.entries)) > s.memory-s.mergeMemory() {
		if err := s.spill(ctx); err != nil {
			return err
		}
	}
	block := s.blockWithRoom(size)
	s.entries = append(s.entries, entry{prefixOf(key), uint32(s.used - 1), uint32(len(*block))})
	*block = append(append(appendLengths(*block, key, value), key...), value...)
	return nil
}

func (s *Sorter) blockWithRoom(size int) *[]byte {
	if s.used == 0 || cap(s.blocks[s.used-1])-len(s.blocks[s.used-1]) < size {
		if s.used == len(s.blocks) {
			s.blocks = append(s.blocks, nil)
		}
		if cap(s.blocks[s.used]) < size {
			s.blocks[s.used] = make([]byte, 0, max(size, s.blockSize()))
		}
		s.held += int64(cap(s.blocks[s.used]))
		s.used++
	}
	return &s.blocks[s.used-1]
}

func (s *Sorter) blockSize() int { return int(min(blockBytes, s.memory/16)) }

// Drain visits the records in order, once. A record is valid until its visit returns.
func (s *Sorter) Drain(ctx context.Context, visit func(key, value []byte) error) error {
	for len(s.runs) > s.fanIn() {
		if err := s.mergeLast(ctx, min(s.fanIn(), len(s.runs)-s.fanIn()+1)); err != nil {
			return err
		}
	}
	return merge(ctx, append(readersOf(s.runs), s.sorted()), visit)
}

// Close frees the files.
func (s *Sorter) Close() {
	closeAll(s.runs)
	s.runs, s.blocks, s.entries = nil, nil, nil
}

// sorted returns the records that are in memory.
func (s *Sorter) sorted() reader {
	slices.SortFunc(s.entries, func(a, b entry) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return cmp.Or(bytes.Compare(s.record(a).key, s.record(b).key), cmp.Compare(a.block, b.block), cmp.Compare(a.offset, b.offset))
	})
	left := s.entries
	return func() (next record, ok bool, _ error) {
		if ok = len(left) > 0; ok {
			next, left = s.record(left[0]), left[1:]
		}
		return next, ok, nil
	}
}

func (s *Sorter) spill(ctx context.Context) error {
	written, err := s.write(ctx, []reader{s.sorted()}, 0)
	if err != nil {
		return err
	}
	s.runs = append(s.runs, written)
	for i, block := range s.blocks {
		if s.blocks[i] = block[:0]; cap(block) > s.blockSize() {
			s.blocks[i] = nil
		}
	}
	s.used, s.held, s.entries = 0, 0, s.entries[:0]
	// Runs of one size are merged as they add up, which bounds the open files.
	for n := s.fanIn(); err == nil && len(s.runs) >= n && s.runs[len(s.runs)-n].merges == s.runs[len(s.runs)-1].merges; {
		err = s.mergeLast(ctx, n)
	}
	return err
}

type record struct{ key, value []byte }

func (s *Sorter) record(e entry) record {
	data := s.blocks[e.block][e.offset:]
	keyLength, n := binary.Uvarint(data)
	valueLength, m := binary.Uvarint(data[n:])
	data = data[n+m:]
	return record{data[:keyLength], data[keyLength : keyLength+valueLength]}
}

func appendLengths(to, key, value []byte) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(to, uint64(len(key))), uint64(len(value)))
}

func prefixOf(key []byte) uint64 {
	var padded [8]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint64(padded[:])
}
