// Package rows carries rows from Parquet files to new ones, unchanged. It handles physical values
// and levels alone, and copies the schema's bytes, so it keeps even the types that it does not know.
package rows

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// Shape is a file's schema.
type Shape struct {
	// Columns are the leaves, in the order of a row's values.
	Columns []Column

	root     *node
	elements []format.SchemaElement
	// encoded is the schema as the footer has it.
	encoded []byte
}

// Column is a leaf of a schema.
type Column struct {
	// Name has dots between the names of the groups above it.
	Name  string
	Order Order

	path                   []string
	kind                   parquet.Kind
	length                 int
	maxRepeat, maxDefine   int
	dictionaryInSourceFile bool
}

// Repeats reports whether the column lies in a list or a map.
func (c Column) Repeats() bool { return c.maxRepeat > 0 }

// Find returns the index of a column, or -1. Letter case counts only where it has to.
func (s *Shape) Find(name string) (int, error) {
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		matches := func(c Column) bool { return same(c.Name, name) }
		if first := slices.IndexFunc(s.Columns, matches); first >= 0 {
			if slices.ContainsFunc(s.Columns[first+1:], matches) {
				return -1, fmt.Errorf("more than one column could be meant by %q", name)
			}
			return first, nil
		}
	}
	return -1, nil
}

// Identity is equal for schemas that differ in nothing but the name of their root.
func (s *Shape) Identity() string {
	protocol, rest := compact(s.encoded)
	_, _, _ = protocol.ReadListBegin(context.Background()) // schemaSpan has read all of it
	_ = protocol.Skip(context.Background(), thrift.STRUCT)
	return rest.String()
}

func shapeOf(file *parquet.File, footer []byte) (*Shape, error) {
	start, end, err := schemaSpan(footer)
	if err != nil {
		return nil, err
	}
	// The copies let the rest of the footer go.
	shape := &Shape{encoded: slices.Clone(footer[start:end]), elements: slices.Clone(file.Metadata().Schema)}
	for i := range shape.elements {
		shape.elements[i].Name = strings.Clone(shape.elements[i].Name)
	}
	next := 0
	shape.root = shape.grow(file.Root(), nil, &next)
	if len(shape.Columns) == 0 {
		return nil, errors.New("it has no columns")
	}
	for _, group := range file.Metadata().RowGroups[:min(1, len(file.Metadata().RowGroups))] {
		for i, chunk := range group.Columns {
			shape.Columns[i].dictionaryInSourceFile = slices.Contains(chunk.MetaData.Encoding, format.RLEDictionary) ||
				slices.Contains(chunk.MetaData.Encoding, format.PlainDictionary) //nolint:staticcheck // old files have it
		}
	}
	return shape, nil
}

// grow walks the columns in the order of the schema's elements.
func (s *Shape) grow(from *parquet.Column, path []string, next *int) *node {
	element := &s.elements[*next]
	*next++
	grown := &node{name: element.Name, repetition: element.RepetitionType.V, column: -1}
	if from.Leaf() {
		grown.column = len(s.Columns)
		s.Columns = append(s.Columns, Column{
			Name: strings.Join(path, "."), Order: orderOf(element), path: path, kind: parquet.Kind(element.Type.V),
			length: int(element.TypeLength.V), maxRepeat: from.MaxRepetitionLevel(), maxDefine: from.MaxDefinitionLevel(),
		})
	}
	for _, child := range from.Columns() {
		grown.children = append(grown.children, s.grow(child, append(slices.Clip(path), s.elements[*next].Name), next))
	}
	return grown
}

// schemaSpan finds the list of schema elements in a footer.
func schemaSpan(footer []byte) (start, end int, err error) {
	const schemaField = 2
	ctx := context.Background()
	protocol, rest := compact(footer)
	for {
		_, kind, id, err := protocol.ReadFieldBegin(ctx)
		if start = len(footer) - rest.Len(); err == nil {
			err = protocol.Skip(ctx, kind)
		}
		if err != nil {
			return 0, 0, fmt.Errorf("find the schema in the footer: %w", err)
		}
		if id == schemaField {
			return start, len(footer) - rest.Len(), nil
		}
	}
}

func compact(data []byte) (*thrift.TCompactProtocol, *thrift.TMemoryBuffer) {
	rest := thrift.NewTMemoryBufferLen(len(data))
	_, _ = rest.Write(data) // it cannot fail
	return thrift.NewTCompactProtocolConf(rest, nil), rest
}

// node is a schema's tree, without its logical types.
type node struct {
	name       string
	repetition format.FieldRepetitionType
	children   []*node
	column     int
}

// field gives the writer a node. The library's own groups would sort their fields by name.
type field struct {
	parquet.Node
	of     *node
	fields []parquet.Field
}

func (n *node) field(leaf func(column int) parquet.Node) field {
	if n.column >= 0 {
		return field{Node: leaf(n.column), of: n}
	}
	group := field{Node: parquet.Group{}, of: n}
	for _, child := range n.children {
		group.fields = append(group.fields, child.field(leaf))
	}
	return group
}

func (f field) Name() string                      { return f.of.name }
func (f field) Fields() []parquet.Field           { return f.fields }
func (f field) Optional() bool                    { return f.of.repetition == format.Optional }
func (f field) Repeated() bool                    { return f.of.repetition == format.Repeated }
func (f field) Required() bool                    { return f.of.repetition == format.Required }
func (f field) Value(reflect.Value) reflect.Value { return reflect.Value{} }
