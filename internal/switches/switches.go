// Package switches is the operator's bypass, pause and leave. A switch is a row in the store, which
// each daemon follows by itself, so every call here is safe to kill and to repeat.
package switches

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	maxWhoLen     = 1024
	awaitInterval = 100 * time.Millisecond
)

var (
	// ErrInvalid marks a request that is at fault by itself.
	ErrInvalid = errors.New("invalid switch")
	// ErrInForce marks a request that another switch stands in the way of.
	ErrInForce = errors.New("a switch is on")
)

// Board turns the switches. In its methods the empty cluster is every cluster, and the zero table
// every table.
type Board struct {
	Store *store.Store
	// Catalog is needed only to bypass one table, and to leave.
	Catalog metastore.Catalog
	// Storage gives a preview the sizes that the catalog lacks. It may be nil.
	Storage *lakeview.Storage
	Now     func() time.Time
	Log     *slog.Logger
}

// Status is a switch, with the nodes that do not obey it yet.
type Status struct {
	store.Switch
	// Changed is set by the call that turned the switch, and not if it was so already.
	Changed bool
	// Waiting names the nodes that have not reported that they have taken it up.
	Waiting []string
}

// Describe says what a switch that is on does, and who turned it.
func Describe(s store.Switch) string {
	subject := "every cluster"
	if s.Cluster != "" {
		subject = "cluster " + s.Cluster
	}
	if s.Table != (lake.Table{}) {
		subject = s.Table.String() + " in " + subject
	}
	state := map[store.SwitchKind]string{store.Bypass: "is bypassed", store.Pause: "is paused", store.Leave: "has left"}[s.Kind]
	return fmt.Sprintf("%s %s, by %s at %s", subject, state, s.Who, s.When.UTC().Format(time.RFC3339))
}

// Refusal is the ErrInForce that names a switch.
func Refusal(s store.Switch) error { return fmt.Errorf("%w: %s", ErrInForce, Describe(s)) }

// Pause freezes tagging and loads.
func (b Board) Pause(ctx context.Context, cluster, who string) (Status, error) {
	return b.turn(ctx, store.Switch{Kind: store.Pause, Cluster: cluster, On: true, Who: who})
}

// Resume ends the pause of exactly that cluster.
func (b Board) Resume(ctx context.Context, cluster, who string) (Status, error) {
	return b.turn(ctx, store.Switch{Kind: store.Pause, Cluster: cluster, Who: who})
}

// List returns the switches that concern a cluster, as they were last turned: those that are off too.
func (b Board) List(ctx context.Context, cluster string) ([]Status, error) {
	all, err := b.Store.Switches(ctx)
	if err != nil {
		return nil, err
	}
	return b.statuses(ctx, slices.DeleteFunc(all, func(s store.Switch) bool { return cluster != "" && !s.Reaches(cluster) }))
}

// Await returns once every node has taken up a switch, or else after the patience, with those that have not.
func (b Board) Await(ctx context.Context, status Status, patience time.Duration) (Status, error) {
	for deadline := time.Now().Add(patience); len(status.Waiting) > 0 && time.Now().Before(deadline); {
		if !retry.Sleep(ctx, awaitInterval) {
			return status, ctx.Err()
		}
		if err := b.refresh(ctx, &status); err != nil {
			return status, err
		}
	}
	return status, nil
}

func (b Board) refresh(ctx context.Context, status *Status) error {
	all, err := b.Store.Switches(ctx)
	if err != nil {
		return err
	}
	now, err := b.statuses(ctx, slices.DeleteFunc(all, func(s store.Switch) bool { return !same(s, status.Switch) }))
	if len(now) > 0 {
		status.Switch, status.Waiting = now[0].Switch, now[0].Waiting
	}
	return err
}

func (b Board) statuses(ctx context.Context, some store.Switches) ([]Status, error) {
	caches, cachesErr := b.Store.Caches(ctx)
	receipts, receiptsErr := b.Store.SwitchReceipts(ctx)
	if err := errors.Join(cachesErr, receiptsErr); err != nil {
		return nil, err
	}
	statuses := make([]Status, len(some))
	for i, s := range some {
		statuses[i].Switch = s
		for _, cache := range caches {
			// A pause is obeyed by those who give the nodes their work.
			if s.Kind != store.Pause && cache.Kind == store.NodeCache && s.Reaches(cache.Cluster) && receipts[cache.Name] < s.Revision {
				statuses[i].Waiting = append(statuses[i].Waiting, cache.Name)
			}
		}
	}
	return statuses, nil
}

func same(a, b store.Switch) bool {
	return a.Kind == b.Kind && a.Cluster == b.Cluster && a.Table == b.Table
}

func overlap(a, b store.Switch) bool {
	return a.Kind == b.Kind && a.Reaches(b.Cluster) && (a.Table == b.Table || a.Table == lake.Table{} || b.Table == lake.Table{})
}

func check(s store.Switch) (err error) {
	switch {
	case s.Who == "" || len(s.Who) > maxWhoLen:
		err = fmt.Errorf("who turns it must have 1 to %d bytes", maxWhoLen)
	case (s.Table.Database == "") != (s.Table.Name == "") || max(len(s.Table.Database), len(s.Table.Name)) > lake.MaxNameLen:
		err = fmt.Errorf("%.100q is not DB.TABLE", s.Table)
	case s.Cluster == "" && s.Kind == store.Leave:
		err = errors.New("name the cluster")
	case s.Cluster != "":
		err = lake.CheckCluster(s.Cluster)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return nil
}

// turn leaves a switch that is so already in the name of whoever turned it. To turn off one that is
// not on is refused while another covers some of the same, since the caller would think that gone.
func (b Board) turn(ctx context.Context, want store.Switch) (status Status, err error) {
	if err := check(want); err != nil {
		return status, err
	}
	want.When = b.Now()
	err = b.Store.Update(ctx, func(tx *store.Tx) error {
		if err := tx.LockJobs(ctx); err != nil {
			return err
		}
		all, err := tx.Switches(ctx)
		if err != nil {
			return err
		}
		wasOn := slices.ContainsFunc(all, func(s store.Switch) bool { return s.On && same(s, want) })
		if status = (Status{Switch: want, Changed: wasOn != want.On}); status.Changed {
			_, err = tx.PutSwitch(ctx, want)
		} else if i := slices.IndexFunc(all, func(s store.Switch) bool { return s.On && overlap(s, want) }); i >= 0 && !want.On {
			err = fmt.Errorf("%w; name the same to turn it off", Refusal(all[i]))
		}
		return err
	})
	if err != nil {
		return Status{}, err
	}
	if status.Changed {
		b.Log.Info("a switch was turned", "switch", want.Kind, "on", want.On, "cluster", want.Cluster, "database", want.Table.Database, "table", want.Table.Name, "by", want.Who)
	}
	if want.On {
		b.warnOfSlip(ctx, want.Cluster)
	}
	return status, b.refresh(ctx, &status)
}

// warnOfSlip names the known clusters, since a switch with a mistyped one stops nothing.
func (b Board) warnOfSlip(ctx context.Context, cluster string) {
	known, err := b.Store.KnownClusters(ctx)
	if err == nil && cluster != "" && !slices.Contains(known, cluster) {
		b.Log.Warn("no cache, tag or pin names this cluster", "cluster", cluster, "known", known)
	}
}
