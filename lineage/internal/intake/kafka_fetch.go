package intake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/compress"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/lineage/internal/event"
)

const (
	// A broker sends the first batch even if it is larger than fetchBytes.
	fetchBytes = 16 << 20
	fetchWait  = time.Second
	// messageTimeout allows the largest event a slow link.
	messageTimeout = time.Minute
	// maxInflatedBytes holds the largest event and the others that a producer packed with it.
	maxInflatedBytes = event.MaxSize + 16<<20
)

var errBatchTooLarge = fmt.Errorf("%w, or its batch inflates to more than 80 MiB", event.ErrTooLarge)

// fetch parses messages until something fails. It does without the library's Reader, which retries
// for ever in silence, jumps over deleted offsets, and queues messages whatever their size.
func (p *partitionReader) fetch(ctx context.Context, offset int64, emit func(item) bool) error {
	for {
		conn, err := p.dialLeader(ctx)
		if err != nil {
			return err
		}
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		_, err = conn.Seek(offset, kafka.SeekAbsolute|kafka.SeekDontCheck)
		for err == nil {
			offset, err = p.fetchOnce(conn, emit)
		}
		stop()
		_ = conn.Close()
		if !errors.Is(err, errBatchTooLarge) || !emit(reject(offset, errBatchTooLarge, nil, lake.UnknownBytes)) {
			return err
		}
		offset++
	}
}

func (p *partitionReader) dialLeader(ctx context.Context) (conn *kafka.Conn, err error) {
	for _, broker := range p.Brokers {
		if conn, err = p.dialer.DialLeader(ctx, "tcp", broker, p.topic, p.id); err == nil {
			break
		}
	}
	return conn, err
}

// fetchOnce returns the offset after the last message that it has read.
func (p *partitionReader) fetchOnce(conn *kafka.Conn, emit func(item) bool) (next int64, err error) {
	_ = conn.SetDeadline(time.Now().Add(fetchWait + callTimeout))
	messages := conn.ReadBatchWith(kafka.ReadBatchConfig{MinBytes: 1, MaxBytes: fetchBytes, MaxWait: fetchWait})
	for err == nil {
		_ = conn.SetDeadline(time.Now().Add(messageTimeout))
		var message kafka.Message
		if message, err = messages.ReadMessage(); err == nil && !emit(p.parseMessage(message)) {
			err = context.Canceled
		}
	}
	next = messages.Offset()
	// Both mean the end of the reply. The second is said of one that took long to work through.
	if !errors.Is(err, io.EOF) && !errors.Is(err, kafka.RequestTimedOut) {
		_ = conn.Close() // or closing the batch would wait for bytes that have been read
		_ = messages.Close()
		return next, err
	}
	if err = messages.Close(); errors.Is(err, kafka.RequestTimedOut) {
		err = nil
	}
	return next, err
}

func (p *partitionReader) parseMessage(message kafka.Message) item {
	// The library hands on the markers that end a producer's transactions.
	if key := string(message.Key); len(message.Value) == 6 && (key == "\x00\x00\x00\x00" || key == "\x00\x00\x00\x01") {
		return item{position: message.Offset, result: Ignored}
	}
	return p.Counter.parse(message.Value, p.Topics[p.topic], message.Offset)
}

// The library inflates a whole batch in memory, and its table of codecs is the one place to bound that.
func init() {
	for i, codec := range compress.Codecs {
		if codec != nil {
			compress.Codecs[i] = boundedCodec{codec}
		}
	}
}

type boundedCodec struct{ compress.Codec }

func (c boundedCodec) NewReader(compressed io.Reader) io.ReadCloser {
	return &boundedReader{ReadCloser: c.Codec.NewReader(compressed)}
}

type boundedReader struct {
	io.ReadCloser
	inflated int
}

func (r *boundedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p[:min(len(p), maxInflatedBytes+1-r.inflated)])
	if r.inflated += n; r.inflated > maxInflatedBytes {
		return n, errBatchTooLarge
	}
	return n, err
}
