// Package message reads, searches and edits messages in Thrift's binary protocol as bytes. Nothing is
// decoded and encoded again, so whatever is not edited stays as it was sent.
package message

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/apache/thrift/lib/go/thrift"
)

const (
	maxDepth     = 64
	maxNameBytes = 256
)

var (
	// ErrMalformed marks bytes that are no message.
	ErrMalformed = errors.New("malformed Thrift message")
	// ErrLimit marks a message that is too large or too deep.
	ErrLimit = errors.New("the message is past a limit")

	errShort = fmt.Errorf("%w: it ends early", ErrMalformed)
)

// widths are those of the types that have a fixed one.
var widths = [256]uint8{thrift.BOOL: 1, thrift.BYTE: 1, thrift.I16: 2, thrift.I32: 4, thrift.I64: 8, thrift.DOUBLE: 8, thrift.UUID: 16}

// scanner steps over values. Its first error sticks, and leaves at within data.
type scanner struct {
	data []byte
	at   int
	err  error
	// more, if set, returns data grown to at least that length.
	more func(length int) ([]byte, error)
	// arrived, if set, is told of each item of a reply's result, if that is a list.
	arrived func(Arrival)
}

// take steps over n bytes, and reports whether they were there.
func (s *scanner) take(n int) bool {
	if n > len(s.data)-s.at && !s.grow(n) {
		return false
	}
	s.at += n
	return true
}

func (s *scanner) grow(n int) bool {
	if s.more == nil {
		s.fail(errShort)
	}
	if s.err == nil {
		var data []byte
		if data, s.err = s.more(s.at + n); s.err == nil {
			s.data = data
		}
	}
	return s.err == nil
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *scanner) kind() thrift.TType {
	if !s.take(1) {
		return thrift.STOP
	}
	return thrift.TType(s.data[s.at-1])
}

func (s *scanner) size() int {
	if !s.take(4) {
		return 0
	}
	size := int32(binary.BigEndian.Uint32(s.data[s.at-4:]))
	if size < 0 {
		s.fail(fmt.Errorf("%w: a size is negative", ErrMalformed))
		return 0
	}
	return int(size)
}

// field reads the head of a struct's next field, if it has one.
func (s *scanner) field() (kind thrift.TType, id int16, ok bool) {
	if kind = s.kind(); kind == thrift.STOP || s.err != nil || !s.take(2) {
		return kind, 0, false
	}
	return kind, int16(binary.BigEndian.Uint16(s.data[s.at-2:])), true
}

// skipStringFields is the quick way over most of a reply: string fields that have wholly arrived.
func (s *scanner) skipStringFields() {
	const head = 7 // type, id and size
	rest := s.data[s.at:]
	for len(rest) >= head && rest[0] == thrift.STRING {
		size := uint64(binary.BigEndian.Uint32(rest[3:]))
		if size > uint64(len(rest)-head) {
			break
		}
		rest = rest[head+size:]
	}
	s.at = len(s.data) - len(rest)
}

func (s *scanner) skip(kind thrift.TType, depth int) {
	switch {
	case kind == thrift.STRING:
		s.take(s.size())
	case widths[kind] > 0:
		s.take(int(widths[kind]))
	case depth > maxDepth:
		s.fail(fmt.Errorf("%w: it is nested more than %d deep", ErrLimit, maxDepth))
	case kind == thrift.STRUCT:
		for s.skipStringFields(); ; s.skipStringFields() {
			kind, _, ok := s.field()
			if !ok {
				return
			}
			s.skip(kind, depth+1)
		}
	case kind == thrift.LIST, kind == thrift.SET:
		item := s.kind()
		for n := s.size(); n > 0 && s.err == nil; n-- {
			s.skip(item, depth+1)
		}
	case kind == thrift.MAP:
		key, value := s.kind(), s.kind()
		for n := s.size(); n > 0 && s.err == nil; n-- {
			s.skip(key, depth+1)
			s.skip(value, depth+1)
		}
	default:
		s.fail(fmt.Errorf("%w: there is no type %d", ErrMalformed, kind))
	}
}

// message steps over a whole message. After an error, the result still has the header if that was read.
func (s *scanner) message() (m Message) {
	if s.take(4) && !StartsMessage(s.data) {
		s.fail(fmt.Errorf("%w: it is not in the strict binary protocol", ErrMalformed))
	}
	if s.err != nil {
		return m
	}
	length := s.size()
	if length > maxNameBytes {
		s.fail(fmt.Errorf("%w: the method's name is longer than %d bytes", ErrLimit, maxNameBytes))
	}
	if s.err != nil || !s.take(length+4) {
		return m
	}
	m.Type, m.Name = thrift.TMessageType(s.data[3]), string(s.data[8:8+length])
	m.Sequence, m.body = binary.BigEndian.Uint32(s.data[s.at-4:]), s.at
	if s.arrived != nil && m.Type == thrift.REPLY {
		s.result(m)
	}
	if s.skip(thrift.STRUCT, 0); s.err == nil {
		m.Bytes = s.data[:s.at]
	}
	return m
}

// result steps over a reply's first field if that is a result and a list, and otherwise stays where it is.
func (s *scanner) result(m Message) {
	if kind, id, ok := s.field(); !ok || kind != thrift.LIST || id != 0 {
		s.at = m.body
		return
	}
	kind, count := s.kind(), s.size()
	for range count {
		start := s.at
		if s.skip(kind, 2); s.err != nil {
			return
		}
		m.Bytes = s.data[:s.at]
		s.arrived(Arrival{Head: m, Item: Value{s.data, kind, start}, Expected: int64(count) * int64(s.at-start)})
	}
}
