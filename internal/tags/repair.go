package tags

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	repairLease = "repair"
	// After moveWithin a location is not put back: too much may have been written there unannounced.
	moveWithin = 10 * time.Minute

	repaired   = "repaired"
	superseded = "superseded"
	unsure     = "unsure"
	refused    = "refused"
)

// Repairer puts back the changes that our writes undid. It is for one goroutine, and any number may
// work on one store. A repair is a write like another, so if it races in turn, that is repaired too.
type Repairer struct {
	db      *store.Store
	hive    metastore.Hive
	now     func() time.Time
	log     *slog.Logger
	holder  string
	results *prometheus.CounterVec
}

// NewRepairer registers its metric. With another catalog than a Hive Metastore it has nothing to do.
func NewRepairer(db *store.Store, catalog metastore.Catalog, now func() time.Time, metrics prometheus.Registerer, log *slog.Logger) *Repairer {
	r := &Repairer{db: db, now: now, log: log, holder: rand.Text()}
	r.hive, _ = catalog.(metastore.Hive)
	r.results = promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "thermocline_invalidator_undone_changes_total", Help: "Others' changes that a write of ours undid, by whether they were repaired.",
	}, []string{"result"})
	for _, result := range []string{repaired, superseded, unsure, refused} {
		r.results.WithLabelValues(result)
	}
	return r
}

// Step deals with one race, and reports whether it did. Call it straight after reaching the end of the
// catalog's log, since any later event may forbid the repair.
func (r *Repairer) Step(ctx context.Context) (acted bool, err error) {
	if r.hive == nil {
		return false, nil
	}
	if _, found, err := nextRace(ctx, r.db.Reader); !found {
		return false, err
	}
	var (
		write store.CatalogWrite
		until = time.Now().Add(claimLength)
	)
	err = r.db.Update(ctx, func(tx *store.Tx) (err error) {
		if acted, err = tx.Lease(ctx, repairLease, r.holder, until); acted {
			write, acted, err = nextRace(ctx, tx.Reader)
		}
		return err
	})
	if err != nil || !acted {
		return false, err
	}
	leased, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	writes := &journal{db: r.db, hive: r.hive}
	result, why, err := repair(leased, writes, write)
	if result == refused && time.Since(write.At) < claimWork {
		return false, nil // it may just have met another alter
	} else if err != nil {
		return false, fmt.Errorf("repair %s: %w", write.Partition, err)
	}
	recording, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimWork)
	defer cancel()
	return true, r.record(recording, writes, write, result, why)
}

// nextRace passes over a write whose sender may yet record the metastore's answer.
func nextRace(ctx context.Context, db store.Reader) (_ store.CatalogWrite, found bool, _ error) {
	raced, err := db.RacedWrites(ctx)
	i := slices.IndexFunc(raced, func(w store.CatalogWrite) bool {
		return w.Acknowledged || w.Race.Distinct || time.Since(w.At) > claimLength+claimWork
	})
	if err != nil || i < 0 {
		return store.CatalogWrite{}, false, err
	}
	return raced[i], true, nil
}

func repair(ctx context.Context, writes *journal, write store.CatalogWrite) (result, why string, _ error) {
	switch race := write.Race; {
	case !write.Acknowledged && !race.Distinct:
		return unsure, "the metastore never confirmed the write, so the event may be another writer's", nil
	case race.Superseded != "":
		return superseded, race.Superseded, nil
	case metastore.Supersedes(metastore.Files, race.Undone) && time.Since(write.At) > moveWithin:
		return superseded, "it was noticed too late to move the partition safely", nil
	}
	_, err := writes.write(ctx, write.Partition, metastore.Edit{Restore: write.Race.Undone, Data: write.Race.Data})
	switch {
	case errors.Is(err, metastore.ErrSuperseded), errors.Is(err, metastore.ErrNotFound):
		return superseded, err.Error(), nil
	case errors.Is(err, metastore.ErrRefused):
		return refused, err.Error(), nil
	}
	return repaired, "", err
}

func (r *Repairer) record(ctx context.Context, writes *journal, write store.CatalogWrite, result, why string) error {
	var fields []string
	for _, undone := range write.Race.Undone {
		fields = append(fields, fmt.Sprintf("%s from %s back to %s", undone.Field, cmp.Or(undone.Before, "nothing"), cmp.Or(undone.After, "nothing")))
	}
	undid := strings.Join(fields, ", ")
	decision := store.Decision{Time: r.now(), Verb: store.Repaired, Reason: fmt.Sprintf("our write (event %d) raced with another, and set %s", write.Race.Event, undid)}
	if result != repaired {
		decision.Verb, decision.Reason = store.Unrepaired, decision.Reason+"; left so, because "+why
	}
	err := r.db.Update(ctx, func(tx *store.Tx) error {
		if _, err := tx.Lease(ctx, repairLease, r.holder, time.Unix(0, 0)); err != nil {
			return err
		}
		if err := writes.close(ctx, tx); err != nil {
			return err
		}
		if err := tx.DeleteCatalogWrites(ctx, write.ID); err != nil {
			return err
		}
		return tx.Explain(ctx, store.Tag{Partition: write.Partition}, decision)
	})
	if err != nil {
		return err
	}
	if r.results.WithLabelValues(result).Inc(); result == repaired {
		r.log.Warn("a write of ours undid a change, which has been put back", "partition", write.Partition.String(), "undid", undid)
	} else {
		r.log.Error("a write of ours undid a change, which needs an operator", "partition", write.Partition.String(), "undid", undid, "because", why)
	}
	return nil
}
