package spill

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/klauspost/compress/s2"
)

const (
	frameBytes = 64 << 10
	// readerBytes is what a run takes while it is merged: a frame, packed and unpacked, and a record.
	readerBytes = 3 * frameBytes
	// A merge looks for a cancellation after so many records.
	recordsPerCheck = 1024
)

// run is a sorted file. Its frames are compressed, and carry checksums.
type run struct {
	file           *os.File
	bytes, records int64
	// merges is how often its records have been merged.
	merges int
}

// reader returns one record after another. Each is valid until the next call.
type reader func() (next record, ok bool, err error)

func (s *Sorter) fanIn() int { return int(min(max(s.memory/8/readerBytes, 2), 128)) }

func (s *Sorter) mergeMemory() int64 { return min(int64(s.fanIn())*readerBytes, s.memory/8) }

func (s *Sorter) mergeLast(ctx context.Context, count int) error {
	first := len(s.runs) - count
	merged, err := s.write(ctx, readersOf(s.runs[first:]), s.runs[first].merges+1)
	if err == nil {
		closeAll(s.runs[first:])
		s.runs = append(s.runs[:first], merged)
	}
	return err
}

func (s *Sorter) write(ctx context.Context, sources []reader, merges int) (*run, error) {
	file, err := os.CreateTemp(s.folder, ".spill-")
	if err != nil {
		return nil, fmt.Errorf("spill: %w", err)
	}
	written := &run{file: file, merges: merges}
	if err := cmp.Or(os.Remove(file.Name()), written.fill(ctx, sources)); err != nil {
		closeAll([]*run{written})
		return nil, fmt.Errorf("spill: %w", err)
	}
	s.spilled += written.bytes
	return written, nil
}

func (r *run) fill(ctx context.Context, sources []reader) error {
	frames := s2.NewWriter(r.file, s2.WriterBlockSize(frameBytes), s2.WriterConcurrency(1))
	var encoded []byte
	err := merge(ctx, sources, func(key, value []byte) error {
		r.records++
		encoded = append(append(appendLengths(encoded[:0], key, value), key...), value...)
		_, err := frames.Write(encoded)
		return err
	})
	if err := cmp.Or(err, frames.Close()); err != nil {
		return err
	}
	r.bytes, err = r.file.Seek(0, io.SeekCurrent)
	return err
}

func (r *run) reader() reader {
	in := bufio.NewReader(s2.NewReader(io.NewSectionReader(r.file, 0, r.bytes), s2.ReaderMaxBlockSize(frameBytes)))
	var data []byte
	left := r.records
	return func() (record, bool, error) {
		if left == 0 {
			return record{}, false, nil
		}
		left--
		keyLength, keyErr := binary.ReadUvarint(in)
		valueLength, valueErr := binary.ReadUvarint(in)
		data = slices.Grow(data[:0], int(keyLength+valueLength))[:keyLength+valueLength]
		_, err := io.ReadFull(in, data)
		if err := cmp.Or(keyErr, valueErr, err); err != nil {
			return record{}, false, fmt.Errorf("read spilled rows: %w", err)
		}
		return record{data[:keyLength], data[keyLength:]}, true, nil
	}
}

func readersOf(runs []*run) (readers []reader) {
	for _, r := range runs {
		readers = append(readers, r.reader())
	}
	return readers
}

func closeAll(runs []*run) {
	for _, r := range runs {
		_ = r.file.Close() // nothing in it is wanted
	}
}

// merge gives a tie to the earlier source.
func merge(ctx context.Context, sources []reader, visit func(key, value []byte) error) error {
	var waiting heads
	for place, source := range sources {
		if first, ok, err := source(); err != nil {
			return err
		} else if ok {
			heap.Push(&waiting, &head{first, place})
		}
	}
	for visited := 0; len(waiting) > 0; visited++ {
		if visited%recordsPerCheck == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		least := waiting[0]
		if err := visit(least.key, least.value); err != nil {
			return err
		}
		next, ok, err := sources[least.place]()
		if least.record = next; err != nil {
			return err
		} else if ok {
			heap.Fix(&waiting, 0)
		} else {
			heap.Pop(&waiting)
		}
	}
	return nil
}

type head struct {
	record
	place int
}

type heads []*head

func (h heads) Len() int      { return len(h) }
func (h heads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *heads) Push(x any)   { *h = append(*h, x.(*head)) }
func (h heads) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(h[i].key, h[j].key), h[i].place-h[j].place) < 0
}

func (h *heads) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
