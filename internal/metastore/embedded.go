package metastore

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/metastore/wire"
)

const maxEmbeddedDepth = 32

var embeddedTypes = map[string]thrift.TType{
	"tf": thrift.BOOL, "i8": thrift.BYTE, "i16": thrift.I16, "i32": thrift.I32, "i64": thrift.I64, "dbl": thrift.DOUBLE,
	"str": thrift.STRING, "rec": thrift.STRUCT, "lst": thrift.LIST, "set": thrift.SET, "map": thrift.MAP,
}

// embedded parses a Thrift struct inside a JSON string. Thrift's own reader would take most of a
// backlog's time, so it gets only what the quick one does not recognise.
func embedded(value gjson.Result) (wire.Struct, error) {
	if value.Type != gjson.String {
		return nil, errors.New("an object is missing")
	}
	if fields, ok := scanEmbedded(value.Str); ok {
		return fields, nil
	}
	fields, err := wire.ParseJSON(value.Str)
	if err != nil {
		return nil, fmt.Errorf("an object is malformed: %w", err)
	}
	return fields, nil
}

// scanEmbedded reads Thrift's JSON protocol exactly as Hive writes it: no spaces, doubles or keys other than text.
func scanEmbedded(text string) (_ wire.Struct, ok bool) {
	s := scanner{rest: text}
	fields := s.fields(0)
	return fields, !s.failed && s.rest == ""
}

type scanner struct {
	rest   string
	failed bool
}

func (s *scanner) check(ok bool) {
	if !ok {
		s.rest, s.failed = "", true
	}
}

func (s *scanner) takes(token string) (taken bool) {
	s.rest, taken = strings.CutPrefix(s.rest, token)
	return taken
}

func (s *scanner) expect(token string) { s.check(s.takes(token)) }

func (s *scanner) number(bits int) int64 {
	end := 0
	for end < len(s.rest) && (s.rest[end] == '-' || s.rest[end]-'0' < 10) {
		end++
	}
	number, err := strconv.ParseInt(s.rest[:end], 10, bits)
	s.rest = s.rest[end:]
	s.check(err == nil)
	return number
}

func (s *scanner) text() (text string) {
	s.check(strings.HasPrefix(s.rest, `"`))
	for end, plain := 1, true; end < len(s.rest); end++ {
		switch c := s.rest[end]; {
		case c == '"':
			quoted := s.rest[:end+1]
			if s.rest = s.rest[end+1:]; plain {
				return quoted[1:end]
			}
			var unquoted string
			s.check(json.Unmarshal([]byte(quoted), &unquoted) == nil)
			return unquoted
		case c == '\\':
			end, plain = end+1, false
		case c < ' ' || c > '~':
			plain = false
		}
	}
	s.check(false)
	return ""
}

func (s *scanner) kind() thrift.TType {
	kind, known := embeddedTypes[s.text()]
	s.check(known)
	return kind
}

func (s *scanner) fields(depth int) wire.Struct {
	fields := make(wire.Struct, 0, 4)
	for s.expect("{"); !s.failed && !s.takes("}"); s.expect("}") {
		if len(fields) > 0 {
			s.expect(",")
		}
		s.expect(`"`)
		id := int16(s.number(16))
		s.expect(`":{`)
		kind := s.kind()
		s.expect(":")
		fields = append(fields, wire.Field{ID: id, Value: s.value(kind, depth+1)})
	}
	return fields
}

func (s *scanner) size() int64 {
	s.expect(",")
	size := s.number(32)
	s.check(size >= 0)
	return size
}

func (s *scanner) value(kind thrift.TType, depth int) any {
	s.check(depth < maxEmbeddedDepth)
	switch kind {
	case thrift.STRING:
		return s.text()
	case thrift.BOOL:
		isSet := s.takes("1")
		s.check(isSet || s.takes("0"))
		return isSet
	case thrift.I32:
		return int32(s.number(32))
	case thrift.I64:
		return s.number(64)
	case thrift.STRUCT:
		return s.fields(depth)
	case thrift.LIST:
		s.expect("[")
		list := wire.List{Type: s.kind()}
		for left := s.size(); left > 0 && !s.failed; left-- {
			s.expect(",")
			list.Items = append(list.Items, s.value(list.Type, depth+1))
		}
		s.expect("]")
		return list
	case thrift.MAP:
		return s.pairs(depth)
	default:
		s.check(false)
		return nil
	}
}

func (s *scanner) pairs(depth int) (pairs wire.Map) {
	s.expect("[")
	pairs.KeyType = s.kind()
	s.expect(",")
	pairs.ValueType = s.kind()
	left := s.size()
	s.check(left == 0 || pairs.KeyType == thrift.STRING)
	for s.expect(",{"); left > 0 && !s.failed; left-- {
		if pairs.Keys != nil {
			s.expect(",")
		}
		pairs.Keys = append(pairs.Keys, s.text())
		s.expect(":")
		pairs.Values = append(pairs.Values, s.value(pairs.ValueType, depth+1))
	}
	s.expect("}]")
	return pairs
}
