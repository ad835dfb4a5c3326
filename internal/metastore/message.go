package metastore

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/lake"
)

// maxUnpacked bounds what a gzipped message may grow to.
const maxUnpacked = 256 << 20

var errNoPartition = errors.New("it does not say which partition")

// message is the JSON inside a notification, by field. A value is parsed only when it is needed.
type message map[string]gjson.Result

var unpackers = sync.Pool{New: func() any { return new(gzip.Reader) }}

func decodeMessage(format, text string) (message, error) {
	// Some listeners leave the format out. The prefix is how gzip begins in base64.
	if strings.HasPrefix(format, "gzip") || strings.HasPrefix(text, "H4sI") {
		unpacker, _ := unpackers.Get().(*gzip.Reader)
		defer unpackers.Put(unpacker)
		if err := unpacker.Reset(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text))); err != nil {
			return nil, err
		}
		var plain bytes.Buffer
		if size, err := plain.ReadFrom(io.LimitReader(unpacker, maxUnpacked)); err != nil {
			return nil, err
		} else if size == maxUnpacked {
			return nil, fmt.Errorf("it unpacks to more than %d MiB", maxUnpacked>>20)
		}
		text = plain.String()
	}
	parsed := gjson.Parse(text)
	if !parsed.IsObject() || !json.Valid([]byte(text)) { // a narrow column cuts a message short
		return nil, errors.New("it is not a whole JSON object")
	}
	return parsed.Map(), nil
}

// keys are the table's partition keys, if the message holds the table.
func (m message) keys() (keys []string) {
	columns := gjson.Get(m["tableObjJson"].Str, fmt.Sprint(tablePartitionKeys, ".lst")).Array()
	for _, column := range columns[min(2, len(columns)):] { // a list begins with its type and size
		keys = append(keys, column.Get(fmt.Sprint(fieldSchemaName, ".str")).Str)
	}
	return keys
}

// tableLocation is empty if the message does not hold the table.
func (m message) tableLocation() lake.Location {
	location, _ := lake.ParseLocation(gjson.Get(m["tableObjJson"].Str, fmt.Sprint(tableStorage, ".rec.", storageLocation, ".str")).Str)
	return location
}

func (m message) truncates() bool { return m["isTruncateOp"].Bool() }

// partitionIn returns an embedded partition with its name.
func partitionIn(value gjson.Result, keys []string) (string, object, error) {
	fields, err := embedded(value)
	if err != nil {
		return "", object{}, err
	}
	name, ok := nameOfPartition(keys, fields)
	if !ok {
		return "", object{}, errNoPartition
	}
	return name, partitionObject(fields), nil
}

// nameFromMap takes the keys in the map's own order, which is Hive's, where the table's are not known.
func nameFromMap(byKey gjson.Result, keys []string) (string, error) {
	var inOrder []string
	named := map[string]gjson.Result{}
	for key, value := range byKey.ForEach {
		inOrder, named[strings.ToLower(key.Str)] = append(inOrder, key.Str), value
	}
	if keys == nil {
		keys = inOrder
	}
	values := make([]string, len(keys))
	for i, key := range keys {
		value := named[strings.ToLower(key)]
		if value.Type != gjson.String {
			return "", errNoPartition
		}
		values[i] = value.Str
	}
	if !byKey.IsObject() || len(keys) != len(inOrder) {
		return "", errNoPartition
	}
	return lake.PartitionName(keys, values), nil
}
