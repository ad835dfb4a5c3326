package payload

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	crc32Name = "x-amz-checksum-crc32"
	// rows is "rows" in two chunks, with its CRC32.
	rows = "3\r\nrow\r\n1\r\ns\r\n0\r\nx-amz-checksum-crc32:Cov0oQ==\r\n\r\n"
)

func open(wire io.Reader, length int, trailer string) (*Payload, error) {
	header := http.Header{lengthHeader: {fmt.Sprint(length)}, trailerHeader: {trailer}}
	return Open(&http.Request{Header: header, Body: io.NopCloser(wire)}, plainChunksTrailer, nil)
}

func TestABodyThatIsCutAnywhereNeverComesWhole(t *testing.T) {
	for cut := range len(rows) + 1 {
		p, err := open(iotest.OneByteReader(strings.NewReader(rows[:cut])), 4, crc32Name)
		require.NoError(t, err)
		content, err := io.ReadAll(p)
		if hasChecksum := cut >= len(rows)-len("\r\n\r\n"); hasChecksum {
			require.NoError(t, err)
			assert.Equal(t, "rows", string(content))
		} else {
			assert.Equal(t, p.Fault(), err, cut)
			assert.Less(t, len(content), 4, cut)
		}
	}
}

func TestChunksMustAddUpToTheStatedLength(t *testing.T) {
	for _, length := range []int{0, 2, 3, 5} {
		p, err := open(strings.NewReader(rows), length, crc32Name)
		if err == nil {
			_, err = io.ReadAll(p)
		}
		assert.Equal(t, errIncomplete, err, length)
	}
}

func FuzzChunks(f *testing.F) {
	f.Add([]byte(rows), 4, true)
	f.Add([]byte("1;chunk-signature=00\r\na\r\n0;chunk-signature=00\r\n\r\n"), 1, false)
	f.Add([]byte("ffffffffffffffff\r\n"), 1, false)
	f.Add(bytes.Repeat([]byte("0"), 5000), 0, true)
	f.Fuzz(func(t *testing.T, wire []byte, length int, hasTrailer bool) {
		trailer := map[bool]string{true: crc32Name}[hasTrailer]
		p, err := open(bytes.NewReader(wire), length, trailer)
		if err != nil {
			return
		}
		content, err := io.ReadAll(p)
		require.Equal(t, err == nil, len(content) == length, "all of a body comes out, or an error does")
		require.Equal(t, err == nil, p.Fault() == nil)
	})
}

func FuzzEncodedBodiesDecodeAgain(f *testing.F) {
	for _, size := range []uint32{1, frameSize - 1, frameSize, frameSize + 1, 2 * frameSize} {
		f.Add(size)
	}
	f.Fuzz(func(t *testing.T, size uint32) {
		content := bytes.Repeat([]byte("x"), 1+int(size-1)%(3*frameSize))
		sum, _ := newChecksum(crc32Name)
		sum.Write(content)
		wire := strings.NewReader(fmt.Sprintf("%x\r\n%s\r\n%s", len(content), content, lastFrame(sum)))
		p, err := open(wire, len(content), crc32Name)
		require.NoError(t, err)
		body, length, _ := p.Encode(http.Header{})
		encoded, err := io.ReadAll(body)
		require.NoError(t, err)
		require.Len(t, encoded, int(length))

		p, err = open(bytes.NewReader(encoded), len(content), crc32Name)
		require.NoError(t, err)
		decoded, err := io.ReadAll(p)
		require.NoError(t, err)
		require.True(t, bytes.Equal(content, decoded))
	})
}
