package wire

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/thrift/lib/go/thrift"
)

const (
	maxDepth = 64
	// maxValues bounds the memory that a message takes: one byte of it can become forty here.
	maxValues = 1 << 24
)

// source counts the values of one message.
type source struct {
	thrift.TProtocol
	values int
	// visit, if set, takes the structs of the outermost lists.
	visit func(Struct) error
}

// Read implements thrift.TStruct.
func (s *Struct) Read(ctx context.Context, in thrift.TProtocol) (err error) {
	*s, err = readStruct(ctx, &source{TProtocol: in}, 0)
	return err
}

// ReadEach is Read, except that each struct in an outermost list goes to visit as it arrives, and is not kept.
func (s *Struct) ReadEach(ctx context.Context, in thrift.TProtocol, visit func(Struct) error) (err error) {
	*s, err = readStruct(ctx, &source{TProtocol: in, visit: visit}, 0)
	return err
}

// ParseJSON reads a struct in Thrift's JSON protocol, as notification messages hold them.
func ParseJSON(text string) (s Struct, err error) {
	buffer := thrift.NewTMemoryBufferLen(len(text))
	buffer.WriteString(text)
	err = s.Read(context.Background(), thrift.NewTJSONProtocol(buffer))
	return s, err
}

func readValue(ctx context.Context, in *source, kind thrift.TType, depth int) (any, error) {
	if depth > maxDepth {
		return nil, errors.New("thrift value is nested too deeply")
	}
	if in.values++; in.values > maxValues {
		return nil, fmt.Errorf("thrift message holds more than %d values", maxValues)
	}
	switch kind {
	case thrift.BOOL:
		return in.ReadBool(ctx)
	case thrift.BYTE:
		return in.ReadByte(ctx)
	case thrift.I16:
		return in.ReadI16(ctx)
	case thrift.I32:
		return in.ReadI32(ctx)
	case thrift.I64:
		return in.ReadI64(ctx)
	case thrift.DOUBLE:
		return in.ReadDouble(ctx)
	case thrift.STRING:
		return in.ReadString(ctx)
	case thrift.UUID:
		return in.ReadUUID(ctx)
	case thrift.STRUCT:
		return readStruct(ctx, in, depth)
	case thrift.LIST, thrift.SET:
		return readList(ctx, in, kind == thrift.SET, depth)
	case thrift.MAP:
		return readMap(ctx, in, depth)
	default:
		return nil, fmt.Errorf("unknown thrift type %d", kind)
	}
}

func readStruct(ctx context.Context, in *source, depth int) (Struct, error) {
	if _, err := in.ReadStructBegin(ctx); err != nil {
		return nil, err
	}
	s := Struct{}
	for {
		_, kind, id, err := in.ReadFieldBegin(ctx)
		if err != nil {
			return nil, err
		}
		if kind == thrift.STOP {
			return s, in.ReadStructEnd(ctx)
		}
		value, err := readValue(ctx, in, kind, depth+1)
		if err != nil {
			return nil, err
		}
		if err := in.ReadFieldEnd(ctx); err != nil {
			return nil, err
		}
		s = append(s, Field{ID: id, Value: value})
	}
}

// Containers grow as their items arrive: a stated size is not to be trusted with an allocation.
func readList(ctx context.Context, in *source, isSet bool, depth int) (List, error) {
	begin, end := in.ReadListBegin, in.ReadListEnd
	if isSet {
		begin, end = in.ReadSetBegin, in.ReadSetEnd
	}
	kind, size, err := begin(ctx)
	if err != nil {
		return List{}, err
	}
	list := List{IsSet: isSet, Type: kind}
	for range size {
		if in.visit != nil && kind == thrift.STRUCT {
			item, err := readStruct(ctx, &source{TProtocol: in.TProtocol}, depth+1)
			if err == nil {
				err = in.visit(item)
			}
			if err != nil {
				return List{}, err
			}
			continue
		}
		item, err := readValue(ctx, in, kind, depth+1)
		if err != nil {
			return List{}, err
		}
		list.Items = append(list.Items, item)
	}
	return list, end(ctx)
}

func readMap(ctx context.Context, in *source, depth int) (Map, error) {
	keyType, valueType, size, err := in.ReadMapBegin(ctx)
	if err != nil {
		return Map{}, err
	}
	pairs := Map{KeyType: keyType, ValueType: valueType}
	for range size {
		key, err := readValue(ctx, in, keyType, depth+1)
		if err != nil {
			return Map{}, err
		}
		value, err := readValue(ctx, in, valueType, depth+1)
		if err != nil {
			return Map{}, err
		}
		pairs.Keys, pairs.Values = append(pairs.Keys, key), append(pairs.Values, value)
	}
	return pairs, in.ReadMapEnd(ctx)
}
