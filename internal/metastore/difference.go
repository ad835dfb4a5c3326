package metastore

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

// The names of the fields in a lake.Difference. They are stored.
const (
	locationField   = "location"
	parameterPrefix = "parameter "
	storagePrefix   = "storage field "
	ownPrefix       = "field "

	ddlTime      = "transient_lastDdlTime"
	ddlTimeField = parameterPrefix + ddlTime
)

// dataFields change when a writer changes the files.
var dataFields = []string{locationField, parameterPrefix + "numFiles", parameterPrefix + "totalSize", parameterPrefix + "numRows"}

// ownFields are those that an alter replaces, besides the storage and the parameters: the times, and
// a table's owner, retention and type.
func (o object) ownFields() []int16 {
	if o.storage == tableStorage {
		return []int16{3, 4, 5, 6, 12}
	}
	return []int16{4, 5}
}

// keptParameters leaves out a flag that the metastore removes from whatever passes through it.
func (o object) keptParameters() map[string]string {
	parameters := o.otherParameters()
	delete(parameters, "DO_NOT_UPDATE_STATS")
	return parameters
}

// values returns, by field, all that an alter replaces except the tags.
func (o object) values() map[string]any {
	values := make(map[string]any, 24)
	for key, value := range o.keptParameters() {
		values[parameterPrefix+key] = value
	}
	for _, field := range o.fields {
		if slices.Contains(o.ownFields(), field.ID) {
			values[ownPrefix+strconv.Itoa(int(field.ID))] = field.Value
		}
	}
	for _, field := range wire.Get[wire.Struct](o.fields, o.storage) {
		if field.ID == storageLocation {
			values[locationField] = field.Value
		} else {
			values[storagePrefix+strconv.Itoa(int(field.ID))] = field.Value
		}
	}
	return values
}

// spell gives equal text for a field's equal values. The metastore's ways of reading an entry differ
// in the order of maps, in the spelling of a location, and in whether an empty field is there at all.
func spell(field string, value any) string {
	if text, isText := value.(string); isText && strings.HasPrefix(field, parameterPrefix) {
		return strconv.Quote(text)
	} else if isText && field == locationField {
		if location, err := lake.ParseLocation(text); err == nil {
			return strings.Clone(string(location))
		}
	}
	var parts []string
	switch value := value.(type) {
	case string:
		if value != "" {
			return strconv.Quote(value)
		}
	case wire.Struct:
		for _, inner := range value {
			if text := spell("", inner.Value); text != "" {
				parts = append(parts, strconv.Itoa(int(inner.ID))+":"+text)
			}
		}
		slices.Sort(parts)
	case wire.List:
		for _, item := range value.Items {
			parts = append(parts, spell("", item))
		}
	case wire.Map:
		for i, key := range value.Keys {
			parts = append(parts, spell("", key)+"="+spell("", value.Values[i]))
		}
		slices.Sort(parts)
	default:
		if value != nil && !reflect.ValueOf(value).IsZero() {
			return fmt.Sprintf("%#v", value)
		}
	}
	if parts == nil {
		return ""
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// differences returns what an alter changed besides the tags, ordered by field.
func differences(before, after object) (found []lake.Difference, err error) {
	was, is := before.values(), after.values()
	if _, had := was[ddlTimeField]; !had {
		delete(is, ddlTimeField) // the metastore's doing
	}
	for field := range is {
		if _, had := was[field]; !had {
			was[field] = nil
		}
	}
	for field, value := range was {
		if reflect.DeepEqual(value, is[field]) {
			continue
		}
		difference := lake.Difference{Field: field, Before: spell(field, value), After: spell(field, is[field])}
		if difference.Before == difference.After {
			continue
		}
		if value != nil {
			buffer := thrift.NewTMemoryBuffer()
			if err := (wire.Struct{{ID: 1, Value: value}}).Write(context.Background(), thrift.NewTBinaryProtocolConf(buffer, nil)); err != nil {
				return nil, err
			}
			difference.Value = buffer.Bytes()
		}
		found = append(found, difference)
	}
	slices.SortFunc(found, func(a, b lake.Difference) int { return strings.Compare(a.Field, b.Field) })
	return found, nil
}

// digests stand for all that a writer may change: as it is, and without the time of the last DDL.
// The times of creation and access are left out, since they may be the metastore's doing.
func (o object) digests() (digests [2]uint64) {
	values := o.values()
	stamp, _ := values[ddlTimeField].(string)
	for _, field := range []string{ddlTimeField, ownPrefix + "4", ownPrefix + "5"} {
		delete(values, field)
	}
	tag, ttl := o.tags().Parameters()
	bare := xxh3.HashStringSeed(tag, xxh3.HashString(ttl))
	for field, value := range values {
		if text := spell(field, value); text != "" {
			bare += xxh3.HashStringSeed(text, xxh3.HashString(field)) // a sum needs no order
		}
	}
	if stamp != "" && stamp != "0" {
		return [2]uint64{xxh3.HashStringSeed(stamp, bare), bare}
	}
	return [2]uint64{bare, bare}
}

// dataDigest stands for the dataFields.
func (o object) dataDigest() uint64 {
	parameters := wire.StringMap(o.fields, o.parameters)
	digest := xxh3.HashString(string(o.location()))
	for _, field := range dataFields[1:] {
		digest = xxh3.HashStringSeed(parameters[strings.TrimPrefix(field, parameterPrefix)], digest)
	}
	return digest
}

// restored returns the object with one field as it was before a difference.
func (o object) restored(difference lake.Difference) (object, error) {
	var held wire.Struct
	if difference.Value != nil {
		buffer := thrift.NewTMemoryBuffer()
		_, _ = buffer.Write(difference.Value)
		if err := held.Read(context.Background(), thrift.NewTBinaryProtocolConf(buffer, nil)); err != nil {
			return o, fmt.Errorf("the stored %s: %w", difference.Field, err)
		}
	}
	put := func(into wire.Struct, id int16) wire.Struct {
		if len(held) == 0 {
			return slices.DeleteFunc(slices.Clone(into), func(field wire.Field) bool { return field.ID == id })
		}
		return into.With(id, held[0].Value)
	}
	if key, isParameter := strings.CutPrefix(difference.Field, parameterPrefix); isParameter {
		parameters := wire.StringMap(o.fields, o.parameters)
		if parameters[key] = wire.Get[string](held, 1); len(held) == 0 {
			delete(parameters, key)
		}
		o.fields = o.fields.With(o.parameters, wire.MapOf(parameters))
		return o, nil
	}
	id, err := int64(storageLocation), error(nil)
	if difference.Field != locationField {
		id, err = strconv.ParseInt(difference.Field[strings.LastIndexByte(difference.Field, ' ')+1:], 10, 16)
	}
	if strings.HasPrefix(difference.Field, ownPrefix) {
		o.fields = put(o.fields, int16(id))
	} else {
		o.fields = o.fields.With(o.storage, put(wire.Get[wire.Struct](o.fields, o.storage), int16(id)))
	}
	return o, err
}
