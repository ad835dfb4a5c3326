package config

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/gateway"
)

// InMemory is the result cache of a gateway that runs alone.
const InMemory = "memory"

// Results holds the result cache's settings.
type Results struct {
	// Place is empty, InMemory or the URL of a Redis.
	Place   string
	Options gateway.ResultCache
}

// Flags defines the settings.
func (r *Results) Flags(flags *pflag.FlagSet) {
	one(flags, &r.Place, "result-cache", "memory|URL", "", parseResultPlace, "answer repeated queries from results kept here: memory, or redis://host:port for several gateways")
	many(flags, &r.Options.Catalogs, "result-catalog", "NAME", parseEngineName, "cache what is read from this catalog of Trino's, which must be on --catalog")
	one(flags, &r.Options.MaxBytes, "result-max-size", "SIZE", "8MiB", parseResultSize, "keep no larger result")
	one(flags, &r.Options.MaxAge, "result-max-age", "DURATION", "15m", parseResultAge, "serve no result for longer than this after its query began")
	one(flags, &r.Options.MemoryBytes, "result-memory", "SIZE", "256MiB", parseSize, "hold this much of the results being served, and keep as much again with --result-cache memory")
	one(flags, &r.Options.Settle, "result-settle", "DURATION", "2s", parseDuration, "keep no result that began so soon after a change; cover the coordinators' own caches of metadata and listings")
	many(flags, &r.Options.Functions, "result-function", "NAME", parseEngineName, "take this function of a plug-in for deterministic")
}

func parseResultPlace(text string) (string, error) {
	if strings.EqualFold(text, InMemory) {
		return InMemory, nil
	}
	if _, err := parseRedisURL(text); err != nil {
		return "", errors.New("want memory, redis://host:port, or rediss://host:port for TLS")
	}
	return text, nil
}

func parseEngineName(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" || strings.ContainsAny(text, `., "`) {
		return "", errors.New("want one name, without quotes or dots")
	}
	return strings.ToLower(text), nil
}

// parseResultSize keeps a result small enough to reach Redis within one call's timeout.
func parseResultSize(text string) (int64, error) {
	size, err := parseSize(text)
	if err != nil || size < 4<<10 || size > 64<<20 {
		return 0, errors.New("want a size from 4KiB to 64MiB")
	}
	return size, nil
}

func parseResultAge(text string) (time.Duration, error) {
	age, err := parseDuration(text)
	if err != nil || age < time.Second {
		return 0, errors.New("want a duration of a second or more, such as 15m")
	}
	return age, nil
}
