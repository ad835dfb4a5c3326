package api

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/thermocline/thermocline/services/internal/operate"
)

// fields returns a pointer to each field of a request, by its name in JSON.
func fields(request any) map[string]any {
	found, value := map[string]any{}, reflect.ValueOf(request).Elem()
	for _, field := range reflect.VisibleFields(value.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			found[name] = value.FieldByIndex(field.Index).Addr().Interface()
		}
	}
	return found
}

func encodeQuery[Request any](request Request) url.Values {
	query := url.Values{}
	for name, field := range fields(&request) {
		value := reflect.ValueOf(field).Elem()
		if value.IsZero() {
			continue
		}
		switch value := value.Interface().(type) {
		case []string:
			query[name] = value
		case time.Time:
			query.Set(name, value.Format(time.RFC3339Nano))
		default:
			query.Set(name, fmt.Sprint(value))
		}
	}
	return query
}

// decodeQuery refuses an unknown name, since a misspelt filter would pass for none.
func decodeQuery(text string, request any) error {
	query, err := url.ParseQuery(text)
	if err != nil {
		return operate.Errorf(operate.Invalid, "the query cannot be read: %.200s", err)
	}
	known := fields(request)
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if known[name] == nil {
			return operate.Errorf(operate.Invalid, "%.100q is no parameter of this route, which takes %s", name, slices.Sorted(maps.Keys(known)))
		}
		if err := setField(known[name], query[name]); err != nil {
			return operate.Errorf(operate.Invalid, "%s: %v", name, err)
		}
	}
	return nil
}

func setField(field any, texts []string) (err error) {
	if list, isList := field.(*[]string); isList {
		*list = texts
		return nil
	}
	if len(texts) > 1 {
		return errors.New("it is given twice")
	}
	var want string
	text := texts[0]
	switch field := field.(type) {
	case *string:
		*field = text
	case *int:
		*field, err = strconv.Atoi(text)
		want = "a whole number"
	case *bool:
		*field, err = strconv.ParseBool(text)
		want = "true or false"
	case *time.Time:
		*field, err = time.Parse(time.RFC3339, strings.ToUpper(text))
		want = "a time such as 2026-12-01T10:00:00Z, with any + written as %2B"
	default:
		panic(fmt.Sprintf("a query cannot hold a %T", field))
	}
	if err != nil {
		return errors.New("want " + want)
	}
	return nil
}
