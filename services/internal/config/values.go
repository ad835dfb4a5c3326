package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
	"github.com/xhit/go-str2duration/v2"

	"github.com/thermocline/thermocline/internal/lake"
)

// value is a flag that is parsed as it is set, so that an error can say where the text came from.
type value struct {
	text, placeholder string
	// texts has all that a list was given.
	texts []string
	list  bool
	store func(string) error
	// secret is set for the one setting whose URL may hold a password.
	secret bool
}

func (v *value) String() string { return v.text }
func (v *value) Type() string   { return v.placeholder }
func (v *value) Set(text string) error {
	if !v.secret && holdsPassword(text) {
		return errPassword
	}
	if v.text = text; v.list {
		v.texts = append(v.texts, text)
	}
	return v.store(text)
}

// Texts returns what a flag was last given, or all that a list was.
func Texts(flag *pflag.Flag) []string {
	if isList(flag) {
		return flag.Value.(*value).texts
	}
	return []string{flag.Value.String()}
}

func isList(flag *pflag.Flag) bool {
	v, ok := flag.Value.(*value)
	return ok && v.list
}

// one defines a flag, whose default is parsed like any other text.
func one[T any](flags *pflag.FlagSet, target *T, name, placeholder, byDefault string, parse func(string) (T, error), usage string) {
	v := &value{placeholder: placeholder, store: func(text string) (err error) {
		*target, err = parse(text)
		return err
	}}
	if byDefault != "" {
		if err := v.Set(byDefault); err != nil {
			panic(fmt.Sprintf("the default of --%s: %v", name, err))
		}
	}
	flags.Var(v, name, usage)
}

// many defines a flag that may be repeated.
func many[T any](flags *pflag.FlagSet, target *[]T, name, placeholder string, parse func(string) (T, error), usage string) {
	flags.Var(&value{placeholder: placeholder, list: true, store: func(text string) error {
		item, err := parse(text)
		*target = append(*target, item)
		return err
	}}, name, usage+"; may be repeated")
}

func parseText(text string) (string, error) { return text, nil }

func parseCluster(text string) (string, error) { return text, lake.CheckCluster(text) }

func oneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if text = strings.ToLower(text); !slices.Contains(choices, text) {
			return "", fmt.Errorf("want one of %s", strings.Join(choices, ", "))
		}
		return text, nil
	}
}

func parseTime(text string) (time.Time, error) {
	parsed, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	if err != nil || parsed.Unix() <= 0 || parsed.Year() > 9000 {
		return parsed, errors.New("want a time with a zone, such as 2026-12-01T10:00:00Z")
	}
	return parsed.UTC(), nil
}

func parseDuration(text string) (time.Duration, error) {
	duration, err := str2duration.ParseDuration(strings.ToLower(text))
	if err != nil || duration < 0 {
		return 0, errors.New("want a duration, such as 90s or 7d")
	}
	return duration, nil
}

func parseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 {
		return 0, errors.New("want a size, such as 512MiB or 2TiB")
	}
	return int64(size), nil
}

func numberFrom(least float64, what string) func(string) (float64, error) {
	return func(text string) (float64, error) {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) || number < least {
			return 0, fmt.Errorf("want %s, %g or more", what, least)
		}
		return number, nil
	}
}

var parseWriteRate = numberFrom(1, "a number of writes a second")

func parseAddress(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return "", errors.New("want HOST:PORT")
	}
	return text, nil
}

func parseAddresses(text string) (addresses []string, err error) {
	for part := range strings.SplitSeq(text, ",") {
		address, err := parseAddress(strings.TrimSpace(part))
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

func parseURL(text string) (string, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", errors.New("want http://host:port or https://host:port")
	}
	if parsed.User != nil || parsed.RawQuery != "" {
		return "", errors.New("want a URL with no user and no query, which would show in logs and pages")
	}
	return strings.TrimRight(text, "/"), nil
}
