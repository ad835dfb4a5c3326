package doctor

import (
	"context"
	"slices"
	"strings"
	"time"
)

const (
	catalogCheck = "catalog"
	logCheck     = "notification log"
	turnLogOn    = "In hive-site.xml, set hive.metastore.transactional.event.listeners to org.apache.hive.hcatalog.listener.DbNotificationListener, and restart the metastore."
)

func (d Doctor) checkCatalog(ctx context.Context) findings {
	if d.Catalog == nil {
		return nil
	}
	databases, err := d.Catalog.Databases(ctx)
	if err != nil {
		return failed(catalogCheck, "Check --catalog, and that the settings for framing, TLS and Kerberos match the metastore's.", "%v", err)
	}
	found := ok(catalogCheck, "%s answers; databases: %d", d.Catalog.Address(), len(databases))
	if !strings.HasPrefix(d.Catalog.Address(), "thrift://") {
		return found
	}
	return append(found, d.checkLog(ctx, databases)...)
}

// checkLog can only infer, since a metastore without a listener shows an empty log and no error.
func (d Doctor) checkLog(ctx context.Context, databases []string) findings {
	const allow = "Give --catalog-user a user whom the metastore's hadoop.proxyuser.USER.hosts allows from this host."
	last, err := d.Catalog.LastEventID(ctx)
	switch {
	case err != nil:
		return failed(logCheck, allow, "%v", err)
	case last == 0 && slices.ContainsFunc(databases, func(name string) bool { return name != "default" }):
		return failed(logCheck, turnLogOn+" If that is done, change any table and look again.", "it is off: the metastore has databases, and has never logged an event")
	case last == 0:
		return warning(logCheck, "Create a table and look again. "+turnLogOn, "it is empty, and so is the metastore")
	}
	events, err := d.Catalog.Events(ctx, last-1, 1)
	if err != nil {
		return failed(logCheck, allow, "%v", err)
	}
	if len(events) == 0 || time.Since(events[0].Time) > day {
		return warning(logCheck, "If tables have changed lately, the log has been turned off. "+turnLogOn, "it holds no event of the last day")
	}
	found := ok(logCheck, "its newest event is number %d, from %s", last, events[0].Time.Format(time.RFC3339))
	// An old event says nothing of a clock that is behind.
	return append(found, compareClock("the metastore", events[0].Time, events[0].Time, time.Second, serverSkew)...)
}
