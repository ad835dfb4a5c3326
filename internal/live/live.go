// Package live holds the settings that a reload replaces while a daemon runs.
package live

import (
	"sync"
	"sync/atomic"
)

// Value is empty until it is set. A nil one stays empty. It is safe for concurrent use.
type Value[T any] struct {
	value atomic.Pointer[T]

	mu      sync.Mutex
	changed chan struct{}
}

// Or returns the value that was set last, or else the initial one.
func (v *Value[T]) Or(initial T) T {
	if v != nil {
		if value := v.value.Load(); value != nil {
			return *value
		}
	}
	return initial
}

// Set replaces the value.
func (v *Value[T]) Set(value T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.value.Store(&value)
	if v.changed != nil {
		close(v.changed)
		v.changed = nil
	}
}

// Changed is closed by the next Set. Call it before Or, so that no change is missed.
func (v *Value[T]) Changed() <-chan struct{} {
	if v == nil {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.changed == nil {
		v.changed = make(chan struct{})
	}
	return v.changed
}
