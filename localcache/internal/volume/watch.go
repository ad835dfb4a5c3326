package volume

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	ticksPerTimeout = 8
	// A volume fails at maxErrors errors with less than errorMemory between each and the next.
	maxErrors   = 3
	errorMemory = time.Minute
)

var errClosed = errors.New("closed")

// IsFull reports whether an error means that the file system has no room.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// watch decides when a volume has failed. One ticker oversees all operations, so none needs a
// timer, and counting ticks keeps a paused process from blaming its disks.
type watch struct {
	failed   chan struct{} // closed when no more operations may start
	hung     chan struct{} // closed when an operation has passed the timeout
	released chan struct{} // closed when the last operation has ended and the files are closed
	cause    atomic.Pointer[error]
	ops      sync.WaitGroup

	mu        sync.Mutex
	tick      int
	running   map[int]int // operations by the tick at which they began
	errors    int
	lastError time.Time
}

func newWatch(timeout time.Duration) *watch {
	w := &watch{
		failed: make(chan struct{}), hung: make(chan struct{}), released: make(chan struct{}),
		running: map[int]int{},
	}
	go w.patrol(timeout)
	return w
}

func (w *watch) patrol(timeout time.Duration) {
	ticker := time.NewTicker(max(timeout/ticksPerTimeout, time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-w.released:
			return
		case <-ticker.C:
		}
		w.mu.Lock()
		overdue := w.running[w.tick-ticksPerTimeout] > 0
		w.tick++
		w.mu.Unlock()
		if overdue {
			w.Fail(fmt.Errorf("no answer within %v", timeout))
			close(w.hung)
			return
		}
	}
}

// Failed is closed once the volume is out of use.
func (w *watch) Failed() <-chan struct{} { return w.failed }

// Released is closed once nothing touches the folder any more, so that it can be opened again.
func (w *watch) Released() <-chan struct{} { return w.released }

// Err says why the volume is out of use, or is nil.
func (w *watch) Err() error {
	if cause := w.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Fail takes the volume out of use for good. The first cause is kept.
func (w *watch) Fail(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failLocked(cause)
}

func (w *watch) failLocked(cause error) {
	if w.cause.CompareAndSwap(nil, &cause) {
		close(w.failed)
	}
}

// begin registers an operation, which must be ended unless there is an error.
func (w *watch) begin() (tick int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.Err(); err != nil {
		return 0, err
	}
	w.ops.Add(1)
	w.running[w.tick]++
	return w.tick, nil
}

func (w *watch) end(tick int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.ops.Done()
	if w.running[tick]--; w.running[tick] == 0 {
		delete(w.running, tick)
	}
	if err == nil || IsFull(err) {
		return
	}
	if time.Since(w.lastError) > errorMemory {
		w.errors = 0
	}
	w.lastError = time.Now()
	if w.errors++; w.errors >= maxErrors {
		w.failLocked(err)
	}
}

// do runs an operation on a goroutine of its own, so that the caller can walk away from a hung
// disk. After an error, whatever the operation uses may therefore still be in use.
func (w *watch) do(operation func() error) error {
	tick, err := w.begin()
	if err != nil {
		return err
	}
	result := make(chan error, 1)
	go func() {
		err := operation()
		w.end(tick, err)
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-w.failed:
		return w.Err()
	}
}

// finish refuses new operations, and calls release after the last one has ended.
// It waits for that unless the disk hangs.
func (w *watch) finish(release func()) {
	w.Fail(errClosed)
	go func() {
		w.ops.Wait()
		w.mu.Lock()
		w.running[w.tick]++ // closing a file can hang too
		w.mu.Unlock()
		release()
		close(w.released)
	}()
	select {
	case <-w.released:
	case <-w.hung:
	}
}
