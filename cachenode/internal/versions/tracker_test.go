package versions

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

const maxAge = time.Minute

// puppet is an origin whose every Stat waits for the test to answer it.
type puppet struct {
	origin.Origin
	calls chan chan string
}

const absent, fault = "absent", "fault"

func newPuppet(t *testing.T, maxAge time.Duration) (puppet, *Tracker) {
	p := puppet{calls: make(chan chan string, 1000)}
	return p, NewTracker(t.Context(), p, maxAge)
}

func (p puppet) Stat(_ context.Context, key string) (origin.Object, error) {
	reply := make(chan string)
	p.calls <- reply
	switch version := <-reply; version {
	case absent:
		return origin.Object{}, origin.ErrNotFound
	case fault:
		return origin.Object{}, errors.New(fault)
	default:
		return origin.Object{Key: key, Version: version}, nil
	}
}

// ask starts a Stat of "dir/f". The function returned answers it, and waits for it to end.
func (p puppet) ask(tracker *Tracker) func(version string) {
	go func() { _, _ = tracker.Stat(context.Background(), "dir/f") }()
	reply := <-p.calls
	return func(version string) {
		reply <- version
		synctest.Wait()
	}
}

func recalled(tracker *Tracker, key string) string {
	object, _ := tracker.Recall(key)
	return object.Version
}

func TestAVersionAgesFromWhenItWasAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, tracker := newPuppet(t, maxAge)
		answer := p.ask(tracker)
		time.Sleep(maxAge - time.Second)
		answer("v1")
		assert.Equal(t, "v1", recalled(tracker, "dir/f"))
		time.Sleep(time.Second)
		assert.Empty(t, recalled(tracker, "dir/f"))
	})
}

func TestALateAnswerNeverWins(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(puppet, *Tracker)
		want      string
	}{
		"a newer version":        {func(p puppet, k *Tracker) { p.ask(k)("v2") }, ""},
		"a deletion":             {func(p puppet, k *Tracker) { p.ask(k)(absent) }, ""},
		"an eviction":            {func(_ puppet, k *Tracker) { k.ForgetUnder("dir") }, ""},
		"the same version":       {func(p puppet, k *Tracker) { p.ask(k)("v1") }, "v1"},
		"a fault":                {func(p puppet, k *Tracker) { p.ask(k)(fault) }, "v1"},
		"a neighbour's eviction": {func(_ puppet, k *Tracker) { k.ForgetUnder("di") }, "v1"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, tracker := newPuppet(t, maxAge)
				answer := p.ask(tracker)
				test.meanwhile(p, tracker)
				answer("v1")
				assert.Equal(t, test.want, recalled(tracker, "dir/f"))
			})
		})
	}
}

func TestALaterQuestionCanHaveTheOlderAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, tracker := newPuppet(t, maxAge)
		first, second := p.ask(tracker), p.ask(tracker)
		first("v2")
		second("v1")
		assert.Empty(t, recalled(tracker, "dir/f"))
		p.ask(tracker)("v2")
		assert.Equal(t, "v2", recalled(tracker, "dir/f"))
	})
}

func TestRevalidationIsShared(t *testing.T) {
	for name, test := range map[string]struct {
		maxAge time.Duration
		first  string
		calls  int
	}{
		"by a crowd":             {maxAge, "v1", 1},
		"never at max age 0":     {0, "v1", 10},
		"never if it found none": {maxAge, absent, 10},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, tracker := newPuppet(t, test.maxAge)
				ctx, hangUp := context.WithCancel(t.Context())
				var readers sync.WaitGroup
				readers.Go(func() { _, _ = tracker.Revalidate(ctx, "f") })
				first := <-p.calls
				for range 9 {
					readers.Go(func() {
						object, err := tracker.Revalidate(t.Context(), "f")
						assert.NoError(t, err)
						assert.Equal(t, "v1", object.Version)
					})
				}
				synctest.Wait()
				hangUp()
				first <- test.first
				calls := 1
				for synctest.Wait(); len(p.calls) > 0; synctest.Wait() {
					<-p.calls <- "v1"
					calls++
				}
				readers.Wait()
				assert.Equal(t, test.calls, calls)
			})
		})
	}
}

func TestAListingForgetsOnlyWhatItProvesGone(t *testing.T) {
	keys := []string{"p=1/a", "p=1/b", "p=1/c", "p=1/d", "p=1/kept/x", "p=1/kept/y", "p=1/sub/e", "p=10/f"}
	for name, test := range map[string]struct {
		query     origin.Query
		forgotten []string
	}{
		"complete":       {origin.Query{Prefix: "p=1/"}, []string{"p=1/a", "p=1/c", "p=1/kept/y", "p=1/sub/e"}},
		"with delimiter": {origin.Query{Prefix: "p=1/", Delimiter: "/"}, []string{"p=1/a", "p=1/c", "p=1/sub/e"}},
		"after a folder": {origin.Query{Prefix: "p=1/", Delimiter: "/", Cursor: origin.Cursor{After: "p=1/kept/"}}, []string{"p=1/sub/e"}},
		"first page":     {origin.Query{Prefix: "p=1/", Limit: 1}, []string{"p=1/a"}},
		"last page":      {origin.Query{Prefix: "p=1/", Cursor: origin.Cursor{After: "p=1/c"}}, []string{"p=1/kept/y", "p=1/sub/e"}},
	} {
		t.Run(name, func(t *testing.T) {
			storage := origintest.Folder(t)
			storage.PutKeys(keys...)
			tracker := NewTracker(t.Context(), storage, time.Hour)
			_, err := tracker.List(t.Context(), origin.Query{})
			require.NoError(t, err)
			for _, key := range []string{"p=1/a", "p=1/c", "p=1/kept/y", "p=1/sub/e", "p=10/f"} {
				storage.Delete(key)
			}
			_, err = tracker.List(t.Context(), test.query)
			require.NoError(t, err)
			forgotten := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return recalled(tracker, key) != "" })
			assert.Equal(t, test.forgotten, forgotten)
		})
	}
}

func TestIndexAgreesWithAMap(t *testing.T) {
	key := func(i int) string { return fmt.Sprintf("%05d", i) }
	rapid.Check(t, func(t *rapid.T) {
		var x index
		model := map[string]bool{}
		for range rapid.IntRange(1, 8).Draw(t, "steps") {
			first, count := rapid.IntRange(0, 2000).Draw(t, "first"), rapid.IntRange(0, 1200).Draw(t, "count")
			if stride := rapid.IntRange(0, 3).Draw(t, "stride"); stride > 0 {
				for i := first; i < first+count*stride; i += stride {
					x.put(entry{object: origin.Object{Key: key(i)}})
					model[key(i)] = true
				}
				continue
			}
			x.deleteIn(key(first), key(first+count), func(string) bool { return true })
			for i := range count + 1 {
				delete(model, key(first+i))
			}
		}
		var held []string
		for _, e := range slices.Concat(x.blocks...) {
			if _, found := x.get(e.object.Key); found {
				held = append(held, e.object.Key)
			}
		}
		require.Equal(t, slices.Sorted(maps.Keys(model)), held)
		require.Equal(t, len(model), x.count)
		x.trim(600)
		require.LessOrEqual(t, x.count, 600)
		require.Len(t, slices.Concat(x.blocks...), x.count)
	})
}
