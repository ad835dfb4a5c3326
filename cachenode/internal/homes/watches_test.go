package homes

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

const maxAge = time.Minute

func TestAnAnswerIsKeptOnlyWhileWatchedFromBeforeItWasAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var left []string
		w := newWatches(maxAge, func(folder string, _ time.Duration) bool {
			left = append(left, folder)
			return folder != "full/"
		})
		early := time.Now()
		time.Sleep(time.Second)
		assert.True(t, w.cover("a/b/") && w.cover("a/c/") && w.cover(""))
		assert.False(t, w.cover("full/"))
		assert.Equal(t, []string{"a/b/", "a/", "a/c/", "full/"}, left)

		first := time.Now()
		assert.True(t, w.keeps("a/b/f", first) && w.keeps("f", early))
		assert.False(t, w.keeps("a/b/f", early) || w.keeps("a/b/deeper/f", first) || w.keeps("full/f", first))

		time.Sleep(2 * maxAge)
		assert.False(t, w.keeps("a/b/f", time.Now()), "the watch would end before the answer does")
		w.cover("a/b/")
		assert.True(t, w.keeps("a/b/f", time.Now()) && w.keeps("a/b/f", first), "a renewal leaves no gap")
		w.reset()
		assert.False(t, w.keeps("a/b/f", time.Now()))
	})
}

func TestAWatchLeftAcrossAResetDoesNotCount(t *testing.T) {
	var w *watches
	w = newWatches(maxAge, func(string, time.Duration) bool {
		w.reset()
		return true
	})
	assert.False(t, w.cover("a/"))
}

func TestTakenWatchesEndAndAreSwept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, all := newWatches(maxAge, nil), func(string) bool { return true }
		w.take("t/a/", "one", time.Second)
		w.take("t/b/", "two", time.Hour)
		w.take("t/b/c/", "three", time.Hour)
		assert.Equal(t, map[string]bool{"one": true}, w.watchers("t/", func(folder string) bool { return folder == "t/a/" }))
		time.Sleep(sweepInterval)
		assert.Equal(t, map[string]bool{"two": true}, w.watchers("t/", all))
		w.take("t/b/", "two", time.Hour)
		assert.Equal(t, 2, w.takenCount)
	})
}
