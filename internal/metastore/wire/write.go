package wire

import (
	"context"
	"fmt"

	"github.com/apache/thrift/lib/go/thrift"
)

// Write implements thrift.TStruct.
func (s Struct) Write(ctx context.Context, out thrift.TProtocol) error {
	if err := out.WriteStructBegin(ctx, ""); err != nil {
		return err
	}
	for _, field := range s {
		if err := out.WriteFieldBegin(ctx, "", typeOf(field.Value), field.ID); err != nil {
			return err
		}
		if err := writeValues(ctx, out, field.Value); err != nil {
			return err
		}
		if err := out.WriteFieldEnd(ctx); err != nil {
			return err
		}
	}
	if err := out.WriteFieldStop(ctx); err != nil {
		return err
	}
	return out.WriteStructEnd(ctx)
}

func typeOf(value any) thrift.TType {
	switch value := value.(type) {
	case bool:
		return thrift.BOOL
	case int8:
		return thrift.BYTE
	case int16:
		return thrift.I16
	case int32:
		return thrift.I32
	case int64:
		return thrift.I64
	case float64:
		return thrift.DOUBLE
	case string:
		return thrift.STRING
	case thrift.Tuuid:
		return thrift.UUID
	case Struct:
		return thrift.STRUCT
	case Map:
		return thrift.MAP
	case List:
		if value.IsSet {
			return thrift.SET
		}
		return thrift.LIST
	default:
		return thrift.VOID
	}
}

func writeValues(ctx context.Context, out thrift.TProtocol, values ...any) (err error) {
	for _, value := range values {
		switch value := value.(type) {
		case bool:
			err = out.WriteBool(ctx, value)
		case int8:
			err = out.WriteByte(ctx, value)
		case int16:
			err = out.WriteI16(ctx, value)
		case int32:
			err = out.WriteI32(ctx, value)
		case int64:
			err = out.WriteI64(ctx, value)
		case float64:
			err = out.WriteDouble(ctx, value)
		case string:
			err = out.WriteString(ctx, value)
		case thrift.Tuuid:
			err = out.WriteUUID(ctx, value)
		case Struct:
			err = value.Write(ctx, out)
		case List:
			err = value.write(ctx, out)
		case Map:
			err = value.write(ctx, out)
		default:
			err = fmt.Errorf("%T is no thrift value", value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l List) write(ctx context.Context, out thrift.TProtocol) error {
	begin, end := out.WriteListBegin, out.WriteListEnd
	if l.IsSet {
		begin, end = out.WriteSetBegin, out.WriteSetEnd
	}
	if err := begin(ctx, l.Type, len(l.Items)); err != nil {
		return err
	}
	if err := writeValues(ctx, out, l.Items...); err != nil {
		return err
	}
	return end(ctx)
}

func (m Map) write(ctx context.Context, out thrift.TProtocol) error {
	if err := out.WriteMapBegin(ctx, m.KeyType, m.ValueType, len(m.Keys)); err != nil {
		return err
	}
	for i := range m.Keys {
		if err := writeValues(ctx, out, m.Keys[i], m.Values[i]); err != nil {
			return err
		}
	}
	return out.WriteMapEnd(ctx)
}
