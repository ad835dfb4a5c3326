package tags

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
)

const (
	catalogEntry  = "catalog"
	modeEntry     = "mode"
	clusterPrefix = "cluster/"
)

// Applied is what the last plan was applied with. Those who act between plans go by it.
type Applied struct {
	// Catalog is an address, and empty before the first plan.
	Catalog  string
	Clusters map[string]policy.Settings
	// Mode is that of a cluster that no plan has covered yet. It is empty for the default.
	Mode policy.Mode
}

// ReadApplied reads it from the store.
func ReadApplied(ctx context.Context, db store.Reader) (Applied, error) {
	entries, err := db.Applied(ctx)
	applied := Applied{Catalog: entries[catalogEntry], Mode: policy.Mode(entries[modeEntry]), Clusters: map[string]policy.Settings{}}
	for name, body := range entries {
		if cluster, isCluster := strings.CutPrefix(name, clusterPrefix); isCluster {
			var settings policy.Settings
			if err := json.Unmarshal([]byte(body), &settings); err != nil {
				return applied, fmt.Errorf("the stored settings of %s: %w", cluster, err)
			}
			applied.Clusters[cluster] = settings
		}
	}
	return applied, err
}

// Write stores it, and leaves the other clusters' settings.
func (a Applied) Write(ctx context.Context, tx *store.Tx) error {
	for cluster, settings := range a.Clusters {
		body, err := json.Marshal(settings)
		if err == nil {
			err = tx.PutApplied(ctx, clusterPrefix+cluster, string(body))
		}
		if err != nil {
			return err
		}
	}
	if err := tx.PutApplied(ctx, modeEntry, string(a.Mode)); err != nil {
		return err
	}
	return tx.PutApplied(ctx, catalogEntry, a.Catalog)
}

// CheckCatalog refuses another catalog than the one that holds the store's tags. It would not know
// their partitions, so they would be forgotten here and left behind there.
func CheckCatalog(ctx context.Context, db store.Reader, address string) error {
	applied, err := ReadApplied(ctx, db)
	if err != nil || applied.Catalog == "" || metastore.Identity(applied.Catalog) == metastore.Identity(address) {
		return err
	}
	if hasTags, err := db.HasTags(ctx); !hasTags {
		return err
	}
	return fmt.Errorf("the store's tags are in the catalog %s, not in %s; give each catalog a store of its own", applied.Catalog, address)
}
