package policy

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thermocline/thermocline/internal/lake"
)

// NoBudget selects the plain rule.
const NoBudget = -1

// Mode says how far a cluster's plan is carried out.
type Mode string

const (
	// Observe only plans.
	Observe Mode = "observe"
	// Local caches, with the tags in the store alone.
	Local Mode = "local"
	// Publish also writes the tags to the catalog.
	Publish Mode = "publish"
)

// Settings are one cluster's. Their JSON is stored.
type Settings struct {
	Mode    Mode    `json:"mode"`
	MinHeat float64 `json:"min_heat"`
	// Budget is in bytes, or NoBudget.
	Budget int64     `json:"budget"`
	Always []Pattern `json:"always,omitempty"`
	Never  []Pattern `json:"never,omitempty"`
	Quotas []Quota   `json:"quotas,omitempty"`
	// Reads of what lies under a Remote location count RemoteWeight times.
	Remote       []lake.Location `json:"remote,omitempty"`
	RemoteWeight float64         `json:"remote_weight,omitempty"`
}

// String spells the settings that choose partitions, as flags.
func (s Settings) String() string {
	flags := fmt.Sprintf("--min-heat %g", s.MinHeat)
	if s.Budget != NoBudget {
		flags += " --budget " + size(s.Budget)
	}
	for _, pattern := range s.Always {
		flags += " --always " + string(pattern)
	}
	for _, pattern := range s.Never {
		flags += " --never " + string(pattern)
	}
	for _, quota := range s.Quotas {
		flags += fmt.Sprintf(" --quota %s=%s", quota.Pattern, size(quota.Bytes))
	}
	for _, location := range s.Remote {
		flags += " --remote " + string(location)
	}
	return flags
}

func size(bytes int64) string { return strings.ReplaceAll(humanize.IBytes(uint64(bytes)), " ", "") }

// Quota bounds the bytes of all that matches a pattern, together.
type Quota struct {
	Pattern Pattern `json:"pattern"`
	Bytes   int64   `json:"bytes"`
}

// Pattern is DB[.TABLE[/PARTITION]], with the wildcards of path.Match in each part. A partition
// pattern may stop short of the last keys.
type Pattern string

// ParsePattern folds the names as the metastore does.
func ParsePattern(text string) (Pattern, error) {
	table, partition, _ := strings.Cut(text, "/")
	database, name, hasTable := strings.Cut(strings.ToLower(table), ".")
	if !hasTable {
		name = "*"
	}
	pattern := database + "." + name
	for part := range strings.SplitSeq(partition, "/") {
		if key, value, named := strings.Cut(part, "="); named {
			pattern += "/" + strings.ToLower(key) + "=" + value
		} else if part != "" {
			pattern += "/" + part
		}
	}
	if _, err := path.Match(pattern, ""); err != nil || database == "" || name == "" {
		return "", errors.New("want DB, DB.TABLE or DB.TABLE/PARTITION, where * and ? are wildcards")
	}
	return Pattern(pattern), nil
}

// Matches reports whether a partition falls under the pattern.
func (p Pattern) Matches(partition lake.Partition) bool {
	parts := strings.SplitAfterN(partition.String()+"/", "/", strings.Count(string(p), "/")+2)
	matches, _ := path.Match(string(p)+"/", strings.Join(parts[:len(parts)-1], ""))
	return matches
}

// Touches reports whether any partition of a table could match.
func (p Pattern) Touches(table lake.Table) bool {
	pattern, _, _ := strings.Cut(string(p), "/")
	return Pattern(pattern).Matches(table.Partition(lake.Unpartitioned))
}

// Table returns the one table that a pattern without wildcards in its names is about.
func (p Pattern) Table() (_ lake.Table, isLiteral bool) {
	pattern, _, _ := strings.Cut(string(p), "/")
	database, name, _ := strings.Cut(pattern, ".")
	return lake.NewTable(database, name), !strings.ContainsAny(pattern, `*?[\`)
}

func firstMatch(patterns []Pattern, partition lake.Partition) (Pattern, bool) {
	if i := slices.IndexFunc(patterns, func(p Pattern) bool { return p.Matches(partition) }); i >= 0 {
		return patterns[i], true
	}
	return "", false
}

// Verdict is what overrides and rules say of a partition, before any heat is looked at.
type Verdict struct {
	Pinned, Banned bool
	// Expires is when a pin ends.
	Expires time.Time
	Reason  string
}

// Judge lets the newest override that covers the partition decide, and else the rules, "never" first.
// The overrides must be oldest first.
func (s Settings) Judge(key Key, overrides []lake.Override, now time.Time) Verdict {
	for _, override := range slices.Backward(overrides) {
		if override.Covers(key.Cluster, key.Partition) && override.Expires.After(now) {
			return Verdict{Pinned: !override.Ban, Banned: override.Ban, Expires: override.Expires, Reason: override.String()}
		}
	}
	if pattern, matches := firstMatch(s.Never, key.Partition); matches {
		return Verdict{Banned: true, Reason: "the rule never " + string(pattern)}
	}
	if pattern, matches := firstMatch(s.Always, key.Partition); matches {
		return Verdict{Pinned: true, Expires: lake.Never, Reason: "the rule always " + string(pattern)}
	}
	return Verdict{}
}

func (s Settings) weight(location lake.Location) float64 {
	for _, remote := range s.Remote {
		if _, under := remote.Rel(location); under {
			return s.RemoteWeight
		}
	}
	return 1
}
