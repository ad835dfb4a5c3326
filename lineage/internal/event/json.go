package event

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/thermocline/thermocline/internal/lake"
)

// A repeated key or a stray byte in a plan is no reason to lose an event. The names that we keep are
// checked by checkText.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.MatchCaseInsensitiveNames(true))

// decode checks the syntax of all the text, also of the fields that the target lacks. It words its
// own errors, since the library's quote values.
func decode(data []byte, target any) error {
	err := json.Unmarshal(data, target, lenient)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("not JSON: %w, at byte %d", syntax.Err, syntax.ByteOffset)
	}
	mismatch, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	got := map[jsontext.Kind]string{'"': "string", '0': "number", 't': "boolean", 'f': "boolean", '[': "array", '{': "object"}[mismatch.JSONKind]
	if mismatch.JSONPointer == "" {
		return fmt.Errorf("an event must be an object, not a JSON %s", got)
	}
	return fmt.Errorf("%.100q must be %s, not this JSON %s", fieldPath(mismatch.JSONPointer), wanted(mismatch.GoType), got)
}

func wanted(target reflect.Type) string {
	if target != nil {
		switch target.Kind() {
		case reflect.String:
			return "a string"
		case reflect.Int64:
			return "a whole number"
		case reflect.Bool:
			return "true or false"
		case reflect.Slice:
			return "an array"
		}
	}
	return "an object"
}

// fieldPath spells "/reads/0/bytes" as "reads[0].bytes".
func fieldPath(pointer jsontext.Pointer) string {
	var path strings.Builder
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			path.WriteString("[" + token + "]")
		} else {
			path.WriteString("." + token)
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}

// present is a field of any type, of which only matters that it is there and not null.
type present bool

func (p *present) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*p = decoder.PeekKind() != 'n'
	return decoder.SkipValue()
}

// whole is an integer as JSON Schema has it, for which 1e3 and 1000.0 are as good as 1000.
type whole int64

func (w *whole) UnmarshalJSON(text []byte) error {
	exact, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil && string(text) != "null" {
		number, err := strconv.ParseFloat(string(text), 64)
		if err != nil || number != math.Trunc(number) || math.Abs(number) >= math.MaxInt64 {
			return strconv.ErrSyntax
		}
		exact = int64(number)
	}
	*w = whole(exact)
	return nil
}

// orUnknown takes a size that may be absent.
func (w *whole) orUnknown() int64 {
	if w == nil || *w < 0 {
		return lake.UnknownBytes
	}
	return int64(*w)
}
