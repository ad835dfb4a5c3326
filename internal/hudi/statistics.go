package hudi

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/avro"
)

const (
	statisticsIndex = "column_stats"
	// keySeed is Hudi's 0xDABADABA, as Java widens it.
	keySeed = 0xFFFFFFFFDABADABA
	// hashLength is that of what hashName returns.
	hashLength = 12
	maxScale   = 76
)

// Date counts days from 1970-01-01.
type Date int32

// Statistics are what the metadata table says of one column of one base file.
//
// Hudi merges them from the file's row groups, and takes one without statistics for zeros or for nulls.
// So a float's bounds may be false if the file has a NaN, and a string's if it has a very long value.
type Statistics struct {
	Known bool
	// Min and Max are both nil, or both a bool, int64, float32, float64, string, []byte, *big.Rat, Date or time.Time.
	Min, Max any
	// Values counts the nulls too. Each is -1 if it is not known.
	Values, Nulls int64
	// Untyped marks the encoding from before table version 9. A timestamp there is an int64 in the unit of its
	// file, or a time.Time that is right only for a column of microseconds.
	Untyped bool
}

type storedStatistics struct {
	Column  string `avro:"columnName"`
	Min     any    `avro:"minValue"`
	Max     any    `avro:"maxValue"`
	Values  *int64 `avro:"valueCount"`
	Nulls   *int64 `avro:"nullCount"`
	Deleted bool   `avro:"isDeleted"`
	Tight   bool   `avro:"isTightBound"`
	Type    *struct {
		Ordinal int    `avro:"typeOrdinal"`
		Detail  string `avro:"additionalInfo"`
	} `avro:"valueType"`
}

// Statistics returns, for each of the columns that is indexed, a list parallel to Slices. It says nothing
// of logs, which can change any row of their slice. An error leaves the snapshot good.
func (s *Snapshot) Statistics(ctx context.Context, columns []string) (map[string][]Statistics, error) {
	if !s.FromMetadata || !slices.Contains(s.indexes, statisticsIndex) || len(columns) == 0 {
		return nil, nil
	}
	if err := s.table.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	stored, err := s.table.openIndex(ctx, s.timeline, statisticsIndex)
	s.table.turn.Release(1)
	if err != nil {
		return nil, err
	}
	// A key is the hashes of a column, a partition and a file's name.
	places := make(map[string]int, len(s.Slices))
	for i, slice := range s.Slices {
		if _, name := splitPath(slice.Base.Key); name != "" {
			places[hashName(cmp.Or(slice.Partition, rootPartition))+hashFileName(name)] = i
		}
	}
	names := map[string]string{}
	var prefixes []string
	for _, column := range columns {
		if hash := hashName(column); names[hash] == "" {
			names[hash], prefixes = column, append(prefixes, hash)
		}
	}
	found := map[string][]Statistics{}
	err = stored.replay(ctx, prefixes, func(key string, decode func(any) error) error {
		column := names[key[:hashLength]]
		place, isLive := places[key[hashLength:]]
		if !isLive {
			return nil
		}
		var record struct {
			Stored *storedStatistics `avro:"ColumnStatsMetadata"`
		}
		if decode != nil {
			if err := decode(&record); err != nil {
				return err
			}
		}
		if found[column] == nil {
			found[column] = make([]Statistics, len(s.Slices))
		}
		found[column][place].update(record.Stored, column)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func hashName(name string) string {
	hash := xxhash.NewWithSeed(keySeed)
	_, _ = hash.WriteString(name)
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, hash.Sum64()))
}

func hashFileName(name string) string {
	sum := md5.Sum([]byte(name))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// update takes in a later record. A base file never changes, so two that disagree leave nothing to go by.
func (s *Statistics) update(stored *storedStatistics, column string) {
	if stored == nil || stored.Deleted || stored.Column != column {
		*s = Statistics{}
		return
	}
	count := func(n *int64) int64 {
		if n == nil || *n < 0 {
			return -1
		}
		return *n
	}
	later := Statistics{Known: true, Values: count(stored.Values), Nulls: count(stored.Nulls), Untyped: stored.Type == nil || stored.Type.Ordinal == 0}
	low, high := stored.typed(stored.Min), stored.typed(stored.Max)
	if reflect.TypeOf(low) == reflect.TypeOf(high) {
		later.Min, later.Max = low, high
	}
	// Hudi says that all are null when Parquet has left its statistics out, which cannot be told from the truth.
	if later.Min == nil || later.Nulls >= later.Values {
		later.Nulls = -1
	}
	if s.Known && !stored.Tight && !reflect.DeepEqual(*s, later) {
		later = Statistics{Known: true, Values: -1, Nulls: -1}
	}
	*s = later
}

// The ordinals of Hudi's value types.
const (
	booleanType, fixedType, decimalType, dateType    = 2, 9, 10, 12
	millisType, microsType, nanosType                = 15, 16, 17
	localMillisType, localMicrosType, localNanosType = 18, 19, 20
)

// typed unwraps a bound, and returns nil for one that it does not understand.
func (s *storedStatistics) typed(bound any) any {
	wrapper, value := unwrap(bound)
	ordinal := 0
	if s.Type != nil {
		ordinal = s.Type.Ordinal
	}
	switch {
	case ordinal == 0 && (wrapper == "DateWrapper" || wrapper == "LocalDateWrapper"):
		ordinal = dateType
	case ordinal == 0 && wrapper == "TimestampMicrosWrapper":
		ordinal = microsType
	}
	number, isWhole := value.(int64)
	switch ordinal {
	case dateType:
		return ifTrue(isWhole, Date(number))
	case millisType, localMillisType:
		return ifTrue(isWhole, time.UnixMilli(number).UTC())
	case microsType, localMicrosType:
		return ifTrue(isWhole, time.UnixMicro(number).UTC())
	case nanosType, localNanosType:
		return ifTrue(isWhole, time.Unix(0, number).UTC())
	case decimalType:
		_, digits, _ := strings.Cut(s.Type.Detail, ",")
		scale, err := strconv.Atoi(digits)
		if unscaled, _ := value.([]byte); err == nil && scale >= 0 && scale <= maxScale && len(unscaled) > 0 {
			return avro.RatFromBytes(unscaled, scale)
		}
		return nil
	}
	if ordinal != 0 && (ordinal < booleanType || ordinal > fixedType) {
		return nil
	}
	switch value := value.(type) {
	case bool, int64, []byte, *big.Rat:
		return value
	case float32:
		return ifTrue(!math.IsNaN(float64(value)), value)
	case float64:
		return ifTrue(!math.IsNaN(value), value)
	case string:
		// From U+E000 on, Java's order of strings is not that of their bytes.
		return ifTrue(!strings.ContainsFunc(value, func(r rune) bool { return r >= 0xE000 }), value)
	}
	return nil
}

// unwrap opens a union of records that each have one field.
func unwrap(bound any) (wrapper string, value any) {
	union, _ := bound.(map[string]any)
	for name, branch := range union {
		record, _ := branch.(map[string]any)
		wrapper, value = name[strings.LastIndexByte(name, '.')+1:], record["value"]
	}
	switch narrow := value.(type) {
	case int32:
		value = int64(narrow)
	case time.Time: // where the wrapper's field has a logical type
		if value = narrow.UnixMicro(); strings.HasSuffix(wrapper, "DateWrapper") {
			value = narrow.Unix() / (24 * 60 * 60)
		}
	}
	return wrapper, value
}

func ifTrue(condition bool, value any) any {
	if !condition {
		return nil
	}
	return value
}
