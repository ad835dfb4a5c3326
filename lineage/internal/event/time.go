package event

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// maxEpochSeconds is in the year 5138 as seconds and in 1973 as milliseconds, so a count tells its unit.
const maxEpochSeconds = 1e11

func parseTime(field, text string) (time.Time, error) {
	// Python writes a space before the hour, and Jackson an offset with no colon.
	spelling := strings.Replace(strings.ToUpper(text), " ", "T", 1)
	parsed, err := time.Parse(time.RFC3339, spelling)
	if err != nil {
		parsed, err = time.Parse("2006-01-02T15:04:05Z0700", spelling)
	}
	if err != nil || parsed.Unix() <= 0 {
		return parsed, fmt.Errorf("%q must be a time with a zone, such as 2026-12-01T10:00:00Z, not %.40q", field, text)
	}
	return parsed.UTC(), nil
}

// parseInstant takes a Java Instant in the spellings of the JSON libraries: PrestoDB leaves the choice
// to each site's listener.
func parseInstant(field string, value jsontext.Value) (time.Time, error) {
	var seconds float64
	switch value.Kind() {
	case '"':
		var text string
		if err := decode(value, &text); err != nil {
			return time.Time{}, err
		}
		return parseTime(field, text)
	case '0':
		seconds, _ = strconv.ParseFloat(string(value), 64)
		for range 3 { // milliseconds, microseconds, nanoseconds
			if seconds >= maxEpochSeconds {
				seconds /= 1000
			}
		}
	case '{':
		var parts struct{ EpochSecond, Nano, Seconds, Nanos float64 }
		if decode(value, &parts) == nil {
			seconds = parts.EpochSecond + parts.Seconds + (parts.Nano+parts.Nanos)/1e9
		}
	}
	if !(seconds >= 1 && seconds < maxEpochSeconds) {
		return time.Time{}, fmt.Errorf(`%q must be a time with a zone, a count since 1970, or {"epochSecond":…,"nano":…}`, field)
	}
	return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC(), nil
}

func isSet(value jsontext.Value) bool { return len(value) > 0 && value.Kind() != 'n' }
