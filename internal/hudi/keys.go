package hudi

import (
	"net/url"
	"slices"
	"strings"
)

// keyGenerator is the way in which a writer makes record keys and folder names of a row.
type keyGenerator int

const (
	unknownKeys keyGenerator = iota
	// plainKeys print the values.
	plainKeys
	// timestampKeys reformat the partition field.
	timestampKeys
	// customKeys choose between those two for each field.
	customKeys
)

func keyGeneratorOf(class, kind string) keyGenerator {
	name := strings.TrimSuffix(strings.ToUpper(kind), "_AVRO")
	if class != "" {
		name = strings.ToUpper(strings.NewReplacer("org.apache.hudi.keygen.", "", "Avro", "", "KeyGenerator", "").Replace(class))
	}
	switch name {
	case "SIMPLE", "COMPLEX", "NON_PARTITION", "NONPARTITIONED":
		return plainKeys
	case "TIMESTAMP", "TIMESTAMPBASED":
		return timestampKeys
	case "CUSTOM":
		return customKeys
	}
	return unknownKeys
}

// setPartitionFields takes names, which a custom generator follows with ":SIMPLE" or ":TIMESTAMP".
func (c *Config) setPartitionFields(fields []string) {
	for _, field := range fields {
		name, kind, _ := strings.Cut(field, ":")
		c.PartitionFields = append(c.PartitionFields, name)
		if c.keyGenerator == plainKeys || c.keyGenerator == customKeys && strings.EqualFold(kind, "simple") {
			c.plainFields = append(c.plainFields, name)
		}
	}
}

// PartitionValues returns the column values that a partition's path spells, as the writer printed them.
// It leaves out a field in doubt: one that was reformatted, or that may be null or empty.
func (c Config) PartitionValues(partition string) map[string]string {
	names := []string{partition} // a lone field's value may hold slashes
	if len(c.PartitionFields) > 1 {
		names = strings.Split(partition, "/")
	}
	if len(names) != len(c.PartitionFields) {
		return nil
	}
	values := map[string]string{}
	for i, field := range c.PartitionFields {
		value, sure := names[i], slices.Contains(c.plainFields, field)
		if sure && c.hiveStyle {
			value, sure = strings.CutPrefix(value, field+"=")
		}
		if sure && c.urlEncoded {
			var err error
			value, err = url.PathUnescape(value)
			sure = err == nil
		}
		// Before Hudi 0.12, the folder of nulls was "default".
		if sure && value != "" && value != "__HIVE_DEFAULT_PARTITION__" && value != "default" {
			values[field] = value
		}
	}
	return values
}

// RecordKeys returns each way in which writers spell the key of a row that has these values in its
// RecordKeyFields, or nil if that cannot be told. Releases differ on whether a lone field is named.
func (c Config) RecordKeys(values ...string) []string {
	if c.keyGenerator == unknownKeys || len(values) == 0 || len(values) != len(c.RecordKeyFields) || slices.Contains(values, "") {
		return nil
	}
	named := make([]string, len(values))
	for i, value := range values {
		named[i] = c.RecordKeyFields[i] + ":" + value
	}
	if len(values) == 1 {
		return []string{values[0], named[0]}
	}
	return []string{strings.Join(named, ",")}
}
