package localcache

import (
	"iter"

	"github.com/thermocline/thermocline/localcache/internal/format"
)

const blocksPerRead = 64

// decodedBlock is an index block whose pages the cache does not know yet. Pages of one file share
// a new entry, so they must be entered under one hold of Cache.mu: it could be revoked in between.
type decodedBlock struct {
	number  int
	pages   []*page
	damaged bool
}

// readIndex yields a store's index in batches. It works ahead of its caller on another goroutine,
// and needs no lock, so disks restore side by side.
func readIndex(s *store, blocks int) iter.Seq2[[]decodedBlock, error] {
	return func(yield func([]decodedBlock, error) bool) {
		var err error
		batches, unwanted := make(chan []decodedBlock, 2), make(chan struct{})
		defer close(unwanted)
		go func(header format.Header) {
			defer close(batches)
			raw := make([]byte, min(blocks, blocksPerRead)*format.IndexBlockSize)
			for first := 0; first < blocks; first += blocksPerRead {
				batch := make([]decodedBlock, min(blocks-first, blocksPerRead))
				if err = s.volume.ReadIndex(raw[:len(batch)*format.IndexBlockSize], first); err != nil {
					return
				}
				for i := range batch {
					batch[i] = decodeBlock(raw[i*format.IndexBlockSize:][:format.IndexBlockSize], header, first+i)
				}
				select {
				case batches <- batch:
				case <-unwanted:
					return
				}
			}
		}(s.header)
		for batch := range batches {
			if !yield(batch, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func decodeBlock(raw []byte, header format.Header, number int) decodedBlock {
	const usualPages = 64
	pages := make([]*page, 0, usualPages)
	var e *entry
	err := format.DecodeIndexBlock(raw, header, number, func(file format.FileRecord, record format.PageRecord) {
		if e == nil || e.FileRecord != file {
			e = newEntry(file)
		}
		p := &page{entry: e, number: record.Number, expires: record.Expires, reuseOnDisk: record.Reused}
		p.setExtents(record.Extents)
		pages = append(pages, p)
	})
	return decodedBlock{number: number, pages: pages, damaged: err != nil}
}
