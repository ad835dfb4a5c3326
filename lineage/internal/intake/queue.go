package intake

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// storeTimeout is how long a batch may wait for its turn and for the store.
const storeTimeout = 20 * time.Second

// commitQueue lets the requests that arrive during one transaction share the next. Its goroutine
// runs only while some wait, so those in flight at a shutdown are still stored.
type commitQueue struct {
	counter Counter
	log     *slog.Logger

	mu      sync.Mutex
	waiting []*sharedBatch
	running bool
}

type sharedBatch struct {
	batch
	sources  []string
	deadline time.Time
	// The results and err may be read once done is closed.
	done chan struct{}
	err  error
}

// commit returns the item with its result, once that is durable.
func (q *commitQueue) commit(next item, source string) (item, error) {
	if next.result == Ignored {
		q.counter.Observe(Ignored, "", nil)
		return next, nil
	}
	q.mu.Lock()
	if len(q.waiting) == 0 || q.waiting[len(q.waiting)-1].full() {
		q.waiting = append(q.waiting, &sharedBatch{deadline: time.Now().Add(storeTimeout), done: make(chan struct{})})
	}
	shared := q.waiting[len(q.waiting)-1]
	next.position = int64(len(shared.items))
	shared.add(next)
	shared.sources = append(shared.sources, source)
	if !q.running {
		q.running = true
		go q.run()
	}
	q.mu.Unlock()
	<-shared.done
	return shared.items[next.position], shared.err
}

func (q *commitQueue) run() {
	for shared := q.take(); shared != nil; shared = q.take() {
		ctx, cancel := context.WithDeadline(context.Background(), shared.deadline)
		shared.err = q.counter.commit(ctx, shared.items, func(position int64) string { return shared.sources[position] }, nil)
		cancel()
		if shared.err != nil {
			q.log.Warn("cannot store events", "count", len(shared.items), "error", shared.err)
		}
		close(shared.done)
	}
}

func (q *commitQueue) take() (first *sharedBatch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.running = len(q.waiting) > 0; q.running {
		first, q.waiting[0] = q.waiting[0], nil
		q.waiting = q.waiting[1:]
	}
	return first
}
