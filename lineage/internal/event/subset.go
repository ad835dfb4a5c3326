package event

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/thermocline/thermocline/internal/lake"
)

const maxConditionDepth = 32

// condition is OpenLineage's description of a part of a dataset.
type condition struct {
	Type       string   `json:"type"`
	Locations  []string `json:"locations"`
	Partitions []struct {
		Identifier string         `json:"identifier"`
		Dimensions jsontext.Value `json:"dimensions"`
	} `json:"partitions"`
	Operator string     `json:"operator"`
	Left     *condition `json:"left"`
	Right    *condition `json:"right"`
}

// partitions names all that the condition selects of the table in a folder, or nothing if it cannot.
// A comparison names none, since the event does not say which columns are partition keys.
func (c *condition) partitions(folder string, depth int) (names []string) {
	if c == nil || depth == 0 {
		return nil
	}
	switch c.Type {
	case "location":
		for _, location := range c.Locations {
			names = append(names, partitionAt(folder, location))
		}
	case "partition":
		for _, partition := range c.Partitions {
			// The identifier is free text. One in Hive's form has the keys in their true order.
			name := partition.Identifier
			if _, _, err := lake.SplitPartitionName(name); err != nil {
				name = partitionOf(partition.Dimensions)
			}
			names = append(names, name)
		}
	case "binary":
		return combine(c.Operator, c.Left.partitions(folder, depth-1), c.Right.partitions(folder, depth-1))
	}
	if slices.Contains(names, "") {
		return nil
	}
	return names
}

func combine(operator string, left, right []string) []string {
	switch both := left != nil && right != nil; {
	case strings.EqualFold(operator, "AND") && both:
		slices.Sort(right)
		left = slices.DeleteFunc(left, func(name string) bool {
			_, found := slices.BinarySearch(right, name)
			return !found
		})
		return append([]string(nil), left...)
	case strings.EqualFold(operator, "AND"), strings.EqualFold(operator, "OR") && both:
		return append(left, right...)
	}
	return nil
}

// partitionAt returns the KEY=VALUE folders at the end of a location, which may name a file in them.
func partitionAt(folder, location string) string {
	if _, below, found := strings.Cut(location+"/", strings.Trim(folder, "/")+"/"); found {
		location = below
	}
	segments := strings.Split(strings.Trim(location, "/"), "/")
	isPair := func(segment string) bool { return strings.Index(segment, "=") > 0 }
	end := len(segments)
	if !isPair(segments[end-1]) {
		end--
	}
	start := end
	for start > 0 && isPair(segments[start-1]) {
		start--
	}
	return strings.Join(segments[start:end], "/")
}

// partitionOf names a partition by an object's keys, in the order in which they are written.
func partitionOf(dimensions jsontext.Value) string {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(dimensions), lenient)
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return ""
	}
	var keys, values []string
	for decoder.PeekKind() == '"' {
		key, _ := decoder.ReadToken() // the syntax has been checked
		keys = append(keys, key.String())
		switch value, _ := decoder.ReadToken(); value.Kind() {
		case '"', '0', 't', 'f':
			values = append(values, value.String())
		case 'n':
			values = append(values, "")
		default:
			return ""
		}
	}
	return lake.PartitionName(keys, values)
}
