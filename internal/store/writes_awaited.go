package store

import "context"

// AllAwaitedWrites is AwaitedWrites for every partition.
func (r Reader) AllAwaitedWrites(ctx context.Context) ([]CatalogWrite, error) {
	return r.readWrites(ctx, `raced = 0`)
}
