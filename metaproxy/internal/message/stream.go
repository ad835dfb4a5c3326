package message

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"
)

const (
	firstBuffer = 4 << 10
	// A buffer up to keptBuffer is kept between messages, and is not counted against the shared room.
	keptBuffer = 256 << 10
	// roomMessages is how many messages of the largest size may be held at once.
	roomMessages = 8
	frameHeader  = 4
)

// Limits are shared by all the streams of a process.
type Limits struct {
	maxBytes int
	room     *semaphore.Weighted
}

// NewLimits bounds each message, and all that are held at one time.
func NewLimits(maxBytes int) Limits {
	return Limits{maxBytes: maxBytes, room: semaphore.NewWeighted(roomMessages * int64(maxBytes))}
}

// MaxBytes is the limit on one message.
func (l Limits) MaxBytes() int { return l.maxBytes }

// Stream reads and writes the messages of one connection. What it has read is valid until the next
// read, or Release.
type Stream struct {
	net.Conn
	// Framed says that each message follows its length.
	Framed bool

	limits Limits
	// buffer[:used] has been handed out, and the rest was read ahead.
	buffer []byte
	used   int
	held   int64
}

// NewStream reads nothing yet.
func NewStream(conn net.Conn, limits Limits) *Stream { return &Stream{Conn: conn, limits: limits} }

// Release lets go of what was last read.
func (s *Stream) Release() {
	ahead := s.buffer[s.used:]
	if s.held > 0 && len(ahead) <= keptBuffer {
		s.limits.room.Release(s.held)
		s.buffer, s.held = nil, 0
	}
	s.buffer, s.used = append(s.buffer[:0], ahead...), 0
}

// Detach keeps what was last read valid for good.
func (s *Stream) Detach() { s.buffer, s.used = slices.Clone(s.buffer[s.used:]), 0 }

// Discard closes the connection and gives back its memory. Unlike Close, it is for the reader's goroutine.
func (s *Stream) Discard() {
	_ = s.Close()
	s.used = len(s.buffer)
	s.Release()
}

// fill reads until the buffer has that length. It grows as bytes arrive, not by what a header claims.
func (s *Stream) fill(length int) ([]byte, error) {
	if length > s.limits.maxBytes {
		return nil, s.tooLarge()
	}
	for len(s.buffer) < length {
		if len(s.buffer) == cap(s.buffer) {
			size := min(max(2*len(s.buffer), firstBuffer), s.limits.maxBytes)
			if size > keptBuffer {
				if !s.limits.room.TryAcquire(int64(size) - s.held) {
					return nil, fmt.Errorf("%w: too many large messages are under way", ErrLimit)
				}
				s.held = int64(size)
			}
			s.buffer = append(make([]byte, 0, size), s.buffer...)
		}
		n, err := s.Read(s.buffer[len(s.buffer):cap(s.buffer)])
		if s.buffer = s.buffer[:len(s.buffer)+n]; n == 0 && err != nil {
			return nil, err
		}
	}
	return s.buffer, nil
}

func (s *Stream) tooLarge() error {
	return fmt.Errorf("%w: it is larger than %s", ErrLimit, humanize.IBytes(uint64(s.limits.maxBytes)))
}

// Peek returns the next n bytes, and leaves them to be read.
func (s *Stream) Peek(n int) ([]byte, error) {
	s.Release()
	data, err := s.fill(n)
	return data[:min(n, len(data))], err
}

// PeekSized is Peek for a header of that length, which ends in the size of what follows, and for what follows.
func (s *Stream) PeekSized(header int) ([]byte, error) {
	data, err := s.Peek(header)
	if err != nil {
		return nil, err
	}
	return s.Peek(header + int(binary.BigEndian.Uint32(data[header-4:])))
}

// Skip passes over bytes that Peek has just returned.
func (s *Stream) Skip(n int) { s.used = n }

// Rest reads all that has not been handed out.
func (s *Stream) Rest(to io.Writer) error {
	if _, err := to.Write(s.buffer[s.used:]); err != nil {
		return err
	}
	_, err := io.Copy(to, s.Conn)
	return err
}

// Receive reads a message. With an error, it still has its name and sequence number if those were read.
func (s *Stream) Receive() (Message, error) { return s.ReceiveItems(nil) }

// Arrival is an item of a result that may still be arriving.
type Arrival struct {
	// Head is the reply up to the end of Item. It is good only for its header, and for After.
	Head Message
	Item Value
	// Expected is the size of the result, were all its items like this one.
	Expected int64
}

// ReceiveItems is Receive. If an unframed reply's result is a list, it also reports each item once that is whole.
func (s *Stream) ReceiveItems(arrived func(Arrival)) (Message, error) {
	if s.Framed {
		frame, err := s.PeekSized(frameHeader)
		if err != nil {
			start, _ := Parse(s.buffer[min(frameHeader, len(s.buffer)):])
			return start, err
		}
		s.Skip(len(frame))
		return Parse(frame[frameHeader:])
	}
	s.Release()
	scan := scanner{data: s.buffer, more: s.fill, arrived: arrived}
	m := scan.message()
	s.used = scan.at
	return m, scan.err
}

// Send writes a message.
func (s *Stream) Send(m Message) error {
	parts := net.Buffers{m.Bytes}
	if s.Framed {
		parts = net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(len(m.Bytes))), m.Bytes}
	}
	_, err := parts.WriteTo(s.Conn)
	return err
}
