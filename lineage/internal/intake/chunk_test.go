package intake

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

// trickle gives a few bytes at a time, and the end of the text together with the last of them.
type trickle struct {
	text []byte
	step int
}

func (r *trickle) Read(p []byte) (int, error) {
	n := copy(p[:r.step], r.text)
	if r.text = r.text[n:]; len(r.text) == 0 {
		return n, io.EOF
	}
	return n, nil
}

// However the text arrives, each line comes out once, under its number: whole, or as too long.
func FuzzChunker(f *testing.F) {
	for _, step := range []uint8{0, 2, 6, 200} {
		f.Add([]byte("a\n\nbb\r\na line that is far too long\nc\nd\nand so is the last of them"), step)
	}
	buffer := make([]byte, 2*readSize)
	f.Fuzz(func(t *testing.T, text []byte, step uint8) {
		const maxLine = 8
		want, lines := bytes.SplitAfter(text, []byte("\n")), chunker{text: &trickle{text, int(step) + 1}, maxLine: maxLine}
		seen := 0
		for err := error(nil); err == nil; {
			var next chunk
			if next, err = lines.next(buffer); err != nil {
				require.ErrorIs(t, err, io.EOF)
			}
			require.LessOrEqual(t, len(next.text), maxLine+2*(int(step)+1))
			for line := range bytes.Lines(next.text) {
				require.EqualValues(t, seen+1, next.firstLine)
				if next.overlong == 0 {
					require.Equal(t, want[seen], line)
				} else {
					require.Len(t, bytes.TrimSuffix(want[seen], []byte("\n")), int(next.overlong))
					require.Equal(t, want[seen][:maxLine], line[:maxLine])
				}
				seen, next.firstLine = seen+1, next.firstLine+1
			}
		}
		require.Empty(t, bytes.Join(want[seen:], nil))
	})
}
