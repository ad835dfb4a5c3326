package intake

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/thermocline/thermocline/lineage/internal/event"
)

const (
	readBuffer = 1 << 20
	gzipMagic  = "\x1f\x8b"
	// Files that were joined with cat have a byte order mark wherever one began.
	padding = " \t\r\n\ufeff"
)

// ReadFile counts a file of JSON Lines, which may be gzipped. What comes before a read error stays counted.
func (c Counter) ReadFile(ctx context.Context, name string, file io.Reader, cluster string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	items := make(chan item, batchEvents)
	var readErr error
	go func() {
		defer close(items)
		readErr = eachLine(file, func(number int64, line []byte) bool { return send(ctx, items, c.parse(line, cluster, number)) })
	}()
	where := func(line int64) string { return fmt.Sprintf("%s, line %d", name, line) }
	for batch := nextBatch(ctx, items); len(batch) > 0; batch = nextBatch(ctx, items) {
		if err := c.commit(ctx, batch, where, nil); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if readErr != nil {
		return fmt.Errorf("%s: %w", name, readErr)
	}
	return nil
}

// eachLine visits the lines that are not blank. Of a line past the limit it holds only enough to tell.
func eachLine(file io.Reader, visit func(number int64, line []byte) bool) (err error) {
	raw := bufio.NewReader(file)
	var text io.Reader = raw
	if magic, _ := raw.Peek(len(gzipMagic)); string(magic) == gzipMagic {
		if text, err = gzip.NewReader(raw); err != nil {
			return err
		}
	}
	lines := bufio.NewReaderSize(transform.NewReader(text, unicode.BOMOverride(transform.Nop)), readBuffer)
	var line []byte
	for number := int64(1); ; {
		piece, err := lines.ReadSlice('\n')
		if len(line) <= event.MaxSize+len(padding) {
			line = append(line, piece...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return fmt.Errorf("line %d: %w", number, err)
		}
		if trimmed := trim(line); len(trimmed) > 0 && !visit(number, trimmed) || last {
			return nil
		}
		line, number = line[:0], number+1
	}
}

func trim(data []byte) []byte { return bytes.Trim(data, padding) }
