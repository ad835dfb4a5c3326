package intake

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/thermocline/thermocline/lineage/internal/event"
)

const (
	gzipMagic = "\x1f\x8b"
	// Each parser can hold an event of the largest size. More would outrun the store anyway.
	maxParsers = 4
	// chunksAhead lets the other parsers work on while the first in line waits for the store.
	chunksAhead = 16
)

// ReadFile counts a file of JSON Lines, which may be gzipped. What comes before a read error stays counted.
func (c Counter) ReadFile(ctx context.Context, name string, file io.Reader, cluster string) error {
	where := func(line int64) string { return fmt.Sprintf("%s, line %d", name, line) }
	return inBatches(ctx, func(ctx context.Context, emit func(item) bool) error {
		text, err := decodeText(file)
		if err == nil {
			err = c.parseLines(ctx, text, cluster, emit)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}, func(items []item) error { return c.commit(ctx, items, where, nil) })
}

// decodeText undoes gzip and UTF-16. Other text is left alone, which saves copying it.
func decodeText(file io.Reader) (io.Reader, error) {
	text := bufio.NewReader(file)
	start, err := text.Peek(2)
	if string(start) == gzipMagic {
		inflated, badHeader := gzip.NewReader(text)
		if badHeader != nil {
			return nil, badHeader
		}
		text = bufio.NewReader(inflated)
		start, err = text.Peek(2)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case string(start) == "\xff\xfe", string(start) == "\xfe\xff":
		return transform.NewReader(text, unicode.BOMOverride(transform.Nop)), nil
	default:
		return text, nil
	}
}

// parseLines parses chunks side by side, and emits their events in the order of the lines.
func (c Counter) parseLines(ctx context.Context, text io.Reader, cluster string, emit func(item) bool) error {
	// A chunk needs one of these buffers, which bounds both the parsers and the memory.
	free := make(chan []byte, min(runtime.GOMAXPROCS(0), maxParsers)+1)
	for range cap(free) {
		free <- nil
	}
	inOrder := make(chan chan []item, chunksAhead)
	var readErr error
	go func() {
		defer close(inOrder)
		for lines := (chunker{text: text, maxLine: event.MaxSize + len(padding)}); ; {
			next, err := lines.next(<-free)
			parsed := make(chan []item, 1)
			go func() {
				parsed <- c.parseChunk(next, cluster)
				free <- next.text
			}()
			if readErr = err; !send(ctx, inOrder, parsed) || err != nil {
				return
			}
		}
	}()
	for parsed := range inOrder {
		for _, next := range <-parsed {
			if !emit(next) {
				return ctx.Err()
			}
		}
	}
	if errors.Is(readErr, io.EOF) {
		return nil
	}
	return readErr
}

func (c Counter) parseChunk(lines chunk, cluster string) (items []item) {
	number := lines.firstLine
	if lines.overlong > 0 {
		return []item{reject(number, event.ErrTooLarge, lines.text, lines.overlong)}
	}
	for line := range bytes.Lines(lines.text) {
		if len(trim(line)) > 0 {
			items = append(items, c.parse(line, cluster, number))
		}
		number++
	}
	return items
}
