package format_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/localcache/internal/format"
)

type record struct {
	file format.FileRecord
	page format.PageRecord
}

var (
	header  = format.Header{PageSize: 1 << 20, Salt: 7, Epochs: []uint64{3, 5}, Required: 5}
	orders  = format.FileRecord{ID: 9, Size: 1<<20 + 1, Path: "t/f", Version: "v1"}
	records = []record{
		{orders, format.PageRecord{Reused: true, Extents: []format.Extent{{Start: 0, Count: 200}, {Start: 300, Count: 56}}}},
		{orders, format.PageRecord{Number: 1, Expires: 1e18, Extents: []format.Extent{{Start: math.MaxUint32 - 1, Count: 1}}}},
	}
)

func encode(records []record, number int) []byte {
	var block format.IndexBlock
	for _, r := range records {
		block.Add(r.file, r.page)
	}
	return block.Encode(header.Salt, number)
}

func decode(raw []byte, h format.Header, number int) (got []record, err error) {
	err = format.DecodeIndexBlock(raw, h, number, func(file format.FileRecord, page format.PageRecord) {
		page.Extents = slices.Clone(page.Extents)
		got = append(got, record{file, page})
	})
	return got, err
}

func sealed(span format.Span, plain []byte) []byte {
	cells := make([]byte, span.SealedSize())
	span.Seal(cells, cells[:copy(cells, plain)])
	return cells
}

// If this fails, existing caches are no longer read: raise format.Version.
func TestVersionOneIsFrozen(t *testing.T) {
	trimmed := func(raw []byte) string { return hex.EncodeToString(bytes.TrimRight(raw, "\x00")) }
	span := format.Span{Seed: format.Identity("t/f", "v1", 5000), Offset: 4096, Length: 4}
	assert.Equal(t, "d193287009d927d25448524d504147450100000002000000000010000000000007000000000000000500000000000000030000000000000005", trimmed(header.Encode()))
	assert.Equal(t, "5c06abfee63b367a2c0003090000000000000081804003742f66027631000200c801ac02380401000064a7b3b6e00d01feffffff0f01", trimmed(encode(records, 2)))
	assert.Equal(t, "314250deda47a5be64617461", trimmed(sealed(span, []byte("data"))))
}

func TestEveryRangeOfASpanUnseals(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		plain := make([]byte, 1+random.IntN(3*format.BlockSize))
		_, _ = rand.NewChaCha8([32]byte{}).Read(plain)
		span := format.Span{Seed: random.Uint64(), Offset: random.Int64(), Length: len(plain)}
		start := random.IntN(len(plain))
		got := make([]byte, 1+random.IntN(len(plain)-start))
		require.True(t, span.Unseal(got, sealed(span, plain)[start/format.BlockSize*format.CellSize:], start))
		require.Equal(t, plain[start:][:len(got)], got)
	}
}

func TestAChecksumBindsItsBlock(t *testing.T) {
	span := format.Span{Seed: format.Identity("f", "v1", 100), Length: 100}
	cells, got := sealed(span, make([]byte, 100)), make([]byte, 1)
	for name, other := range map[string]format.Span{
		"path":    {Seed: format.Identity("g", "v1", 100), Length: 100},
		"version": {Seed: format.Identity("f", "v2", 100), Length: 100},
		"size":    {Seed: format.Identity("f", "v1", 101), Length: 100},
		"offset":  {Seed: span.Seed, Offset: 4096, Length: 100},
	} {
		assert.False(t, other.Unseal(got, cells, 0), name)
	}
	for bit := range 108 * 8 {
		cells[bit/8] ^= 1 << (bit % 8)
		require.False(t, span.Unseal(got, cells, 50), bit)
		cells[bit/8] ^= 1 << (bit % 8)
	}
}

func TestAnIndexBlockIsValidOnlyWhereItWasWritten(t *testing.T) {
	raw := encode(records, 2)
	got, err := decode(raw, header, 2)
	require.NoError(t, err)
	assert.Equal(t, records, got)
	_, err = decode(raw, header, 3)
	assert.ErrorIs(t, err, format.ErrDamaged)
	_, err = decode(raw, format.Header{PageSize: header.PageSize, Salt: 8}, 2)
	assert.ErrorIs(t, err, format.ErrDamaged)
}

func TestAHeaderKeepsItsLatestEpochs(t *testing.T) {
	long := header
	long.Epochs = append(make([]uint64, format.MaxEpochs), 42)
	got, err := format.DecodeHeader(long.Encode())
	require.NoError(t, err)
	assert.Equal(t, long.Epochs[1:], got.Epochs)
}

// The fuzz targets put a right checksum on their input, or nothing would get past it.

func FuzzDecodeHeader(f *testing.F) {
	f.Add(header.Encode()[8:64])
	f.Fuzz(func(t *testing.T, body []byte) {
		raw := make([]byte, format.HeaderSize)
		copy(raw[8:], body)
		binary.LittleEndian.PutUint64(raw, xxh3.Hash(raw[8:]))
		if got, err := format.DecodeHeader(raw); err == nil {
			end := 48 + 8*len(got.Epochs)
			require.Equal(t, raw[8:end], got.Encode()[8:end])
		}
	})
}

func FuzzDecodeIndexBlock(f *testing.F) {
	f.Add(encode(records, 0)[8:100])
	f.Fuzz(func(t *testing.T, body []byte) {
		raw := make([]byte, format.IndexBlockSize)
		copy(raw[8:], body)
		binary.LittleEndian.PutUint64(raw, xxh3.Hash(raw[8:])^format.Bind(header.Salt, 0))
		got, _ := decode(raw, header, 0)
		bound := 0
		for _, r := range got {
			require.LessOrEqual(t, r.page.Number, (r.file.Size-1)/header.PageSize)
			bound += r.file.EncodedSize() + r.page.MaxEncodedSize()
		}
		encoded := encode(got, 0)
		require.LessOrEqual(t, int(binary.LittleEndian.Uint16(encoded[8:])), bound)
		again, err := decode(encoded, header, 0)
		require.NoError(t, err)
		require.Equal(t, got, again)
	})
}

func FuzzUnseal(f *testing.F) {
	f.Add([]byte("page"), uint16(9), byte(1))
	f.Fuzz(func(t *testing.T, plain []byte, at uint16, change byte) {
		span := format.Span{Seed: 1, Length: len(plain)}
		cells, got := sealed(span, plain), make([]byte, len(plain))
		if int(at) < len(cells) {
			cells[at] ^= change
		}
		if span.Unseal(got, cells, 0) {
			require.True(t, bytes.Equal(plain, got))
		} else {
			require.NotZero(t, change)
		}
	})
}
