package format

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"
)

const (
	// IndexBlockSize is the unit in which the index is written and checked.
	IndexBlockSize = 4096
	recordsStart   = sumSize + 2
	// IndexBlockRoom is the space for records in one index block.
	IndexBlockRoom = IndexBlockSize - recordsStart

	flagNamesFile = 1 << 0
	flagReused    = 1 << 1
	flagExpires   = 1 << 2
	knownFlags    = flagNamesFile | flagReused | flagExpires
)

// FileRecord names the file that a page belongs to.
type FileRecord struct {
	ID            uint64
	Size          int64
	Path, Version string
}

// PageRecord says where a page lies.
type PageRecord struct {
	Number  int64
	Expires int64 // Unix nanoseconds, or 0 for never
	Reused  bool
	Extents []Extent
}

func varintSize(v uint64) int { return (bits.Len64(v|1) + 6) / 7 }

// EncodedSize is the room that the record takes, once for each block that holds pages of the file.
func (f FileRecord) EncodedSize() int {
	return 8 + varintSize(uint64(f.Size)) +
		varintSize(uint64(len(f.Path))) + len(f.Path) + varintSize(uint64(len(f.Version))) + len(f.Version)
}

// MaxEncodedSize counts an expiry whether or not there is one, so that one can be set later.
func (p PageRecord) MaxEncodedSize() int {
	size := 1 + varintSize(uint64(p.Number)) + 8 + varintSize(uint64(len(p.Extents)))
	for _, e := range p.Extents {
		size += varintSize(uint64(e.Start)) + varintSize(uint64(e.Count))
	}
	return size
}

// IndexBlock builds one index block. Its zero value is an empty block.
type IndexBlock struct {
	records []byte
	file    FileRecord
}

// Add appends a page. Pages of one file share its record when they are added in a row.
func (b *IndexBlock) Add(file FileRecord, page PageRecord) {
	out, flagsAt := append(b.records, 0), len(b.records) //nolint:gocritic // stored back below
	if flagsAt == 0 || file != b.file {
		out[flagsAt] |= flagNamesFile
		out = binary.LittleEndian.AppendUint64(out, file.ID)
		out = binary.AppendUvarint(out, uint64(file.Size))
		out = append(binary.AppendUvarint(out, uint64(len(file.Path))), file.Path...)
		out = append(binary.AppendUvarint(out, uint64(len(file.Version))), file.Version...)
	}
	out = binary.AppendUvarint(out, uint64(page.Number))
	if page.Reused {
		out[flagsAt] |= flagReused
	}
	if page.Expires != 0 {
		out[flagsAt] |= flagExpires
		out = binary.LittleEndian.AppendUint64(out, uint64(page.Expires))
	}
	out = binary.AppendUvarint(out, uint64(len(page.Extents)))
	for _, e := range page.Extents {
		out = binary.AppendUvarint(binary.AppendUvarint(out, uint64(e.Start)), uint64(e.Count))
	}
	b.records, b.file = out, file
}

// Encode returns the block as it is stored at that place in the index, and empties b.
// The records must fit in IndexBlockRoom.
func (b *IndexBlock) Encode(salt uint64, number int) []byte {
	raw := make([]byte, IndexBlockSize)
	binary.LittleEndian.PutUint16(raw[sumSize:], uint16(len(b.records)))
	copy(raw[recordsStart:][:len(b.records)], b.records)
	binary.LittleEndian.PutUint64(raw, indexSum(raw, salt, number))
	b.records = b.records[:0]
	return raw
}

func indexSum(raw []byte, salt uint64, number int) uint64 {
	return xxh3.Hash(raw[sumSize:]) ^ Bind(salt, int64(number))
}

// DecodeIndexBlock calls visit for each page, which lies inside its file and has exactly the
// cells that it needs. Extents is valid only during the call. It stops with ErrDamaged at the
// first record that breaks a rule.
func DecodeIndexBlock(raw []byte, h Header, number int, visit func(FileRecord, PageRecord)) error {
	if len(raw) != IndexBlockSize || binary.LittleEndian.Uint64(raw) != indexSum(raw, h.Salt, number) {
		return ErrDamaged
	}
	length := int(binary.LittleEndian.Uint16(raw[sumSize:]))
	if length > IndexBlockRoom || h.PageSize <= 0 {
		return ErrDamaged
	}
	var (
		in   = decoder{rest: raw[recordsStart:][:length]}
		file FileRecord
		page PageRecord
	)
	for len(in.rest) > 0 {
		flags := in.take(1)[0]
		if flags&flagNamesFile != 0 {
			file = FileRecord{ID: in.fixed(), Size: int64(in.varint(math.MaxInt64)), Path: in.text(), Version: in.text()}
		}
		page = PageRecord{Number: int64(in.varint(math.MaxInt64)), Reused: flags&flagReused != 0, Extents: page.Extents[:0]}
		if flags&flagExpires != 0 {
			page.Expires = int64(in.fixed())
		}
		for range in.varint(IndexBlockRoom) {
			start := in.varint(math.MaxUint32)
			page.Extents = append(page.Extents, Extent{uint32(start), uint32(in.varint(math.MaxUint32 - start))})
		}
		if in.damaged || flags&^knownFlags != 0 || !page.fits(file, h.PageSize) {
			return ErrDamaged
		}
		visit(file, page)
	}
	return nil
}

func (p PageRecord) fits(file FileRecord, pageSize int64) bool {
	if file.Size == 0 || p.Number > (file.Size-1)/pageSize {
		return false
	}
	cells := 0
	for _, e := range p.Extents {
		if e.Count == 0 {
			return false
		}
		cells += int(e.Count)
	}
	return cells == Cells(int(min(pageSize, file.Size-p.Number*pageSize)))
}

// decoder returns zeros once its input has run out or broken a limit.
type decoder struct {
	rest    []byte
	damaged bool
}

func (d *decoder) take(n int) []byte {
	if n > len(d.rest) {
		d.rest, d.damaged = nil, true
		return make([]byte, n)
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) fixed() uint64 { return binary.LittleEndian.Uint64(d.take(8)) }

func (d *decoder) text() string { return string(d.take(int(d.varint(IndexBlockRoom)))) }

func (d *decoder) varint(limit uint64) uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 || v > limit {
		d.rest, d.damaged = nil, true
		return 0
	}
	d.rest = d.rest[n:]
	return v
}
