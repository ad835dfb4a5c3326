package guards

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Guard names a guard in settings, logs and metrics.
type Guard string

const (
	// Memory blocks what failed for memory, and Scan what read too much.
	Memory Guard = "memory"
	Scan   Guard = "scan"
	// Repeat throttles a fingerprint, and User a user.
	Repeat Guard = "repeat"
	User   Guard = "user"
	// Slow tags heavy queries and backfills.
	Slow Guard = "slow"
)

var everyGuard = []Guard{Memory, Scan, Repeat, User, Slow}

// ParseGuards reads a guard's name, or "all".
func ParseGuards(text string) ([]Guard, error) {
	switch guard := Guard(strings.ToLower(strings.TrimSpace(text))); {
	case guard == "all":
		return slices.Clone(everyGuard), nil
	case slices.Contains(everyGuard, guard):
		return []Guard{guard}, nil
	}
	return nil, errors.New("want memory, scan, repeat, user, slow or all")
}

// Settings hold limits, each of which is off at zero.
type Settings struct {
	// MemoryBlock and ScanBlock are how long a fingerprint is refused.
	MemoryBlock, ScanBlock time.Duration
	ScanLimit              int64
	// BlockPerUser keeps a block, or a heavy mark, to the user whose query caused it.
	BlockPerUser bool

	// RepeatRate and UserRate are in queries a minute. The user "" stands for all who are not named.
	RepeatRate            int
	UserRate, UserRunning map[string]int

	// SlowTag is the client tag for what matches Slow, is heavy, or is a backfill.
	SlowTag string
	Slow    []Match
	// A fingerprint is heavy for HeavyFor after a run that passed HeavyScan or HeavyCPU.
	HeavyScan          int64
	HeavyCPU, HeavyFor time.Duration
	// A backfill is one user's run of one fingerprint for more than BackfillDays days within an hour, all
	// of them more than BackfillAge ago.
	BackfillDays int
	BackfillAge  time.Duration

	Exempt  []Match
	LogOnly []Guard
}

func (s Settings) enforces(guard Guard) bool { return !slices.Contains(s.LogOnly, guard) }

// lasts is how long a guard's marks last, and zero if it makes none.
func (s Settings) lasts(guard Guard) time.Duration {
	switch {
	case guard == Memory:
		return s.MemoryBlock
	case guard == Scan && s.ScanLimit > 0:
		return s.ScanBlock
	case guard == Slow && s.SlowTag != "":
		return s.HeavyFor
	}
	return 0
}

func limitOf(limits map[string]int, user string) int {
	if limit, named := limits[user]; named {
		return limit
	}
	return limits[""]
}

// Match picks queries by one of "fingerprint", "user", "source" and "tag".
type Match struct{ By, Value string }

var fingerprintForm = regexp.MustCompile(`^[0-9a-f]{16}$`)

// ParseFingerprint accepts either letter case.
func ParseFingerprint(text string) (string, error) {
	if folded := strings.ToLower(strings.TrimSpace(text)); fingerprintForm.MatchString(folded) {
		return folded, nil
	}
	return "", fmt.Errorf("%.40q is no fingerprint, which is 16 hexadecimal digits", text)
}

// ParseMatch reads KEY=VALUE.
func ParseMatch(text string) (match Match, err error) {
	by, value, _ := strings.Cut(text, "=")
	match = Match{strings.ToLower(strings.TrimSpace(by)), strings.TrimSpace(value)}
	switch {
	case match.Value == "" || !slices.Contains([]string{"fingerprint", "user", "source", "tag"}, match.By):
		err = errors.New("want fingerprint=, user=, source= or tag=, and a value")
	case match.By == "fingerprint":
		match.Value, err = ParseFingerprint(match.Value)
	}
	return match, err
}
