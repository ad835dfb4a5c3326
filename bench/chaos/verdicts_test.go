//go:build e2e && linux

package chaos

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// The operations that some fault excuses. Any other must never fail.
const (
	readCached, overwriteCached   = "read " + cached, "overwrite " + cached
	readProxied, overwriteProxied = "read " + proxied, "overwrite " + proxied
	fetches                       = "list and GET"
	overrides                     = "pin, ban or clear"
)

// verdicts knows which operations may fail when, and counts how they ended.
type verdicts struct {
	mu sync.Mutex
	// excusedUntil is far ahead while a fault lasts, and then the time of its end.
	excusedUntil map[string]time.Time
	done, failed map[string]int
	// lastRight is when the last query began that a catalog answered rightly.
	lastRight  map[string]time.Time
	violations int
}

func newVerdicts() *verdicts {
	return &verdicts{excusedUntil: map[string]time.Time{}, done: map[string]int{}, failed: map[string]int{}, lastRight: map[string]time.Time{}}
}

// excuse lets the operations fail that overlap the time until end is called.
func (v *verdicts) excuse(operations []string) (end func()) {
	until := func(at time.Time) {
		v.mu.Lock()
		defer v.mu.Unlock()
		for _, operation := range operations {
			v.excusedUntil[operation] = at
		}
	}
	until(time.Now().Add(24 * time.Hour))
	return func() { until(time.Now()) }
}

// settle takes the outcome of an operation that has just ended, and says whether it succeeded.
func (r *run) settle(operation string, began time.Time, err error) bool {
	r.mu.Lock()
	isExcused := began.Before(r.excusedUntil[operation])
	if err == nil {
		r.done[operation]++
	} else {
		r.failed[operation]++
	}
	r.mu.Unlock()
	if err != nil && !isExcused {
		r.violate("%s, begun at %s, failed with no excuse: %v", operation, began.Format(clock), err)
	}
	return err == nil
}

// violate prints, since go test holds a benchmark's log back and cuts it short.
func (r *run) violate(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.violations++
	say("VIOLATION: "+format, args...)
	r.b.Fail()
}

func (v *verdicts) noteRight(catalog string, began time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.lastRight[catalog] = began
}

func (v *verdicts) isRightSince(at time.Time) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.lastRight[cached].After(at) && v.lastRight[proxied].After(at)
}

// failures counts those of some operations, or of all.
func (v *verdicts) failures(operations ...string) (sum int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for operation, count := range v.failed {
		if len(operations) == 0 || slices.Contains(operations, operation) {
			sum += count
		}
	}
	return sum
}

const clock = "15:04:05.000"

func say(format string, args ...any) {
	fmt.Printf("%s %s\n", time.Now().Format(clock), fmt.Sprintf(format, args...))
}
