package config

import (
	"errors"
	"time"

	"github.com/spf13/pflag"
)

// Invalidator holds the invalidator's own settings.
type Invalidator struct {
	SweepPeriod, TimelinePeriod, ReconcilePeriod time.Duration
	SweepPace                                    float64
}

// Flags defines the settings.
func (i *Invalidator) Flags(flags *pflag.FlagSet) {
	one(flags, &i.SweepPeriod, "sweep-period", "DURATION", "5m", parsePeriod,
		"list each tagged location this often, to find changes that nobody reports; 0 never does, and then no Alluxio copy is vouched for")
	one(flags, &i.SweepPace, "sweep-pace", "N", "50", numberFrom(1, "a number of listings a second"),
		"the most listings, of 1,000 files each, that the sweep asks for in a second")
	one(flags, &i.TimelinePeriod, "timeline-period", "DURATION", "5s", parsePeriod,
		"look at each tagged Hudi table's timeline this often; 0 never does, and its commits are then seen only if a query reports them")
	one(flags, &i.ReconcilePeriod, "reconcile-period", "DURATION", "1d", parsePeriod,
		"check all tags, locations and caches this often; 0 does so only when events may have been missed")
}

func parsePeriod(text string) (time.Duration, error) {
	period, err := parseDuration(text)
	if err != nil || period > 0 && period < time.Second {
		return 0, errors.New("want 0, or a duration of a second or more, such as 90s or 7d")
	}
	return period, nil
}
