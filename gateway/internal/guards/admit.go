package guards

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
)

const (
	rateWindow     = time.Minute
	backfillWindow = time.Hour
	// A query counts as running for this long after its last poll.
	runningLease = time.Minute
)

// allowance is a claim, with what it means when its pool is full.
type allowance struct {
	claim
	guard Guard
	full  string
}

func runningClaim(s subject, queryID string) claim {
	return claim{pool: "running:" + s.Account, member: queryID, lasts: runningLease}
}

func allowances(s subject, queryID string, settings Settings) (all []allowance) {
	add := func(guard Guard, c claim, limit int, full string) {
		if c.limit, c.soft = limit, guard == Slow || !settings.enforces(guard); limit > 0 {
			all = append(all, allowance{c, guard, fmt.Sprintf(full, limit)})
		}
	}
	add(Repeat, claim{pool: "repeat:" + s.Fingerprint, member: queryID, lasts: rateWindow}, settings.RepeatRate,
		"queries like it have reached their limit of %d a minute")
	add(User, claim{pool: "user:" + s.Account, member: queryID, lasts: rateWindow}, limitOf(settings.UserRate, s.User),
		"your user has reached its limit of %d queries a minute")
	add(User, runningClaim(s, queryID), limitOf(settings.UserRunning, s.User), "your user has reached its limit of %d running queries")
	if s.OldDay != "" && settings.SlowTag != "" {
		add(Slow, claim{pool: "backfill:" + s.Fingerprint + ":" + s.Account, member: s.OldDay, lasts: backfillWindow}, settings.BackfillDays,
			"it is a backfill of more than %d days")
	}
	return all
}

// exceeded returns the allowances that are used up, and when each has room again.
func (g *Guards) exceeded(ctx context.Context, all []allowance, commit bool) (full []allowance, until []time.Time) {
	if len(all) == 0 {
		return nil, nil
	}
	claims := make([]claim, len(all))
	for i, a := range all {
		claims[i] = a.claim
	}
	room, _ := g.state.take(ctx, g.now(), claims, commit) // memory stands in for what fails
	for i, at := range room {
		if !at.IsZero() {
			full, until = append(full, all[i]), append(until, at)
		}
	}
	return full, until
}

// Admit implements hooks.Admitter. It refuses what is blocked, and tags what is slow.
func (g *Guards) Admit(ctx context.Context, query *hooks.Query) *protocol.Error {
	settings := g.config.Settings()
	s, guarded := subjectOf(query.Statement, settings, g.now())
	if !guarded {
		return nil
	}
	s.noteIn(query)
	var slow string
	if s.matches(settings.Slow, query.Statement) {
		slow = "it matches a rule"
	}
	for _, mark := range g.marksOn(ctx, s, settings) {
		if mark.Guard == Slow {
			slow = "an earlier run " + mark.Reason
		} else if g.act(settings, mark.Guard, refused, s, "", "an earlier run "+mark.Reason) {
			return protocol.Rejected.Errorf("The gateway refuses this query until %s, because an earlier run of it %s. %s",
				spell(mark.Until), mark.Reason, advice(s))
		}
	}
	backfill := slices.DeleteFunc(allowances(s, "", settings), func(a allowance) bool { return a.guard != Slow })
	if full, _ := g.exceeded(ctx, backfill, false); len(full) > 0 {
		slow = full[0].full
	}
	if slow != "" && settings.SlowTag != "" && g.act(settings, Slow, tagged, s, "", slow) {
		query.Statement.AddClientTag(settings.SlowTag)
	}
	return nil
}

// Ration implements hooks.Admitter. It turns away early what Accept would refuse.
func (g *Guards) Ration(ctx context.Context, query *hooks.Query) *protocol.Error {
	s, guarded := notedIn(query)
	if !guarded {
		return nil
	}
	settings := g.config.Settings()
	full, until := g.exceeded(ctx, allowances(s, "", settings), false)
	return g.throttle(s, "", settings, full, until)
}

// Accept implements hooks.Admitter. It counts the query, which a coordinator has taken but not started.
func (g *Guards) Accept(ctx context.Context, query *hooks.Query) *protocol.Error {
	s, guarded := notedIn(query)
	if !guarded {
		return nil
	}
	settings := g.config.Settings()
	full, until := g.exceeded(ctx, allowances(s, query.ID, settings), true)
	if refusal := g.throttle(s, query.ID, settings, full, until); refusal != nil {
		return refusal
	}
	for _, a := range full {
		if a.guard != Slow {
			g.act(settings, a.guard, refused, s, query.ID, a.full) // it is log-only
		}
	}
	g.watched.Add(query.ID, watch{renewed: g.now()})
	return nil
}

// marksOn returns the marks of the guards that are on, those that last longest first.
func (g *Guards) marksOn(ctx context.Context, s subject, settings Settings) []Mark {
	var keys []markKey
	for _, guard := range marking {
		if mark := (Mark{Guard: guard, Fingerprint: s.Fingerprint, User: s.User}); settings.lasts(guard) > 0 {
			personal := mark
			personal.Personal = true
			keys = append(keys, mark.key(), personal.key())
		}
	}
	marks, _ := g.state.get(ctx, g.now(), keys) // memory stands in for what fails
	slices.SortFunc(marks, func(a, b Mark) int { return b.Until.Compare(a.Until) })
	return marks
}

// throttle names the enforced allowance that has room last.
func (g *Guards) throttle(s subject, queryID string, settings Settings, full []allowance, until []time.Time) *protocol.Error {
	last := -1
	for i, a := range full {
		if !a.soft && (last < 0 || until[i].After(until[last])) {
			last = i
		}
	}
	if last < 0 {
		return nil
	}
	a, when := full[last], spell(until[last])
	if a.pool == runningClaim(s, "").pool {
		when = "one of your queries ends"
	}
	g.act(settings, a.guard, refused, s, queryID, a.full)
	return protocol.QueueFull.Errorf("The gateway refuses this query until %s, because %s. Its fingerprint is %s.", when, a.full, s.Fingerprint)
}

// spell rounds up, so that a query sent at the time given is let through.
func spell(until time.Time) string {
	return until.Add(time.Second - 1).UTC().Format(time.RFC3339)
}

func advice(s subject) string {
	return "Other literals do not make it another query. Rewrite it, or ask an operator to lift the block on fingerprint " + s.Fingerprint + "."
}
