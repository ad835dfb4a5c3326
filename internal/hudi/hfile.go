package hudi

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	trailerBytes     = 4096
	blockHeaderBytes = 33
	// maxBlockBytes bounds a block, packed or not. The largest hold one record, of all a partition's files.
	maxBlockBytes  = 256 << 20
	maxIndexLevels = 8
	readAhead      = 1 << 20

	gzipCodec, noCodec = 1, 2
)

// hfile is HBase's sorted file, version 3, in which a metadata table keeps its records.
type hfile struct {
	file *io.SectionReader
	// schema is that of the values, in Avro's JSON. A file within a log may have none.
	schema string

	// These are from the trailer.
	info, root, rootEntries, entries, levels, firstData, lastData, codec int64

	inflater gzip.Reader
}

func openHFile(file *io.SectionReader) (*hfile, error) {
	if file.Size() < trailerBytes {
		return nil, errors.New("it is too short for an HFile")
	}
	trailer := make([]byte, trailerBytes)
	if _, err := file.ReadAt(trailer, file.Size()-trailerBytes); err != nil {
		return nil, err
	}
	message, isHFile := bytes.CutPrefix(trailer, []byte(`TRABLK"$`))
	if !isHFile || !bytes.HasSuffix(trailer, []byte{0, 0, 3}) {
		return nil, errors.New("it does not end as an HFile of version 3 does")
	}
	h := &hfile{file: file, codec: noCodec}
	numbers := map[protowire.Number]*int64{1: &h.info, 2: &h.root, 5: &h.rootEntries, 7: &h.entries, 8: &h.levels, 9: &h.firstData, 10: &h.lastData, 12: &h.codec}
	message, _ = protowire.ConsumeBytes(message)
	err := eachField(message, func(field protowire.Number, value []byte) {
		if number, _ := protowire.ConsumeVarint(value); numbers[field] != nil {
			*numbers[field] = int64(number)
		}
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("the HFile's trailer is damaged: %w", err)
	case h.codec != gzipCodec && h.codec != noCodec:
		return nil, fmt.Errorf("the HFile has compression %d, and only gzip is read", h.codec)
	}
	return h, h.readSchema()
}

// eachField visits a protobuf message's values as they are encoded.
func eachField(message []byte, visit func(protowire.Number, []byte)) error {
	for len(message) > 0 {
		field, _, length := protowire.ConsumeField(message)
		if length < 0 {
			return protowire.ParseError(length)
		}
		_, _, tag := protowire.ConsumeTag(message)
		visit(field, message[tag:length])
		message = message[length:]
	}
	return nil
}

func (h *hfile) readSchema() error {
	info, err := h.blockAt(h.info, "FILEINF2")
	if err != nil {
		return err
	}
	pairs, _ := protowire.ConsumeBytes(bytes.TrimPrefix(info, []byte("PBUF")))
	return eachField(pairs, func(_ protowire.Number, value []byte) {
		pair, _ := protowire.ConsumeBytes(value)
		parts := map[protowire.Number][]byte{}
		err := eachField(pair, func(field protowire.Number, value []byte) { parts[field], _ = protowire.ConsumeBytes(value) })
		if err == nil && string(parts[1]) == "schema" {
			h.schema = string(parts[2])
		}
	})
}

func (h *hfile) blockAt(offset int64, magics ...string) ([]byte, error) {
	magic, payload, _, err := h.readBlock(io.NewSectionReader(h.file, offset, h.file.Size()), offset)
	if err == nil && !slices.Contains(magics, magic) {
		err = fmt.Errorf("the HFile has no %s block at byte %d", magics[0], offset)
	}
	return payload, err
}

// readBlock reads the block at an offset, where the reader stands.
func (h *hfile) readBlock(from io.Reader, offset int64) (magic string, payload []byte, next int64, err error) {
	damaged := func(cause error) (string, []byte, int64, error) {
		return "", nil, 0, fmt.Errorf("the HFile's block at byte %d is damaged: %w", offset, cause)
	}
	if offset < 0 || offset > h.file.Size()-trailerBytes-blockHeaderBytes {
		return damaged(errShort)
	}
	block := make([]byte, blockHeaderBytes)
	if _, err := io.ReadFull(from, block); err != nil {
		return "", nil, 0, err
	}
	header := cursor{rest: block}
	magic = string(header.take(8))
	stored, plain, _ := header.int32(), header.int32(), header.int64()
	checksum, chunk, end := header.byte(), header.int32(), header.int32()
	next = offset + blockHeaderBytes + stored
	if end < blockHeaderBytes || end > blockHeaderBytes+stored || next > h.file.Size() || plain < 0 || max(stored, plain) > maxBlockBytes {
		return damaged(errShort)
	}
	block = append(block, make([]byte, stored)...)
	if _, err := io.ReadFull(from, block[blockHeaderBytes:]); err != nil {
		return "", nil, 0, err
	}
	if !checksumsMatch(checksum, chunk, block[:end], block[end:]) {
		return damaged(errors.New("its checksum does not match"))
	}
	if payload = block[blockHeaderBytes:end]; h.codec == gzipCodec {
		if err := h.inflater.Reset(bytes.NewReader(payload)); err != nil {
			return damaged(err)
		}
		// The buffer grows with what is really there, and reading to the end checks gzip's own sum.
		if payload, err = io.ReadAll(io.LimitReader(&h.inflater, plain+1)); err != nil {
			return damaged(err)
		}
	}
	if int64(len(payload)) != plain {
		return damaged(errors.New("it is not of its stated size"))
	}
	return magic, payload, next, nil
}

func checksumsMatch(kind, chunk int64, data, sums []byte) bool {
	if kind == 0 {
		return true
	}
	if kind > 2 || chunk <= 0 {
		return false
	}
	table, stated := crc32.MakeTable([]uint32{1: crc32.IEEE, 2: crc32.Castagnoli}[kind]), cursor{rest: sums}
	for part := range slices.Chunk(data, int(chunk)) {
		if int64(crc32.Checksum(part, table)) != stated.unsigned(4) {
			return false
		}
	}
	return true
}

// rowOf returns the part of a cell's key that is a record's key.
func rowOf(key []byte) (string, error) {
	c := cursor{rest: key}
	row := c.take(c.int16())
	return string(row), c.err
}

// seek returns the offset of the first data block that may hold a key with the prefix.
func (h *hfile) seek(prefix string) (int64, error) {
	if h.levels < 1 || h.levels > maxIndexLevels {
		return 0, fmt.Errorf("the HFile's index has %d levels", h.levels)
	}
	offset := h.root
	for level := range h.levels {
		payload, err := h.blockAt(offset, "IDXROOT2", "IDXINTE2", "IDXLEAF2")
		if err != nil {
			return 0, err
		}
		index, count := cursor{rest: payload}, h.rootEntries
		keyLength := index.hadoopLength
		if level > 0 { // a table of the entries' offsets comes first
			count = index.int32()
			ends := cursor{rest: index.take(4 * (count + 1))}
			start := ends.int32()
			keyLength = func() int64 {
				begin := start
				start = ends.int32()
				return start - begin - 12
			}
		}
		for n := range max(count, 1) {
			child, _ := index.int64(), index.int32()
			row, err := rowOf(index.take(keyLength()))
			if err != nil {
				return 0, fmt.Errorf("the HFile's index is damaged: %w", err)
			}
			if n > 0 && row >= prefix {
				break
			}
			offset = child
		}
	}
	return offset, nil
}

// scan visits in order the records whose keys have the prefix.
func (h *hfile) scan(prefix string, visit func(key string, value []byte) error) (err error) {
	if h.entries == 0 && h.rootEntries == 0 {
		return nil
	}
	offset, seen := h.firstData, int64(0)
	if prefix != "" {
		if offset, err = h.seek(prefix); err != nil {
			return err
		}
	}
	if offset < 0 || offset > h.lastData || h.lastData >= h.file.Size() {
		return errors.New("the HFile's data blocks are out of bounds")
	}
	blocks := bufio.NewReaderSize(io.NewSectionReader(h.file, offset, h.file.Size()), int(min(readAhead, h.file.Size()-offset)))
	for offset <= h.lastData {
		magic, payload, next, err := h.readBlock(blocks, offset)
		if err != nil {
			return err
		}
		if magic != "DATABLK*" && magic != "IDXLEAF2" && magic != "BLMFBLK2" {
			return fmt.Errorf("the HFile has no data block at byte %d", offset)
		}
		for cells := (cursor{rest: payload}); magic == "DATABLK*" && len(cells.rest) > 0; seen++ {
			keyLength, valueLength := cells.int32(), cells.int32()
			key, err := rowOf(cells.take(keyLength))
			value := cells.take(valueLength)
			if cells.byte() != 0 || err != nil || cells.err != nil {
				return fmt.Errorf("a record in the HFile's block at byte %d is damaged", offset)
			}
			if strings.HasPrefix(key, prefix) {
				if err := visit(key, value); err != nil {
					return err
				}
			} else if key > prefix {
				return nil
			}
		}
		offset = next
	}
	if prefix == "" && seen != h.entries {
		return fmt.Errorf("the HFile has %d records of the %d that it states", seen, h.entries)
	}
	return nil
}
