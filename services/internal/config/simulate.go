package config

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// Simulation holds the settings of a replay.
type Simulation struct {
	Rules
	Events
	Storage
	// Sizes are the budgets to try, by cluster. The key "" is for all the others.
	Sizes     map[string][]int64
	PlanEvery time.Duration
	HTML      string
}

// Flags defines the settings.
func (s *Simulation) Flags(flags *pflag.FlagSet) {
	s.Rules.Flags(flags)
	s.Events.Flags(flags)
	s.Storage.Flags(flags)
	s.Sizes = map[string][]int64{}
	byCluster(flags, "budget", "SIZE", parseBudget, func(cluster string, bytes int64) { s.Sizes[cluster] = append(s.Sizes[cluster], bytes) },
		"the cache sizes to try, separated by commas (default: seven that suit the log)")
	splitAtCommas(flags.Lookup("budget").Value.(*value))
	one(flags, &s.PlanEvery, "plan-every", "DURATION", "1d", parsePlanInterval, "the time between plans")
	one(flags, &s.HTML, "html", "FILE", "", parseText, "also draw the curves on a page that needs no other file")
}

func splitAtCommas(v *value) {
	store := v.store
	v.store = func(text string) error {
		for part := range strings.SplitSeq(text, ",") {
			if err := store(strings.TrimSpace(part)); err != nil {
				return err
			}
		}
		return nil
	}
}

func parseBudget(text string) (int64, error) {
	if size, err := parseSize(text); err != nil || size > 0 {
		return size, err
	}
	return 0, errors.New("want a size above zero")
}

func parsePlanInterval(text string) (time.Duration, error) {
	if every, err := parseDuration(text); err != nil || every >= 10*time.Minute && every <= 7*24*time.Hour {
		return every, err
	}
	return 0, errors.New("want a duration from 10m to 7d")
}
