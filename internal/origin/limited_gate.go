package origin

import (
	"context"
	"slices"
	"sync"
)

// gate is a semaphore that admits by priority, then by arrival.
type gate struct {
	mu sync.Mutex
	// free is zero while anyone waits.
	free    int
	waiting [priorities][]chan struct{}
	// contested counts the slots handed on while both priorities waited.
	contested int
}

func (g *gate) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	g.mu.Lock()
	if g.free > 0 {
		g.free--
		g.mu.Unlock()
		return nil
	}
	queue, admitted := &g.waiting[priorityOf(ctx)], make(chan struct{})
	*queue = append(*queue, admitted)
	g.mu.Unlock()

	select {
	case <-admitted:
		return nil
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if at := slices.Index(*queue, admitted); at >= 0 {
		*queue = slices.Delete(*queue, at, at+1)
	} else {
		g.passOn()
	}
	return ctx.Err()
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.passOn()
}

func (g *gate) passOn() {
	first := g.firstLocked()
	if first == priorities {
		g.free++
		return
	}
	if first == forQuery && len(g.waiting[forPreload]) > 0 {
		if g.contested++; g.contested%preloadShare == 0 {
			first = forPreload
		}
	}
	close(g.waiting[first][0])
	g.waiting[first] = g.waiting[first][1:]
}

// first returns the best priority that waits, or priorities if nobody waits.
func (g *gate) first() priority {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.firstLocked()
}

func (g *gate) firstLocked() (first priority) {
	for first < priorities && len(g.waiting[first]) == 0 {
		first++
	}
	return first
}
