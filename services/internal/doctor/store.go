package doctor

import (
	"context"
	"errors"
	"time"

	"github.com/thermocline/thermocline/internal/store"
)

const (
	storeCheck = "store"
	// feedLag is when the sweep stops vouching for Alluxio.
	feedLag = 30 * time.Second
)

func (d Doctor) checkStore(ctx context.Context) findings {
	if d.Store == nil {
		return nil
	}
	err := d.Store.Migrate(ctx)
	if errors.Is(err, store.ErrNewerFormat) {
		return failed(storeCheck, "Upgrade this copy of Thermocline.", "%v", err)
	}
	if err == nil {
		err = d.Store.TryWrite(ctx)
	}
	if err != nil {
		return failed(storeCheck, "Check --store and its password. The database must exist, and its user may create and write tables.", "%v", err)
	}
	found, start := ok(storeCheck, "%s can be read and written", d.Store), time.Now()
	if theirs, err := d.Store.ServerTime(ctx); err == nil {
		found = append(found, compareClock("the store", theirs, start, time.Millisecond, serverSkew)...)
	}
	return found
}

func (d Doctor) checkFeeds(ctx context.Context) findings {
	const name = "changes"
	switch at, err := d.Store.CaughtUp(ctx); {
	case err != nil:
		return storeFailed(name, err)
	case at.Unix() <= 0:
		return warning(name, "Run \"thermocline serve invalidator\" on this store.", "no invalidator has followed the changes yet")
	case time.Since(at) > feedLag:
		return failed(name, "See that an invalidator runs on this store, and read its log.", "they were last all applied %s ago", time.Since(at).Round(time.Second))
	default:
		return ok(name, "an invalidator is following them")
	}
}

func storeFailed(name string, err error) findings {
	return failed(name, "Run the doctor again. If this stays, look at the database's load.", "%v", err)
}
