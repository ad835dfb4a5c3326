package message

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// Message is a call or a reply that has been checked from end to end.
type Message struct {
	Type     thrift.TMessageType
	Name     string
	Sequence uint32
	// Bytes has no frame around it.
	Bytes []byte
	body  int
}

// StartsMessage reports whether two bytes or more begin as the strict binary protocol does.
func StartsMessage(data []byte) bool { return data[0] == 0x80 && data[1] == 0x01 }

// Parse takes bytes that hold one message and nothing else.
func Parse(data []byte) (Message, error) {
	s := scanner{data: data}
	m := s.message()
	if s.at < len(data) {
		s.fail(fmt.Errorf("%w: its frame holds more", ErrMalformed))
	}
	return m, s.err
}

// New makes a message of a struct's bytes.
func New(kind thrift.TMessageType, name string, sequence uint32, body []byte) Message {
	header := binary.BigEndian.AppendUint32(appendText([]byte{0x80, 0x01, 0, byte(kind)}, name), sequence)
	return Message{Type: kind, Name: name, Sequence: sequence, Bytes: append(header, body...), body: len(header)}
}

// Failure answers a call with a TApplicationException, which no client takes for a missing object.
func Failure(call Message, text string) Message {
	body := append(appendText([]byte{thrift.STRING, 0, 1}, text), thrift.I32, 0, 2, 0, 0, 0, thrift.INTERNAL_ERROR, thrift.STOP)
	return New(thrift.EXCEPTION, call.Name, call.Sequence, body)
}

func appendText(to []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint32(to, uint32(len(text))), text...)
}

// Body is the struct of a call's arguments, or of a reply's result.
func (m Message) Body() Value { return Value{data: m.Bytes, kind: thrift.STRUCT, at: m.body} }

// BodyBytes are those of Body.
func (m Message) BodyBytes() []byte { return m.Bytes[m.body:] }

// Succeeded reports whether a reply holds a result or nothing, and not an exception.
func (m Message) Succeeded() bool {
	s := m.Body().scanner()
	_, id, _ := s.field()
	return m.Type == thrift.REPLY && id == 0
}

// Edit replaces a string that was found in the same bytes.
type Edit struct {
	Old Value
	New string
}

// Edited returns a copy with another sequence number, and with edits that are in the order of the bytes.
func (m Message) Edited(sequence uint32, edits []Edit) Message {
	m.Bytes, m.Sequence = m.edit(0, edits), sequence
	binary.BigEndian.PutUint32(m.Bytes[m.body-4:], sequence)
	return m
}

// After returns what follows the bytes that have been sent, with edits that lie there. Unless none have,
// it is good only for sending on, unframed.
func (m Message) After(sent int, edits []Edit) Message {
	if len(edits) == 0 {
		m.Bytes = m.Bytes[sent:]
	} else {
		m.Bytes = m.edit(sent, edits)
	}
	return m
}

func (m Message) edit(from int, edits []Edit) []byte {
	size := len(m.Bytes) - from
	for _, edit := range edits {
		size += len(edit.New) - len(edit.Old.Text())
	}
	edited := make([]byte, 0, size)
	for _, edit := range edits {
		edited = appendText(append(edited, m.Bytes[from:edit.Old.at]...), edit.New)
		from = edit.Old.at + 4 + len(edit.Old.Text())
	}
	return append(edited, m.Bytes[from:]...)
}

// Value is a place in a Message. The zero Value is absent. Asked for what its type does not have, a
// Value gives nothing.
type Value struct {
	data []byte
	kind thrift.TType
	at   int
}

func (v Value) scanner() scanner { return scanner{data: v.data, at: v.at} }

// Present reports whether there is such a value.
func (v Value) Present() bool { return v.kind != thrift.STOP }

// Bytes are the value as it is encoded.
func (v Value) Bytes() []byte {
	s := v.scanner()
	s.skip(v.kind, 0)
	return v.data[v.at:s.at]
}

// Text is a string's content.
func (v Value) Text() []byte {
	if v.kind != thrift.STRING {
		return nil
	}
	return v.data[v.at+4:][:binary.BigEndian.Uint32(v.data[v.at:])]
}

// IsTrue reports whether the value is a bool that is set.
func (v Value) IsTrue() bool { return v.kind == thrift.BOOL && v.data[v.at] != 0 }

// Fields yields a struct's fields by id.
func (v Value) Fields(yield func(int16, Value) bool) {
	if v.kind != thrift.STRUCT {
		return
	}
	s := v.scanner()
	for kind, id, ok := s.field(); ok && yield(id, Value{v.data, kind, s.at}); kind, id, ok = s.field() {
		s.skip(kind, 0)
	}
}

// Field follows field ids down through structs.
func (v Value) Field(path ...int16) Value {
	if len(path) == 0 {
		return v
	}
	for id, field := range v.Fields {
		if id == path[0] {
			return field.Field(path[1:]...)
		}
	}
	return Value{}
}

// Items yields the items of a list or set, and any other value once, as itself.
func (v Value) Items(yield func(Value) bool) {
	if v.kind != thrift.LIST && v.kind != thrift.SET {
		_ = v.Present() && yield(v)
		return
	}
	s := v.scanner()
	kind := s.kind()
	for n := s.size(); n > 0 && yield(Value{v.data, kind, s.at}); n-- {
		s.skip(kind, 0)
	}
}

// Entries yields a map's keys and values.
func (v Value) Entries(yield func(key, value Value) bool) {
	if v.kind != thrift.MAP {
		return
	}
	s := v.scanner()
	keyKind, valueKind := s.kind(), s.kind()
	for n := s.size(); n > 0; n-- {
		key := Value{v.data, keyKind, s.at}
		s.skip(keyKind, 0)
		if !yield(key, Value{v.data, valueKind, s.at}) {
			return
		}
		s.skip(valueKind, 0)
	}
}

// Strings yields every string at any depth, in the order of the bytes, and whether it is a list's item.
func (v Value) Strings() iter.Seq2[Value, bool] {
	return func(yield func(Value, bool) bool) {
		s := v.scanner()
		s.strings(v.kind, false, yield)
	}
}

func (s *scanner) strings(kind thrift.TType, isItem bool, yield func(Value, bool) bool) bool {
	switch kind {
	case thrift.STRUCT:
		for kind, _, ok := s.field(); ok; kind, _, ok = s.field() {
			if !s.strings(kind, false, yield) {
				return false
			}
		}
	case thrift.LIST, thrift.SET, thrift.MAP:
		kinds := []thrift.TType{s.kind(), 0}[:1]
		if kind == thrift.MAP {
			kinds = append(kinds, s.kind())
		}
		for range s.size() {
			if slices.ContainsFunc(kinds, func(item thrift.TType) bool { return !s.strings(item, kind != thrift.MAP, yield) }) {
				return false
			}
		}
	default:
		if kind == thrift.STRING && !yield(Value{s.data, kind, s.at}, isItem) {
			return false
		}
		s.skip(kind, 0)
	}
	return true
}
