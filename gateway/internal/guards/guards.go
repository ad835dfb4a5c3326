// Package guards refuses, throttles, cancels and tags queries by their fingerprint and their user.
//
// A caller's name is a claim until a coordinator has taken the query. So Admit and Ration only read the
// state, and nothing is counted or marked before Accept.
package guards

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/thermocline/thermocline/gateway/internal/shared"
	"github.com/thermocline/thermocline/internal/retry"
)

const (
	shareInterval = time.Second
	// maxWatched bounds what is remembered of running queries. Forgetting one costs a repeated write.
	maxWatched     = 50_000
	linesPerSecond = 20
)

// Config is what Guards are made of.
type Config struct {
	// Settings is asked for each query, so a reload counts at once.
	Settings func() Settings
	// Redis is nil for a gateway that runs alone.
	Redis   *shared.Redis
	Now     func() time.Time
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Guards are a hooks.Admitter and a hooks.Watcher.
type Guards struct {
	config  Config
	state   state
	watched *lru.Cache[string, watch]

	actions *prometheus.CounterVec
	lines   *rate.Limiter
}

// action is what a guard does to a query.
type action string

const (
	refused   action = "refused"
	cancelled action = "cancelled"
	marked    action = "marked"
	tagged    action = "tagged"
)

// New connects to nothing.
func New(config Config) *Guards {
	metrics := promauto.With(config.Metrics)
	g := &Guards{config: config, state: newMemory(maxMarks), lines: rate.NewLimiter(linesPerSecond, 5*linesPerSecond)}
	g.watched, _ = lru.New[string, watch](maxWatched) // the size is valid
	g.actions = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "thermocline_gateway_guard_actions_total", Help: "What the guards did to queries, or would have done if they were not log-only.",
	}, []string{"guard", "action", "enforced"})
	for guard, actions := range map[Guard][]action{Memory: {refused, marked}, Scan: {refused, cancelled, marked}, Repeat: {refused}, User: {refused}, Slow: {marked, tagged}} {
		for _, action := range actions {
			g.actions.WithLabelValues(string(guard), string(action), "true")
			g.actions.WithLabelValues(string(guard), string(action), "false")
		}
	}
	fallbacks := metrics.NewCounter(prometheus.CounterOpts{
		Name: "thermocline_gateway_guard_fallbacks_total", Help: "Times that the guards went by this gateway's memory, because Redis failed.",
	})
	if config.Redis != nil {
		g.state = fallback{shared: inRedis{config.Redis, maxMarks}, own: newMemory(maxMarks), failed: func(err error) {
			if fallbacks.Inc(); !errors.Is(err, shared.ErrDown) && !errors.Is(err, context.Canceled) && g.lines.Allow() {
				config.Log.Warn("the guards go by this gateway's memory", "error", err)
			}
		}}
	}
	return g
}

// Run shares the marks that were made while Redis was down, until the context ends.
func (g *Guards) Run(ctx context.Context) error {
	for state, isShared := g.state.(fallback); retry.Sleep(ctx, shareInterval); {
		if isShared {
			_ = state.share(ctx, g.now()) // they stay in force here, and are tried again
		}
	}
	return nil
}

// now has the precision that Redis keeps.
func (g *Guards) now() time.Time { return g.config.Now().UTC().Truncate(time.Millisecond) }

// act records an action, and reports whether it is to be carried out.
func (g *Guards) act(settings Settings, guard Guard, action action, s subject, queryID, reason string) bool {
	enforced := settings.enforces(guard)
	g.actions.WithLabelValues(string(guard), string(action), strconv.FormatBool(enforced)).Inc()
	if g.lines.Allow() {
		g.config.Log.Info("a guard acted", "guard", guard, "action", action, "enforced", enforced,
			"fingerprint", s.Fingerprint, "user", s.User, "query", queryID, "reason", reason)
	}
	return enforced
}

// Marks lists the marks in force, newest first. With an error it returns those that only this gateway has.
func (g *Guards) Marks(ctx context.Context) ([]Mark, error) {
	marks, err := g.state.list(ctx, g.now())
	slices.SortFunc(marks, func(a, b Mark) int {
		return cmp.Or(b.Since.Compare(a.Since), cmp.Compare(a.key().id, b.key().id), cmp.Compare(a.Guard, b.Guard))
	})
	return marks, err
}

// Enforces reports whether the mark changes what happens to a query under the present settings.
func (g *Guards) Enforces(mark Mark) bool {
	settings := g.config.Settings()
	return settings.lasts(mark.Guard) > 0 && settings.enforces(mark.Guard)
}

// Lift removes all of a fingerprint's marks, and returns them.
func (g *Guards) Lift(ctx context.Context, fingerprint string) ([]Mark, error) {
	marks, err := g.Marks(ctx)
	marks = slices.DeleteFunc(marks, func(mark Mark) bool { return mark.Fingerprint != fingerprint })
	for _, mark := range marks {
		err = cmp.Or(g.state.remove(ctx, mark.key()), err)
	}
	return marks, err
}
