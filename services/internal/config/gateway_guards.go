package config

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/gateway"
)

// Guards holds the settings of the gateway's guards.
type Guards struct{ gateway.GuardSettings }

// Flags defines the settings.
func (g *Guards) Flags(flags *pflag.FlagSet) {
	one(flags, &g.MemoryBlock, "guard-memory-block", "DURATION", "1h", parseMarkPeriod, "refuse for this long what failed for memory; 0 refuses nothing")
	one(flags, &g.ScanLimit, "guard-scan-limit", "SIZE", "30TB", parseScanSize, "cancel a query that scans more; 0 sets no limit")
	one(flags, &g.ScanBlock, "guard-scan-block", "DURATION", "1d", parseMarkPeriod, "refuse for this long what passed the scan limit; 0 refuses nothing")
	one(flags, &g.BlockPerUser, "guard-block-scope", "SCOPE", "everyone", func(text string) (bool, error) {
		scope, err := oneOf("everyone", "user")(text)
		return scope == "user", err
	}, "a block holds for everyone, or only for the user whose query caused it")

	one(flags, &g.RepeatRate, "guard-repeat-rate", "N", "30", parseAllowance, "let one fingerprint run this often in a minute; 0 sets no limit")
	g.UserRate = byUser(flags, "guard-user-rate", 600, "let a user begin this many queries in a minute")
	g.UserRunning = byUser(flags, "guard-user-running", 100, "let a user run this many queries at once")

	one(flags, &g.SlowTag, "guard-slow-tag", "TAG", "slow", parseClientTag, `the client tag for heavy queries and backfills; "" tags nothing`)
	many(flags, &g.Slow, "guard-slow", "KEY=VALUE", gateway.ParseMatch, "give the slow tag to this fingerprint=, user=, source= or tag=")
	one(flags, &g.HeavyScan, "guard-heavy-scan", "SIZE", "1TB", parseScanSize, "a fingerprint is heavy after a run that scans more; 0 ignores scans")
	one(flags, &g.HeavyCPU, "guard-heavy-cpu", "DURATION", "10h", parseDuration, "a fingerprint is heavy after a run that takes more CPU time; 0 ignores it")
	one(flags, &g.HeavyFor, "guard-heavy-for", "DURATION", "7d", parseMarkPeriod, "a fingerprint stays heavy for this long")
	one(flags, &g.BackfillDays, "guard-backfill-days", "N", "10", parseAllowance, "a backfill runs one fingerprint for more old days than this in an hour; 0 finds none")
	one(flags, &g.BackfillAge, "guard-backfill-age", "DURATION", "7d", parseDuration, "a day is old after this long")

	many(flags, &g.Exempt, "guard-exempt", "KEY=VALUE", gateway.ParseMatch, "no guard applies to this fingerprint=, user=, source= or tag=")
	flags.Var(&value{placeholder: "GUARD", list: true, store: func(text string) error {
		guards, err := gateway.ParseGuards(text)
		g.LogOnly = append(g.LogOnly, guards...)
		return err
	}}, "guard-log-only", "only log and count what this guard would do: memory, scan, repeat, user, slow or all; may be repeated")
}

// byUser defines a limit that may be for one user. The user "" stands for the others.
func byUser(flags *pflag.FlagSet, name string, byDefault int, usage string) map[string]int {
	limits := map[string]int{"": byDefault}
	flags.Var(&value{placeholder: "[USER=]N", list: true, store: func(text string) (err error) {
		equals := strings.LastIndexByte(text, '=')
		limits[strings.TrimSpace(text[:max(equals, 0)])], err = parseAllowance(text[equals+1:])
		return err
	}}, name, usage+"; 0 sets no limit; may be repeated (default: "+strconv.Itoa(byDefault)+")")
	return limits
}

// parseAllowance has a ceiling, since each query of an allowance is remembered.
func parseAllowance(text string) (int, error) {
	count, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || count < 0 || count > 100_000 {
		return 0, errors.New("want a whole number from 0 to 100000")
	}
	return count, nil
}

// parseScanSize refuses a number whose unit was forgotten, which would block every query that reads a table.
func parseScanSize(text string) (int64, error) {
	if number, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && number > 0 && number < 1000 {
		return 0, errors.New("want a size with its unit, such as 30TB")
	}
	return parseSize(text)
}

func parseMarkPeriod(text string) (time.Duration, error) {
	period, err := parseDuration(text)
	if err != nil || period > 0 && period < time.Second {
		return 0, errors.New("want 0, or a duration of a second or more, such as 1h")
	}
	return period, nil
}

var clientTag = regexp.MustCompile(`^[\w.:-]{0,64}$`)

func parseClientTag(text string) (string, error) {
	if !clientTag.MatchString(text) {
		return "", errors.New("want up to 64 letters, digits, dots, colons, dashes and underscores")
	}
	return text, nil
}

// Estimate holds the gateway's own settings for its estimates. It shares --remote with the tagger.
type Estimate struct{ Catalogs []string }

// Flags defines the settings.
func (e *Estimate) Flags(flags *pflag.FlagSet) {
	many(flags, &e.Catalogs, "estimate-catalog", "NAME", parseText, "an engine's catalog whose tables are in --catalog (default: any)")
}
