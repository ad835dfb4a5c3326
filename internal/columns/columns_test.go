package columns_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/columns"
	"github.com/thermocline/thermocline/internal/columns/columnstest"
)

const page = columns.PageSize

// endingIn is a file of zeros that ends in some bytes.
type endingIn struct {
	end  []byte
	size int64
}

func (f endingIn) ReadAt(p []byte, offset int64) (int, error) {
	clear(p)
	start := f.size - int64(len(f.end))
	if skipped := max(start-offset, 0); skipped < int64(len(p)) {
		copy(p[skipped:], f.end[offset+skipped-start:])
	}
	return len(p), nil
}

func withTrailer(footer []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(slices.Clone(footer), uint32(len(footer))), "PAR1"...)
}

func footerOf(file []byte) []byte {
	end := len(file) - 8
	return file[end-int(binary.LittleEndian.Uint32(file[end:])) : end]
}

func TestThePagesAreEnoughToReadTheColumns(t *testing.T) {
	type address struct{ Street, Photo []byte }
	type customer struct {
		Before []byte
		Home   address
		Tag    string `parquet:",dict"`
		After  []byte
	}
	type hot struct {
		Home address
		Tag  string
	}
	random := rand.NewChaCha8([32]byte{})
	blob := func(size int) []byte {
		content := make([]byte, size)
		_, _ = random.Read(content)
		return content
	}
	var rows []customer
	var want []hot
	for range 64 {
		row := customer{Before: blob(100 << 10), Home: address{blob(10), blob(40 << 10)}, Tag: "a", After: blob(100 << 10)}
		rows, want = append(rows, row), append(want, hot{row.Home, row.Tag})
	}
	var file bytes.Buffer
	require.NoError(t, parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(32)))

	runs, err := columns.Pages(bytes.NewReader(file.Bytes()), int64(file.Len()), []string{"home", "TAG", "absent"})
	require.NoError(t, err)
	assert.Len(t, runs, 3, "two row groups and the footer")
	held, total := make([]byte, file.Len()), int64(0)
	for _, run := range runs {
		total += int64(copy(held[run.Offset:], file.Bytes()[run.Offset:run.Offset+run.Length]))
	}
	assert.Less(t, total, int64(file.Len()/2))

	opened, err := parquet.OpenFile(bytes.NewReader(held), int64(len(held)), parquet.SkipMagicBytes(true))
	require.NoError(t, err)
	got := make([]hot, len(want))
	if _, err := parquet.NewGenericReader[hot](opened).Read(got); !errors.Is(err, io.EOF) {
		require.NoError(t, err)
	}
	assert.True(t, assert.ObjectsAreEqual(want, got))
}

func TestAnyDoubtMeansTheWholeFile(t *testing.T) {
	wide := columnstest.Wide(t, 8, page)
	footer, size := footerOf(wide), int64(len(wide))
	pages := func(file endingIn, names ...string) []columns.Range {
		runs, err := columns.Pages(file, file.size, names)
		require.NoError(t, err)
		return runs
	}
	require.Equal(t, []columns.Range{{Offset: 6 * page, Length: size - 6*page}}, pages(endingIn{wide, size}, "c06"))
	assert.Equal(t, []columns.Range{{Length: size}}, pages(endingIn{wide, size}, "other"))
	assert.Equal(t, []columns.Range{{Length: size}}, pages(endingIn{wide, size}))

	for name, file := range map[string]endingIn{
		"small":               {withTrailer(footer), 3 * page},
		"not Parquet":         {[]byte("text"), size},
		"encrypted":           {append(slices.Clone(wide[:size-1]), 'E'), size},
		"a footer cut short":  {withTrailer(footer[:len(footer)/2]), size},
		"a footer too long":   {[]byte("\xff\xff\xff\x7fPAR1"), 1 << 40},
		"chunks past the end": {withTrailer(footer), 4 * page},
		"a list of 2^31":      {withTrailer([]byte("\x49\xfc\xff\xff\xff\xff\x07")), size},
		"endless structs":     {withTrailer(bytes.Repeat([]byte{0x1c}, 15<<20)), 32 * page},
		"endless lists":       {withTrailer(bytes.Repeat([]byte{0x19}, 15<<20)), 32 * page},
	} {
		assert.Equal(t, []columns.Range{{Length: file.size}}, pages(file, "c06"), name)
	}
}

func TestAFailedReadIsReturned(t *testing.T) {
	_, err := columns.Pages(bytes.NewReader(nil), 8*page, []string{"a"})
	assert.ErrorIs(t, err, io.EOF)
}

func FuzzPages(f *testing.F) {
	f.Add(footerOf(columnstest.Wide(f, 2, 4<<10)))
	f.Fuzz(func(t *testing.T, footer []byte) {
		file := endingIn{withTrailer(footer), 64*page + 1}
		runs, err := columns.Pages(file, file.size, []string{"c01"})
		require.NoError(t, err)
		requireSound(t, runs, file.size)
	})
}
