package tags

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
)

// journal records each of a few writes before it is sent, so that its event can be known for ours.
type journal struct {
	db   *store.Store
	hive metastore.Hive

	since                *int64
	acknowledged, unsent []string
}

func (j *journal) write(ctx context.Context, partition lake.Partition, edit metastore.Edit) (metastore.Partition, error) {
	var id string
	edit.Announce = func(draft metastore.Draft) error {
		if j.since == nil {
			last, err := j.hive.LastEventID(ctx)
			if err != nil {
				return err
			}
			j.since = &last
		}
		if id == "" {
			id = rand.Text()
		}
		return j.db.Update(ctx, func(tx *store.Tx) error {
			return tx.PutCatalogWrites(ctx, store.CatalogWrite{
				ID: id, Partition: partition, At: time.Now(), SinceEvent: *j.since, Digest: draft.Digest, SetsTag: draft.SetsTag, Restores: edit.Restore,
			})
		})
	}
	result, err := j.hive.Rewrite(ctx, partition, edit)
	if result.Sent && err == nil {
		j.acknowledged = append(j.acknowledged, id)
	} else if !result.Sent && id != "" {
		j.unsent = append(j.unsent, id)
	}
	return result.Partition, err
}

// close records how the writes ended. One that was sent and failed stays in doubt.
func (j *journal) close(ctx context.Context, tx *store.Tx) error {
	if err := tx.AcknowledgeCatalogWrites(ctx, j.acknowledged...); err != nil {
		return err
	}
	return tx.DeleteCatalogWrites(ctx, j.unsent...)
}
