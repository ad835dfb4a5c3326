package invalidator

import (
	"context"
	"net/url"
	"sync"

	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
)

// trust records the URLs that may be sent the daemon token.
type trust struct {
	store *store.Store
	// recorded spares the store a write for each report.
	recorded sync.Map
}

// learn comes before the node is registered, so that its first job already carries the token.
func (t *trust) learn(ctx context.Context, report nodeapi.Report) error {
	if _, known := t.recorded.Load(report.URL); known || !nodeapi.IsAuthenticated(ctx) {
		return nil
	}
	address, err := url.Parse(report.URL)
	if err != nil {
		return nil //nolint:nilerr // the registry refuses it
	}
	if err = t.store.Update(ctx, func(tx *store.Tx) error { return tx.PutAuthenticatedURL(ctx, address) }); err == nil {
		t.recorded.Store(report.URL, nil)
	}
	return err
}

// age has the nodes that still report recorded anew, and lets the others lapse.
func (t *trust) age(ctx context.Context) error {
	t.recorded.Clear()
	return t.store.ForgetAuthenticatedURLs(ctx)
}
