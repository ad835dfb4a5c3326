// Package wire holds Thrift structs without knowing their IDL. Generated code drops the fields that it
// does not know, so writing back what it read would erase those of a newer or patched metastore.
package wire

import (
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// Struct is a struct's fields, in the order read.
type Struct []Field

// Field holds a bool, int8, int16, int32, int64, float64, string (binary too), thrift.Tuuid, Struct,
// List or Map.
type Field struct {
	ID    int16
	Value any
}

// List is a list or a set.
type List struct {
	IsSet bool
	Type  thrift.TType
	Items []any
}

// Map holds Keys and Values in step.
type Map struct {
	KeyType, ValueType thrift.TType
	Keys, Values       []any
}

// Get returns a field's value, or the zero value if it is absent or of another type.
func Get[T any](s Struct, id int16) T {
	for _, field := range s {
		if value, ok := field.Value.(T); ok && field.ID == id {
			return value
		}
	}
	var zero T
	return zero
}

// Items returns the items of a list field that are of type T.
func Items[T any](s Struct, id int16) (items []T) {
	for _, item := range Get[List](s, id).Items {
		if value, ok := item.(T); ok {
			items = append(items, value)
		}
	}
	return items
}

// StringMap returns a map<string,string> field. It is never nil.
func StringMap(s Struct, id int16) map[string]string {
	field, pairs := Get[Map](s, id), map[string]string{}
	for i := range field.Keys {
		key, _ := field.Keys[i].(string)
		pairs[key], _ = field.Values[i].(string)
	}
	return pairs
}

// With returns a copy of s in which one field has a new value.
func (s Struct) With(id int16, value any) Struct {
	others := slices.DeleteFunc(slices.Clone(s), func(field Field) bool { return field.ID == id })
	return append(others, Field{ID: id, Value: value})
}

// ListOf returns a list of strings or structs.
func ListOf[T string | Struct](items ...T) List {
	var zero T
	list := List{Type: typeOf(zero)}
	for _, item := range items {
		list.Items = append(list.Items, item)
	}
	return list
}

// MapOf returns a map<string,string>.
func MapOf(pairs map[string]string) Map {
	result := Map{KeyType: thrift.STRING, ValueType: thrift.STRING}
	for key, value := range pairs {
		result.Keys, result.Values = append(result.Keys, key), append(result.Values, value)
	}
	return result
}
