// Package versions remembers, for a bounded time, which version of each file an origin last showed.
package versions

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/thermocline/thermocline/internal/origin"
)

const (
	// maxFiles bounds the versions remembered for one origin.
	maxFiles = 500_000
	// sharedStatTimeout ends a Stat that no single caller can cancel.
	sharedStatTimeout = 30 * time.Second
)

// Tracker is an origin that learns from its own answers. Stat and List always ask the origin, and
// have recorded the answer by the time they return it. Absence is never recorded.
//
// When two questions are in flight together, nothing tells which of them the origin answered
// last. So a file on which their answers differ is forgotten, and its next reader asks again.
type Tracker struct {
	origin.Origin
	maxAge      time.Duration
	lifetime    context.Context
	sharedStats singleflight.Group
	// Keeps, if set before first use, decides whether an answer may be remembered. It runs under a lock.
	Keeps func(key string, asked time.Time) bool

	mu       sync.RWMutex
	known    index
	inFlight map[*question]struct{}
}

type question struct {
	scope
	// asked is zero for what was not asked here.
	asked time.Time
	// rivals are the overlapping answers recorded while this question was in flight.
	rivals []*answer
}

// NewTracker trusts a version for maxAge. Calls that readers share end with lifetime.
func NewTracker(lifetime context.Context, o origin.Origin, maxAge time.Duration) *Tracker {
	return &Tracker{Origin: o, maxAge: maxAge, lifetime: lifetime, inFlight: map[*question]struct{}{}}
}

// Stat implements origin.Origin.
func (t *Tracker) Stat(ctx context.Context, key string) (origin.Object, error) {
	var learnt *answer
	q := t.begin(keyScope(key))
	defer func() { t.finish(q, learnt) }()
	object, err := t.Origin.Stat(ctx, key)
	if err == nil {
		learnt = newAnswer(q.scope, object)
	} else if errors.Is(err, origin.ErrNotFound) {
		learnt = newAnswer(q.scope)
	}
	return object, err
}

// List implements origin.Origin.
func (t *Tracker) List(ctx context.Context, query origin.Query) (origin.Page, error) {
	var learnt *answer
	q := t.begin(listingScope(query))
	defer func() { t.finish(q, learnt) }()
	page, err := t.Origin.List(ctx, query)
	if err == nil {
		learnt = listingAnswer(q.scope, page)
	}
	return page, err
}

// Recall returns the version that the origin showed within the maximum age, if there is one.
func (t *Tracker) Recall(key string) (origin.Object, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	known, found := t.known.get(key)
	if !found || time.Since(known.asked) >= t.maxAge {
		return origin.Object{}, false
	}
	return known.object, true
}

// Current returns the version to serve, and whether it comes from memory.
func (t *Tracker) Current(ctx context.Context, key string) (object origin.Object, remembered bool, err error) {
	if object, remembered = t.Recall(key); !remembered {
		object, err = t.Revalidate(ctx, key)
	}
	return object, remembered, err
}

// Revalidate is Stat for a reader that Recall failed. A crowd of them shares one call.
func (t *Tracker) Revalidate(ctx context.Context, key string) (origin.Object, error) {
	if t.maxAge == 0 {
		return t.Stat(ctx, key)
	}
	var led bool
	shared := t.sharedStats.DoChan(key, func() (any, error) {
		led = true
		if object, ok := t.Recall(key); ok {
			return object, nil
		}
		ctx, cancel := context.WithTimeout(t.lifetime, sharedStatTimeout)
		defer cancel()
		return t.Stat(ctx, key)
	})
	select {
	case <-ctx.Done():
		return origin.Object{}, ctx.Err()
	case result := <-shared:
		if led || (result.Err != nil && !errors.Is(result.Err, origin.ErrNotFound)) {
			return result.Val.(origin.Object), result.Err
		}
	}
	// The shared question went out before this reader came, so its answer counts only if it was kept.
	if object, ok := t.Recall(key); ok {
		return object, nil
	}
	return t.Stat(ctx, key)
}

// Forget drops a file's version. No answer that is still on its way brings it back.
func (t *Tracker) Forget(key string) { t.forget(keyScope(key)) }

// Changed forgets the files that a write, or a failed read, has put in doubt.
func (t *Tracker) Changed(_ context.Context, keys ...string) {
	for _, key := range keys {
		t.Forget(key)
	}
}

// Compare forgets what differs from a listing that was made elsewhere. It learns nothing from it,
// since nobody knows whether it is older than what is remembered.
func (t *Tracker) Compare(query origin.Query, page origin.Page) {
	t.finish(&question{}, listingAnswer(listingScope(query), page))
}

// ForgetUnder is Forget for a key and everything in the folder of that name; "" is the whole origin.
func (t *Tracker) ForgetUnder(key string) {
	if key != "" {
		t.Forget(key)
		key += "/"
	}
	t.forget(prefixScope(key))
}

// Expire is ForgetUnder, on a node that has nobody else to tell.
func (t *Tracker) Expire(_ context.Context, key string) { t.ForgetUnder(key) }

// ListShared is List, on a node that has nobody to share it with.
func (t *Tracker) ListShared(ctx context.Context, query origin.Query) (origin.Page, error) {
	return t.List(ctx, query)
}

func (t *Tracker) forget(s scope) { t.finish(&question{}, newAnswer(s)) }

func (t *Tracker) begin(s scope) *question {
	q := &question{scope: s, asked: time.Now()}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inFlight[q] = struct{}{}
	return q
}

// finish records the answer to a question, which is nil after a fault.
func (t *Tracker) finish(q *question, a *answer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.inFlight, q)
	if a == nil || t.maxAge == 0 {
		return
	}
	for other := range t.inFlight {
		if other.overlaps(a.scope) {
			other.rivals = append(other.rivals, a)
		}
	}
	for _, gap := range a.gaps() {
		t.known.deleteIn(gap.first, gap.last, a.lacks)
	}
	for key, object := range a.files {
		switch {
		case slices.ContainsFunc(q.rivals, func(rival *answer) bool { return rival.contradicts(object) }):
			t.known.delete(key)
		case !q.asked.IsZero() && (t.Keeps == nil || t.Keeps(key, q.asked)):
			t.learn(entry{object: object, asked: q.asked})
		default:
			if known, found := t.known.get(key); found && !sameVersion(known.object, object) {
				t.known.delete(key)
			}
		}
	}
	t.known.trim(maxFiles)
}

func (t *Tracker) learn(learnt entry) {
	// A listing tells no headers. Those already known hold until the file is written again.
	known, found := t.known.get(learnt.object.Key)
	if found && learnt.object.Header == nil && sameVersion(known.object, learnt.object) &&
		known.object.Modified.Unix() == learnt.object.Modified.Unix() {
		learnt.object.Header = known.object.Header
		learnt.object.Encrypted = learnt.object.Encrypted || known.object.Encrypted
	}
	t.known.put(learnt)
}
