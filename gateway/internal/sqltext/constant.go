package sqltext

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// constant is a string, a float64 or a time.Time.
type constant any

// constantOf works out literals, and the usual ways to write a recent date. It returns nil for all else.
func constantOf(s span, now time.Time) constant {
	// Intervals are added from the left: x - INTERVAL '1' DAY.
	var intervals []span
	for n := len(s); n > 4 && s[n-4].isAny("+", "-") && s[n-3].is("interval"); n = len(s) {
		s, intervals = s[:n-4], append(intervals, s[n-4:])
	}
	value := simpleConstant(s, now)
	for i := len(intervals) - 1; i >= 0; i-- {
		amount, _ := intervals[i][2].value('\\')
		value = shift(value, intervals[i][3].name(), asNumber(intervals[i][0].source+amount))
	}
	return value
}

func simpleConstant(s span, now time.Time) constant {
	switch first := s.at(0); {
	case len(s) == 1 && first.kind == number:
		return asNumber(first.source)
	case len(s) == 1 && first.kind == text:
		if value, ok := first.value('\\'); ok {
			return value
		}
	case len(s) == 1 && first.is("("):
		return constantOf(first.inner, now)
	case len(s) == 1 && first.is("current_date"):
		return convert(now, "date")
	case len(s) == 1 && first.isAny("current_timestamp", "localtimestamp"):
		return now
	case len(s) == 1 && first.isAny("true", "false"):
		return first.name()
	case len(s) == 2 && first.is("-") && s[1].kind == number:
		return asNumber("-" + s[1].source)
	case len(s) == 2 && first.kind == word && s[1].kind == text:
		return convert(simpleConstant(s[1:], now), first.name())
	case len(s) == 2 && first.kind == word && s[1].is("("):
		return called(first.name(), s[1].inner, now)
	}
	return nil
}

var (
	mysqlFormat = strings.NewReplacer("%Y", "2006", "%m", "01", "%d", "02", "%H", "15")
	jodaFormat  = strings.NewReplacer("yyyy", "2006", "YYYY", "2006", "MM", "01", "dd", "02", "HH", "15")
)

func called(function string, inner span, now time.Time) constant {
	if function == "cast" || function == "try_cast" {
		as := inner.index("as")
		return convert(constantOf(inner[:as], now), inner.at(as+1).name())
	}
	var arguments [3]constant
	for i, argument := range inner.split(",") {
		if i < len(arguments) {
			arguments[i] = constantOf(argument, now)
		}
	}
	switch function {
	case "now":
		return now
	case "date", "from_iso8601_date":
		return convert(arguments[0], "date")
	case "date_add":
		unit, _ := arguments[0].(string)
		return shift(arguments[2], strings.ToLower(unit), arguments[1])
	case "date_format":
		return format(arguments[0], arguments[1], mysqlFormat)
	case "format_datetime":
		return format(arguments[0], arguments[1], jodaFormat)
	}
	return nil
}

func format(moment, pattern constant, toLayout *strings.Replacer) constant {
	at, isTime := moment.(time.Time)
	written, isText := pattern.(string)
	layout := toLayout.Replace(written)
	if !isTime || !isText || strings.Trim(layout, "01256-/_ ") != "" {
		return nil
	}
	return at.Format(layout)
}

func shift(moment constant, unit string, amount constant) constant {
	at, isTime := moment.(time.Time)
	n, isNumber := amount.(float64)
	if !isTime || !isNumber {
		return nil
	}
	switch unit {
	case "hour":
		return at.Add(time.Duration(n) * time.Hour)
	case "day":
		return at.AddDate(0, 0, int(n))
	case "week":
		return at.AddDate(0, 0, 7*int(n))
	case "month":
		return at.AddDate(0, int(n), 0)
	case "year":
		return at.AddDate(int(n), 0, 0)
	}
	return nil
}

// convert is CAST.
func convert(value constant, to string) constant {
	written, isText := value.(string)
	switch to {
	case "date", "timestamp":
		if isText {
			value = asTime(written)
		}
		if at, isTime := value.(time.Time); isTime && to == "date" {
			return at.Truncate(24 * time.Hour)
		} else if isTime {
			return at
		}
	case "varchar":
		if at, isTime := value.(time.Time); isTime && at.Equal(at.Truncate(24*time.Hour)) {
			return at.Format(time.DateOnly)
		} else if isText {
			return written
		}
	case "tinyint", "smallint", "int", "integer", "bigint":
		if isText {
			return asNumber(written)
		} else if _, isNumber := value.(float64); isNumber {
			return value
		}
	}
	return nil
}

func asNumber(written string) constant {
	if n, err := strconv.ParseFloat(written, 64); err == nil {
		return n
	}
	return nil
}

func asTime(written string) constant {
	layout := time.DateTime
	if len(written) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	if at, err := time.Parse(layout, written); err == nil {
		return at
	}
	return nil
}

// compare reads a partition's value as the constant's type. A castTo of "date" drops its time of day.
func compare(written, castTo string, with constant) (order int, comparable bool) {
	switch with := with.(type) {
	case string:
		return strings.Compare(written, with), true
	case float64:
		n, isNumber := asNumber(written).(float64)
		return cmp.Compare(n, with), isNumber
	case time.Time:
		at, isTime := convert(written, cmp.Or(castTo, "timestamp")).(time.Time)
		return at.Compare(with), isTime
	}
	return 0, false
}

// NewestDate returns the latest date that the statement spells out, as in '2026-12-01' or 20261201.
func (s Statement) NewestDate() (newest time.Time, found bool) {
	for _, l := range []lexer{{s.Text}, {s.Arguments}} {
		for t := l.next(); t.kind != end; t = l.next() {
			written, layout := strings.Trim(t.source, "'"), time.DateOnly
			if len(written) == len("20060102") {
				layout = "20060102"
			}
			if t.kind != text && t.kind != number || len(written) < len(layout) {
				continue
			}
			if day, err := time.Parse(layout, written[:len(layout)]); err == nil && day.Year() >= 2000 && day.After(newest) {
				newest, found = day, true
			}
		}
	}
	return newest, found
}
