package store

import (
	"context"
	"net/url"
	"time"
)

// authenticatedFor outlasts the day for which a silent cache is kept.
const authenticatedFor = 48 * time.Hour

func urlKey(address *url.URL) string { return key(address.Scheme, address.Host) }

// PutAuthenticatedURL records that a report with a valid token has just named a URL.
func (tx *Tx) PutAuthenticatedURL(ctx context.Context, address *url.URL) error {
	return tx.insert(ctx, `REPLACE INTO authenticated_urls`, [][]any{{urlKey(address), time.Now()}})
}

// IsAuthenticatedURL reports whether such a report has lately named this scheme, host and port. A cache's
// URL alone proves nothing: it may have come to an open address, before or beside those with tokens.
func (r Reader) IsAuthenticatedURL(ctx context.Context, address *url.URL) (bool, error) {
	_, found, err := r.number(ctx, `SELECT at_ms FROM authenticated_urls WHERE url_key = ? AND at_ms >= ?`, urlKey(address), time.Now().Add(-authenticatedFor))
	return found, err
}

// ForgetAuthenticatedURLs deletes those that no longer count.
func (s *Store) ForgetAuthenticatedURLs(ctx context.Context) error {
	return s.Update(ctx, func(tx *Tx) error {
		_, err := tx.exec(ctx, `DELETE FROM authenticated_urls WHERE at_ms < ?`, time.Now().Add(-authenticatedFor))
		return err
	})
}
