// Package backend keeps the result cache's bytes and its record of changes, in memory or in Redis.
package backend

import (
	"context"
	"time"
)

// Backend is safe for concurrent use. It may forget any value at any time.
type Backend interface {
	// Get returns nil for an absent key. Nobody may change a value that was put or got.
	Get(ctx context.Context, key string) ([]byte, error)
	Put(ctx context.Context, key string, value []byte, life time.Duration) error
	// Append adds to a value that exists, and reports whether it did. One that would pass the limit is deleted.
	Append(ctx context.Context, key string, more []byte, limit int64) (bool, error)
	Delete(ctx context.Context, key string) error
	// Exchange marks and reads slots in one step.
	Exchange(ctx context.Context, request Request) (State, error)
}

// Slot stands for some tables. There are few enough that none is ever pruned.
type Slot uint16

// Everything is the slot that every read includes.
const Everything Slot = 0

// Request is one gateway's.
type Request struct {
	// Owner names the gateway. The back end keeps the highest Receipt that it has sent, and Expected is
	// the highest that was acknowledged. If less is found, marks were lost, and a new epoch begins.
	Owner             string
	Receipt, Expected int64
	// Reset begins a new epoch in any case.
	Reset bool

	Mark, Read []Slot
}

// Instant is in microseconds on the back end's clock, which never gives one twice in an epoch.
type Instant int64

// Sub is the time from an earlier instant.
func (i Instant) Sub(earlier Instant) time.Duration {
	return time.Duration(i-earlier) * time.Microsecond
}

// State answers a Request.
type State struct {
	// Epoch names a stretch in which no mark was lost. It begins with a mark of Everything.
	Epoch string
	Now   Instant
	// Changed is the latest mark of the slots that were read.
	Changed Instant
}
