package transport

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type canned struct {
	io.Reader
	io.Writer
}

func replying(data []byte) canned { return canned{bytes.NewReader(data), io.Discard} }

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func TestAReplyHasALimit(t *testing.T) {
	endless := newStream(canned{zeros{}, io.Discard}, false, nil)
	for range 2 {
		require.NoError(t, endless.Flush(t.Context()))
		n, err := io.Copy(io.Discard, endless)
		require.ErrorIs(t, err, errTooLarge)
		assert.EqualValues(t, MaxMessageBytes, n)
	}
	_, err := newStream(replying([]byte("\x7f\xff\xff\xff")), true, nil).ReadByte()
	require.ErrorIs(t, err, errTooLarge)
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x02ab\x00\x00\x00\x00\x00\x00\x00\x01c"))
	f.Add([]byte("\x02\x00\x00\x00\x02ab"))
	f.Fuzz(func(t *testing.T, data []byte) {
		bodies, _ := io.ReadAll(newStream(replying(data), true, nil))
		require.LessOrEqual(t, len(bodies), max(0, len(data)-4))
		if answer, err := step(replying(data), saslOK, nil); err == nil {
			require.True(t, bytes.HasPrefix(data[5:], answer))
		}
	})
}
