package jobs

import (
	"context"
	"sync"
	"time"

	"github.com/thermocline/thermocline/internal/store"
)

const recordTimeout = 30 * time.Second

// recorder stores outcomes. Those that arrive during one transaction share the next, so a thousand
// caches do not queue for the store's lock.
type recorder struct {
	store   *store.Store
	writers sync.WaitGroup
	// writing is held during a transaction.
	writing sync.Mutex

	mu   sync.Mutex
	open *batch
}

type batch struct {
	finished, rescheduled []store.Job
	stored                chan struct{}
	err                   error
}

// wait returns once the batch is stored. There is nothing to wait for in a nil one.
func (b *batch) wait() error {
	if b == nil {
		return nil
	}
	<-b.stored
	return b.err
}

func (r *recorder) finish(job store.Job) *batch {
	return r.add(func(b *batch) { b.finished = append(b.finished, job) })
}

func (r *recorder) reschedule(job store.Job) *batch {
	return r.add(func(b *batch) { b.rescheduled = append(b.rescheduled, job) })
}

func (r *recorder) add(put func(*batch)) *batch {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open = &batch{stored: make(chan struct{})}
		r.writers.Go(r.write)
	}
	put(r.open)
	return r.open
}

// write has a context of its own, so that a process that is told to stop still records what was done.
func (r *recorder) write() {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	b := r.open
	r.open = nil
	r.mu.Unlock()
	defer close(b.stored)
	ctx, cancel := context.WithTimeout(context.Background(), recordTimeout)
	defer cancel()
	b.err = r.store.Update(ctx, func(tx *store.Tx) error {
		if err := tx.FinishJob(ctx, b.finished...); err != nil {
			return err
		}
		for _, job := range b.rescheduled {
			if err := tx.RescheduleJob(ctx, job); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *recorder) close() { r.writers.Wait() }
