package intake

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// readSize keeps a chunk in the processor's cache between its reading and its parsing.
const readSize = 512 << 10

// chunk is whole lines, or the start of one line that is too long.
type chunk struct {
	text      []byte
	firstLine int64
	// overlong is the size of the line that is too long, and otherwise zero.
	overlong int64
}

// chunker cuts text at line ends. It waits for no more than one line, so a pipe is read as it fills.
type chunker struct {
	text    io.Reader
	maxLine int
	// lines have been returned, and rest has been read beyond them.
	lines int64
	rest  []byte
	err   error
}

// next reuses a buffer. The last chunk comes with an error, which is io.EOF at the end of the text.
func (c *chunker) next(buffer []byte) (chunk, error) {
	next := chunk{text: append(buffer[:0], c.rest...), firstLine: c.lines + 1}
	searched, skipped := 0, int64(0)
	for bytes.IndexByte(next.text[searched:], '\n') < 0 && c.err == nil {
		if over := len(next.text) - c.maxLine; over > 0 {
			next.text, skipped = next.text[:c.maxLine], skipped+int64(over)
		}
		if searched = len(next.text); cap(next.text)-searched < readSize {
			next.text = slices.Grow(next.text, min(3*searched, c.maxLine-searched)+readSize)
		}
		var n int
		n, c.err = c.text.Read(next.text[searched : searched+readSize])
		next.text = next.text[:searched+n]
	}

	end := 0
	for line := range bytes.Lines(next.text) {
		if line[len(line)-1] != '\n' || skipped > 0 && end > 0 {
			break
		}
		end, c.lines = end+len(line), c.lines+1
	}
	if end == 0 && errors.Is(c.err, io.EOF) {
		end = len(next.text)
	}
	c.rest, next.text = append(c.rest[:0], next.text[end:]...), next.text[:end]
	if skipped > 0 && end > 0 {
		next.overlong = skipped + int64(len(bytes.TrimSuffix(next.text, []byte("\n"))))
	}
	switch {
	case c.err == nil, end > 0 && len(c.rest) > 0:
		return next, nil
	case errors.Is(c.err, io.EOF):
		return next, io.EOF
	default:
		return next, fmt.Errorf("line %d: %w", c.lines+1, c.err)
	}
}
