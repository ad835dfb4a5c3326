package columns

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// maxSize is beyond any file, and small enough that sums of a few sizes cannot overflow.
const maxSize = 1 << 56

// message is encoded protobuf. It is read in place, so nothing that it claims is ever allocated.
type message []byte

// scan yields each field's number and type with its encoded value, and reports whether it reached the end.
// Groups count as damage: ORC has none, and skipping them recurses.
func (m message) scan(yield func(protowire.Number, protowire.Type, []byte) bool) bool {
	for len(m) > 0 {
		number, kind, tag := protowire.ConsumeTag(m)
		if tag < 0 || kind == protowire.StartGroupType {
			return false
		}
		length := protowire.ConsumeFieldValue(number, kind, m[tag:])
		if length < 0 || !yield(number, kind, m[tag:tag+length]) {
			return false
		}
		m = m[tag+length:]
	}
	return true
}

func (m message) isSound() bool {
	return m.scan(func(protowire.Number, protowire.Type, []byte) bool { return true })
}

// each yields the strings or the messages of a field.
func (m message) each(field protowire.Number) iter.Seq[message] {
	return func(yield func(message) bool) {
		m.scan(func(number protowire.Number, kind protowire.Type, value []byte) bool {
			if number != field || kind != protowire.BytesType {
				return true
			}
			content, _ := protowire.ConsumeBytes(value)
			return yield(content)
		})
	}
}

func (m message) first(field protowire.Number) message {
	for value := range m.each(field) {
		return value
	}
	return nil
}

// numbers yields the integers of a field, packed or not.
func (m message) numbers(field protowire.Number) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		m.scan(func(number protowire.Number, kind protowire.Type, value []byte) bool {
			if number != field {
				return true
			}
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			for len(value) > 0 {
				integer, length := protowire.ConsumeVarint(value)
				if length < 0 || !yield(integer) {
					return false
				}
				value = value[length:]
			}
			return true
		})
	}
}

// size returns an integer field, cut to maxSize, or zero if it is absent.
func (m message) size(field protowire.Number) (size int64) {
	for integer := range m.numbers(field) {
		size = int64(min(integer, maxSize))
	}
	return size
}
