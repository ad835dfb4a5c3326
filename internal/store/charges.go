package store

import (
	"context"
	"encoding/json"
	"fmt"
)

const chargesPrefix = "charges/"

// Charges returns the bytes that a cluster's last plan counted for the tables that are cached as they
// are read. The keys are partitions, as they are printed.
func (r Reader) Charges(ctx context.Context, cluster string) (charges map[string]int64, err error) {
	var body string
	err = r.each(ctx, `SELECT body FROM applied WHERE name = ?`, []any{chargesPrefix + cluster}, []any{&body}, func() {})
	if err != nil || body == "" {
		return nil, err
	}
	if err := json.Unmarshal([]byte(body), &charges); err != nil {
		return nil, fmt.Errorf("the stored charges of %s: %w", cluster, err)
	}
	return charges, nil
}

// SetCharges replaces them. If there are any it counts as a change of the tags, so that the hot sets
// take up these and the settings that are stored with them.
func (tx *Tx) SetCharges(ctx context.Context, cluster string, charges map[string]int64) error {
	body, err := json.Marshal(charges)
	if err == nil && len(charges) > 0 {
		err = tx.reviseHotSet(ctx, cluster)
	}
	if err != nil {
		return err
	}
	return tx.PutApplied(ctx, chargesPrefix+cluster, string(body))
}
