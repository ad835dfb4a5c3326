package homes

import (
	"iter"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// maxWatches bounds those that a node has left, and those that it has taken.
	maxWatches = 500_000
	// slack is the time that a question may take to go out once its folder is covered.
	slack         = 5 * time.Second
	sweepInterval = time.Minute
	// longestAge keeps the sums of durations from overflowing.
	longestAge = 10 * 365 * 24 * time.Hour
)

// watches make a listing reach the homes of the folders below its own, even of one that has
// vanished and so is not in it. A home remembers a file only while it has a watch on every folder
// in the file's key, each left with the home of that folder's parent before the origin was asked.
type watches struct {
	maxAge time.Duration
	// leave asks for a watch, and reports whether it was taken.
	leave   func(folder string, term time.Duration) bool
	leaving singleflight.Group

	mu sync.Mutex
	// left are this node's watches. resets counts the times that they were given up.
	left   map[string]span
	resets int
	// taken are other nodes' watches, by parent folder, with their ends.
	taken      map[string]map[watch]time.Time
	takenCount int
	swept      time.Time
}

// span is a time through which a watch has no gap.
type span struct{ since, until time.Time }

type watch struct{ folder, node string }

func newWatches(maxAge time.Duration, leave func(string, time.Duration) bool) *watches {
	return &watches{maxAge: min(maxAge, longestAge), leave: leave, left: map[string]span{}, taken: map[string]map[watch]time.Time{}}
}

func parentOf(folder string) string { return folderOf(strings.TrimSuffix(folder, "/")) }

// foldersIn yields a folder and those above it, but not the root.
func foldersIn(folder string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for folder != "" && yield(folder) {
			folder = parentOf(folder)
		}
	}
}

// cover leaves the watches that a question about a folder's files needs, and reports whether it could.
func (w *watches) cover(folder string) bool {
	if w.maxAge == 0 {
		return false
	}
	for each := range foldersIn(folder) {
		if !w.lasts(each) {
			if left, _, _ := w.leaving.Do(each, func() (any, error) { return w.lasts(each) || w.renew(each), nil }); left == false {
				return false
			}
		}
	}
	return true
}

func (w *watches) lasts(folder string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Until(w.left[folder].until) > w.maxAge+slack
}

func (w *watches) renew(folder string) bool {
	w.mu.Lock()
	w.sweep()
	resets, isFull := w.resets, len(w.left) >= maxWatches
	w.mu.Unlock()
	sent, term := time.Now(), 2*(w.maxAge+slack)
	if isFull || !w.leave(folder, term) {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if resets != w.resets {
		return false
	}
	renewed := span{since: time.Now(), until: sent.Add(term)}
	if old := w.left[folder]; old.until.After(renewed.since) {
		renewed.since = old.since
	}
	w.left[folder] = renewed
	return true
}

// keeps reports whether an answer is watched for as long as it would be trusted.
func (w *watches) keeps(key string, asked time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for folder := range foldersIn(folderOf(key)) {
		if left := w.left[folder]; left.since.After(asked) || left.until.Before(asked.Add(w.maxAge)) {
			return false
		}
	}
	return true
}

func (w *watches) reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.left = map[string]span{}
	w.resets++
}

// take records another node's watch, unless there are too many.
func (w *watches) take(folder, node string, term time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sweep()
	parent, taken := parentOf(folder), watch{folder: folder, node: node}
	if _, isRenewal := w.taken[parent][taken]; !isRenewal {
		if w.takenCount >= maxWatches {
			return false
		}
		if w.takenCount++; w.taken[parent] == nil {
			w.taken[parent] = map[watch]time.Time{}
		}
	}
	w.taken[parent][taken] = time.Now().Add(term)
	return true
}

// watchers returns the nodes that watch those of a folder's children that a listing looks into.
func (w *watches) watchers(parent string, looksInto func(folder string) bool) map[string]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	nodes, now := map[string]bool{}, time.Now()
	for taken, end := range w.taken[parent] {
		if end.After(now) && !nodes[taken.node] && looksInto(taken.folder) {
			nodes[taken.node] = true
		}
	}
	return nodes
}

// sweep drops the watches that have ended. It needs mu.
func (w *watches) sweep() {
	now := time.Now()
	if now.Sub(w.swept) < sweepInterval {
		return
	}
	w.swept = now
	for folder, left := range w.left {
		if left.until.Before(now) {
			delete(w.left, folder)
		}
	}
	for parent, children := range w.taken {
		for taken, end := range children {
			if end.Before(now) {
				delete(children, taken)
				w.takenCount--
			}
		}
		if len(children) == 0 {
			delete(w.taken, parent)
		}
	}
}
