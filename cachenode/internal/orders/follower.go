// Package orders keeps a node's copy of the operators' switches.
package orders

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/retry"
)

const (
	// A switch has five seconds to arrive, which is room for one call that is lost. So there is no backoff.
	askInterval = time.Second
	askTimeout  = 2 * time.Second
	// unconfirmed is the revision of a node that has not heard from the controller since it started.
	unconfirmed = -1
)

// Options configure a Follower.
type Options struct {
	Switcher      nodeapi.Switcher
	Node, Cluster string
	// DropAll removes every page. HasLeft is true by then.
	DropAll func() error
	// Dirs each keep a copy of the switches, for the next start.
	Dirs []string
	Log  *slog.Logger
}

// Follower holds the last switches that the controller gave. In its zero value all are off.
type Follower struct {
	options Options
	// current is nil while all are off, so that a hit pays for one load.
	current atomic.Pointer[inForce]
	// heard is the revision in force, and takenUp the last that would also outlive a restart.
	heard, takenUp int64
}

type inForce struct {
	all, left bool
	bypassed  map[lake.Location]bool
}

// NewFollower starts from the switches that were last saved.
func NewFollower(options Options) *Follower {
	f := &Follower{options: options, takenUp: unconfirmed}
	saved, err := restore(options.Dirs)
	if err != nil {
		options.Log.Warn("a copy of the switches cannot be read", "error", err)
	}
	f.putInForce(saved)
	return f
}

// Bypasses reports whether reads of a file must go to the origin, whatever pages are held.
func (f *Follower) Bypasses(file lake.Location) bool {
	now := f.current.Load()
	return now != nil && (now.all || file.Within(now.bypassed))
}

// BypassesAny reports whether a bypass is in force.
func (f *Follower) BypassesAny() bool {
	now := f.current.Load()
	return now != nil && (now.all || len(now.bypassed) > 0)
}

// HasLeft reports whether the node's cluster has left, so that nothing may be stored.
func (f *Follower) HasLeft() bool {
	now := f.current.Load()
	return now != nil && now.left
}

// Run asks until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	for failing := false; ; {
		before := f.takenUp
		err := f.ask(ctx)
		if err == nil && f.takenUp != before {
			err = f.ask(ctx) // an operator may be waiting for the receipt
		}
		if err != nil && !failing && ctx.Err() == nil {
			f.options.Log.Warn("the last switches stay in force", "error", err)
		}
		if failing = err != nil; !retry.Sleep(ctx, askInterval) {
			return
		}
	}
}

func (f *Follower) ask(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	receipt := nodeapi.Receipt{Node: f.options.Node, Cluster: f.options.Cluster, Revision: f.takenUp}
	switches, err := f.options.Switcher.Switches(ctx, receipt)
	if err == nil && switches.Revision != receipt.Revision {
		f.obey(switches)
	}
	return err
}

// obey acts at once, but gives no receipt until a disk has the switches. So what fails is tried again.
func (f *Follower) obey(switches nodeapi.Switches) {
	isNew := switches.Revision != f.heard
	f.takenUp = unconfirmed
	f.putInForce(switches)
	saved, err := true, error(nil)
	if isNew || switches.Revision != 0 {
		saved, err = save(f.options.Dirs, switches)
	}
	var undropped error
	if switches.Left {
		undropped = f.options.DropAll()
	}
	if saved && undropped == nil {
		f.takenUp = switches.Revision
	}
	if err = errors.Join(err, undropped); err != nil && isNew {
		f.options.Log.Warn("the disks do not reflect the switches", "error", err)
	}
}

func (f *Follower) putInForce(switches nodeapi.Switches) {
	var next *inForce
	if switches.BypassAll || switches.Left || len(switches.Bypassed) > 0 {
		next = &inForce{all: switches.BypassAll, left: switches.Left, bypassed: map[lake.Location]bool{}}
		for _, location := range switches.Bypassed {
			next.bypassed[location] = true
		}
	}
	if last := f.current.Swap(next); switches.Revision != f.heard && (last != nil || next != nil) {
		f.options.Log.Info("the switches in force", "bypass_all", switches.BypassAll, "bypassed_folders", len(switches.Bypassed), "left", switches.Left)
	}
	f.heard = switches.Revision
}
