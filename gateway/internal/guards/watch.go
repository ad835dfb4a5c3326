package guards

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
)

// watch is what this gateway has done for a running query, so that not every page costs a write.
type watch struct {
	renewed               time.Time
	overLimit, foundHeavy bool
	// blockedUntil is zero if passing the limit blocked nothing.
	blockedUntil time.Time
}

// Page implements hooks.Watcher.
func (g *Guards) Page(ctx context.Context, query *hooks.Query, poll *hooks.Poll) *protocol.Error {
	s, guarded := notedIn(query)
	if !guarded {
		return nil
	}
	ctx = context.WithoutCancel(ctx) // what the page shows holds whether or not its client waits
	settings, stats, now := g.config.Settings(), poll.Page.Stats, g.now()
	w, _ := g.watched.Get(query.ID)
	defer func() { g.watched.Add(query.ID, w) }()
	if limitOf(settings.UserRunning, s.User) > 0 && now.Sub(w.renewed) > runningLease/4 {
		w.renewed = now
		_ = g.state.renew(ctx, now, runningClaim(s, query.ID)) // memory stands in for what fails
	}
	scanned := cmp.Or(stats.PhysicalInputBytes, stats.ProcessedBytes)
	if why := heaviness(settings, scanned, stats); why != "" && !w.foundHeavy {
		w.foundHeavy = true
		g.mark(ctx, settings, Slow, s, query.ID, why)
	}
	if settings.ScanLimit == 0 || scanned <= settings.ScanLimit {
		return nil
	}
	why := fmt.Sprintf("scanned %s, more than the limit of %s", size(scanned), size(settings.ScanLimit))
	// Once the work is done, or a write is being committed, a cancel would save nothing.
	running := poll.Page.NextURI != "" && !slices.Contains([]string{"FINISHING", "FINISHED", "FAILED"}, stats.State)
	if !w.overLimit {
		s.OwnLimits = false // the limit that it passed is everyone's
		if w.overLimit, w.blockedUntil = true, g.mark(ctx, settings, Scan, s, query.ID, why); running {
			g.act(settings, Scan, cancelled, s, query.ID, "it "+why)
		}
	}
	if !running || !settings.enforces(Scan) {
		return nil
	}
	message := "The gateway cancelled this query, because it " + why + "."
	if s.Writes {
		message += " If it was about to finish, its write may have been committed."
	}
	if !w.blockedUntil.IsZero() {
		message += " It is refused until " + spell(w.blockedUntil) + ". " + advice(s)
	}
	return protocol.Rejected.Errorf("%s", message)
}

func heaviness(settings Settings, scanned int64, stats protocol.Stats) string {
	switch cpu := time.Duration(stats.CPUTimeMillis) * time.Millisecond; {
	case settings.HeavyScan > 0 && scanned > settings.HeavyScan:
		return "scanned more than " + size(settings.HeavyScan)
	case settings.HeavyCPU > 0 && cpu > settings.HeavyCPU:
		return "took more than " + settings.HeavyCPU.String() + " of CPU time"
	}
	return ""
}

// End implements hooks.Watcher.
func (g *Guards) End(ctx context.Context, query *hooks.Query, end hooks.Ending) {
	s, guarded := notedIn(query)
	if !guarded || query.ID == "" || end.Outcome == hooks.Answered {
		return
	}
	ctx, settings := context.WithoutCancel(ctx), g.config.Settings()
	g.watched.Remove(query.ID)
	if limitOf(settings.UserRunning, s.User) > 0 {
		_ = g.state.leave(ctx, runningClaim(s, query.ID)) // memory stands in for what fails
	}
	if end.Outcome != hooks.Failed || end.Error == nil || end.Error.Type != "INSUFFICIENT_RESOURCES" {
		return
	}
	switch name := end.Error.Name; {
	case strings.Contains(name, "MEMORY"):
		g.mark(ctx, settings, Memory, s, query.ID, "failed for memory ("+name+")")
	case name == "EXCEEDED_SCAN_LIMIT":
		g.mark(ctx, settings, Scan, s, query.ID, "passed the cluster's own scan limit")
	}
}

// mark returns when the mark ends, or zero if the guard makes none.
func (g *Guards) mark(ctx context.Context, settings Settings, guard Guard, s subject, queryID, reason string) time.Time {
	lasts, now := settings.lasts(guard), g.now()
	if lasts == 0 {
		return time.Time{}
	}
	mark := Mark{
		Guard: guard, Fingerprint: s.Fingerprint, User: s.User, Personal: settings.BlockPerUser || guard != Slow && s.OwnLimits,
		QueryID: queryID, Reason: reason, Shape: s.Shape, Since: now, Until: now.Add(lasts),
	}
	_ = g.state.put(ctx, now, mark) // memory stands in for what fails
	g.act(settings, guard, marked, s, queryID, "it "+reason)
	return mark.Until
}

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }
