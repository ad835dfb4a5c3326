package config

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
)

// Rules holds the settings of a plan that mean the same in a simulation.
type Rules struct{ policy.Options }

// Flags defines the settings.
func (r *Rules) Flags(flags *pflag.FlagSet) {
	flags.Var(&value{placeholder: "N", store: func(text string) error {
		heat, err := numberFrom(0, "a number of reads a day")(text)
		r.MinHeat = &heat
		return err
	}}, "min-heat", "tag only what has this many reads a day (default: 10, or 0 with a budget)")
	many(flags, &r.Always, "always", "PATTERN", policy.ParsePattern, "always tag DB[.TABLE[/PARTITION]], with * and ? as wildcards")
	many(flags, &r.Never, "never", "PATTERN", policy.ParsePattern, "never tag what matches")
	many(flags, &r.Quotas, "quota", "PATTERN=SIZE", parseQuota, "tag at most this much of what matches")
}

// Policy holds what decides a plan.
type Policy struct{ Rules }

// Flags defines the settings.
func (p *Policy) Flags(flags *pflag.FlagSet) {
	p.Rules.Flags(flags)
	p.Budgets, p.Modes, p.Remote = map[string]int64{}, map[string]policy.Mode{}, map[string][]lake.Location{}
	byCluster(flags, "budget", "SIZE", parseSize, func(cluster string, bytes int64) { p.Budgets[cluster] = bytes },
		"fill this much for each cluster, by forecast (default: what its cache nodes hold, unless --min-heat is set)")
	byCluster(flags, "mode", "MODE", oneOf("observe", "local", "publish"), func(cluster, mode string) { p.Modes[cluster] = policy.Mode(mode) },
		"observe only plans, local keeps the tags out of the catalog, and publish (the default) writes them there")
	byCluster(flags, "remote", "URL", lake.ParseLocation, func(cluster string, location lake.Location) { p.Remote[cluster] = append(p.Remote[cluster], location) },
		"storage that lies in another data centre")
	one(flags, &p.RemoteWeight, "remote-weight", "N", "3", numberFrom(1, "a factor"), "count a read from there this many times")
}

// byCluster defines a flag whose value may be for one cluster.
func byCluster[T any](flags *pflag.FlagSet, name, placeholder string, parse func(string) (T, error), set func(cluster string, value T), usage string) {
	flags.Var(&value{placeholder: "[CLUSTER=]" + placeholder, list: true, store: func(text string) error {
		cluster, rest, named := strings.Cut(text, "=")
		if !named || strings.Contains(cluster, ":/") {
			cluster, rest = "", text
		} else if err := lake.CheckCluster(cluster); err != nil {
			return err
		}
		parsed, err := parse(rest)
		set(cluster, parsed)
		return err
	}}, name, usage+"; may be repeated")
}

func parseQuota(text string) (quota policy.Quota, err error) {
	equals := strings.LastIndexByte(text, '=')
	if equals < 0 {
		return quota, errors.New("want PATTERN=SIZE, such as logs=500GiB")
	}
	if quota.Pattern, err = policy.ParsePattern(text[:equals]); err == nil {
		quota.Bytes, err = parseSize(text[equals+1:])
	}
	return quota, err
}

// Pin holds the settings of a pin or a ban.
type Pin struct {
	// TTL is zero for ever.
	TTL time.Duration
	By  string
}

// Flags defines the settings.
func (p *Pin) Flags(flags *pflag.FlagSet) {
	one(flags, &p.TTL, "ttl", "DURATION", "", func(text string) (time.Duration, error) {
		if ttl, err := parseDuration(text); err != nil || ttl >= time.Second {
			return ttl, err
		}
		return 0, errors.New("want a second or more")
	}, "end it after this long (default: never)")
	one(flags, &p.By, "author", "NAME", "", parseText, "who to record (default: your user and host)")
}

// Tagger holds the tagger daemon's settings.
type Tagger struct {
	Policy
	Schedule cron.Schedule
}

// Flags defines the settings.
func (t *Tagger) Flags(flags *pflag.FlagSet) {
	t.Policy.Flags(flags)
	one(flags, &t.Schedule, "schedule", "CRON", "*/10 * * * *", parseSchedule, `when to plan, after the start: five cron fields in UTC, or "@every 90s"`)
}

func parseSchedule(text string) (schedule cron.Schedule, err error) {
	const want = `want five cron fields, such as "*/10 * * * *", or "@every 10m"`
	if interval, isInterval := strings.CutPrefix(text, "@every "); isInterval {
		if every, err := parseDuration(interval); err == nil && every >= time.Second {
			return cron.Every(every), nil
		}
		return nil, errors.New("want an interval of a second or more, such as @every 10m")
	}
	defer func() {
		if recover() != nil { // the parser panics on a zone with nothing after it
			schedule, err = nil, errors.New(want)
		}
	}()
	if schedule, err = cron.ParseStandard(text); err != nil {
		return nil, fmt.Errorf("%s: %w", want, err)
	}
	if schedule.Next(time.Now().UTC()).IsZero() {
		return nil, errors.New("that day never comes")
	}
	return schedule, nil
}
