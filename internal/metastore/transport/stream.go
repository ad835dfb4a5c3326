package transport

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
)

const bufferBytes = 64 << 10

var errTooLarge = fmt.Errorf("the reply is larger than %d MiB", MaxMessageBytes>>20)

// stream sends a message at each Flush. Thrift's framed transport and its SASL one have the same
// frames, a length and a body; SASL may also wrap the body.
type stream struct {
	*bufio.Reader
	link    io.Writer
	framed  bool
	layer   *securityLayer
	request bytes.Buffer
	reply   *allowance
}

func newStream(link io.ReadWriter, framed bool, layer *securityLayer) *stream {
	s := &stream{link: link, framed: framed, layer: layer, reply: &allowance{from: link, left: MaxMessageBytes}}
	if framed {
		s.reply.from = &frames{from: link, layer: layer}
	}
	s.Reader = bufio.NewReaderSize(s.reply, bufferBytes)
	return s
}

func (s *stream) Write(p []byte) (int, error)          { return s.request.Write(p) }
func (s *stream) WriteByte(b byte) error               { return s.request.WriteByte(b) }
func (s *stream) WriteString(text string) (int, error) { return s.request.WriteString(text) }

// RemainingBytes is Thrift's value for "unknown".
func (s *stream) RemainingBytes() uint64 { return math.MaxUint64 }

// Flush sends what has been written, and starts the count of the reply's bytes.
func (s *stream) Flush(context.Context) (err error) {
	message := s.request.Bytes()
	if s.request.Reset(); s.request.Cap() > bufferBytes {
		s.request = bytes.Buffer{}
	}
	s.reply.left = MaxMessageBytes
	if s.layer != nil {
		if message, err = s.layer.session.Wrap(message, s.layer.secret); err != nil {
			return err
		}
	}
	if s.framed {
		return writeFrame(s.link, nil, message)
	}
	_, err = s.link.Write(message)
	return err
}

func writeFrame(to io.Writer, prefix, body []byte) error {
	parts := net.Buffers{binary.BigEndian.AppendUint32(prefix, uint32(len(body))), body}
	_, err := parts.WriteTo(to)
	return err
}

// allowance fails where io.LimitedReader would feign an end.
type allowance struct {
	from io.Reader
	left int
}

func (a *allowance) Read(p []byte) (int, error) {
	if a.left == 0 {
		return 0, errTooLarge
	}
	n, err := a.from.Read(p[:min(len(p), a.left)])
	a.left -= n
	return n, err
}

// frames reads the bodies of frames as one stream.
type frames struct {
	from  io.Reader
	layer *securityLayer
	body  io.LimitedReader
}

func (f *frames) Read(p []byte) (int, error) {
	for f.body.N == 0 {
		if err := f.next(); err != nil {
			return 0, err
		}
	}
	return f.body.Read(p)
}

func (f *frames) next() error {
	var size uint32
	if err := binary.Read(f.from, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > MaxMessageBytes {
		return errTooLarge
	}
	if f.layer == nil {
		f.body = io.LimitedReader{R: f.from, N: int64(size)}
		return nil
	}
	token, err := readBody(f.from, size)
	if err != nil {
		return err
	}
	message, err := f.layer.session.Unwrap(token, f.layer.secret)
	f.body = io.LimitedReader{R: bytes.NewReader(message), N: int64(len(message))}
	return err
}

// readBody allocates as the bytes arrive, whatever size was claimed.
func readBody(from io.Reader, size uint32) ([]byte, error) {
	var body bytes.Buffer
	_, err := io.CopyN(&body, from, int64(size))
	return body.Bytes(), err
}
