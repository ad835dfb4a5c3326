package localcache

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/thermocline/thermocline/localcache/internal/format"
)

// filesPerLock bounds how long a large invalidation keeps readers waiting.
const filesPerLock = 64

// Invalidate drops the file with that path and all files under that folder. It matches whole
// components, so "t/dt=1" leaves "t/dt=10" alone. The empty prefix drops everything.
//
// Once it returns, those pages are not served again, not from a fetch that was under way, not
// after a crash, and not from a disk that was out of use. An error means that no disk could
// record this: the pages are gone for now, but a restart could bring them back.
func (c *Cache) Invalidate(prefix string) error {
	c.invalidating.Lock()
	defer c.invalidating.Unlock()
	return c.invalidate(prefix)
}

func (c *Cache) invalidate(prefix string) error {
	for more := true; more; {
		c.mu.Lock()
		if c.closed {
			c.mu.Unlock()
			return ErrClosed
		}
		c.invalidations++
		for range filesPerLock {
			e := c.catalog.anyUnder(prefix)
			if more = e != nil; !more {
				break
			}
			c.revoke(e)
		}
		c.mu.Unlock()
	}
	// A store that fails drops out, and the next round shuts it out with a new epoch.
	err := errors.New("no disk is in use")
	for {
		stores := working(c.attachedStores())
		if len(stores) == 0 {
			c.epochs.begin()
			return fmt.Errorf("localcache: invalidate %s: %w", prefix, err)
		}
		if err = eachStore(stores, c.flush); err == nil {
			if err = c.epochs.confine(stores); err == nil {
				return nil
			}
		}
	}
}

// epochs tells whether a disk has missed an invalidation, in this run or an earlier one.
//
// An epoch is a random name for a period in which the same disks applied every invalidation.
// Each disk lists the epochs that it took part in, and requires the latest of the others.
type epochs struct {
	known    []uint64
	required uint64
	members  []*store // all that can hold the required epoch; nil if that is not known
}

func (e *epochs) begin() {
	e.required, e.members = rand.Uint64()|1, nil
	e.known = appendEpochs(e.known, e.required)
}

// confine starts a new epoch, unless the present one is known to these stores alone.
// All learn it before any requires it, so a crash in between shuts none of them out.
func (e *epochs) confine(stores []*store) error {
	if slices.Equal(stores, e.members) {
		return nil
	}
	e.begin()
	err := eachStore(stores, func(s *store) error {
		s.header.Epochs = appendEpochs(s.header.Epochs, e.required)
		return s.volume.WriteHeader(s.header)
	})
	if err != nil {
		return err
	}
	err = eachStore(stores, func(s *store) error {
		s.header.Required = e.required
		return s.volume.WriteHeader(s.header)
	})
	if err == nil {
		e.members = stores
	}
	return err
}

// reconcile returns the stores that have applied every invalidation that any of them knows of.
func (e *epochs) reconcile(stores []*store) (trusted []*store) {
	for _, s := range stores {
		if !slices.ContainsFunc(stores, func(other *store) bool { return !hasEpoch(s.header.Epochs, other.header.Required) }) {
			trusted = append(trusted, s)
		}
	}
	for _, s := range slices.Concat(stores, trusted) { // the trusted come last, so theirs are kept
		e.known = appendEpochs(e.known, s.header.Epochs...)
	}
	if len(trusted) == 0 {
		e.begin()
		return nil
	}
	for _, epoch := range trusted[0].header.Epochs {
		if slices.ContainsFunc(stores, func(s *store) bool { return s.header.Required == epoch }) {
			e.required = epoch
		}
	}
	return trusted
}

// emptyHeader is for a disk without pages, which can have missed nothing.
func (e *epochs) emptyHeader(pageSize int64) format.Header {
	return format.Header{PageSize: pageSize, Salt: rand.Uint64(), Epochs: slices.Clone(e.known), Required: e.required}
}

func hasEpoch(list []uint64, epoch uint64) bool { return epoch == 0 || slices.Contains(list, epoch) }

// appendEpochs moves the epochs to the end of a new list, and forgets the oldest.
func appendEpochs(list []uint64, epochs ...uint64) []uint64 {
	list = slices.DeleteFunc(slices.Clone(list), func(epoch uint64) bool { return slices.Contains(epochs, epoch) })
	list = append(list, epochs...)
	return list[max(0, len(list)-format.MaxEpochs):]
}
