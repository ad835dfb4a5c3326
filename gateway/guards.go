package gateway

import (
	"context"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/guards"
	"github.com/thermocline/thermocline/gateway/internal/sqltext"
)

type (
	// GuardSettings hold limits, each of which is off at zero.
	GuardSettings = guards.Settings
	// Guard is the name of one: memory, scan, repeat, user or slow.
	Guard = guards.Guard
	// Match picks queries by their fingerprint, user, source or client tag.
	Match = guards.Match
)

// ParseGuards reads a guard's name, or "all".
func ParseGuards(text string) ([]Guard, error) { return guards.ParseGuards(text) }

// ParseMatch reads KEY=VALUE.
func ParseMatch(text string) (Match, error) { return guards.ParseMatch(text) }

// ParseFingerprint checks one, and puts it in lower case.
func ParseFingerprint(text string) (string, error) { return guards.ParseFingerprint(text) }

// Fingerprint returns the name by which the guards know a statement, and the text that it stands for.
func Fingerprint(sql string) (fingerprint, shape string) {
	shape = sqltext.Shape(sqltext.Parse(sql, nil).Text)
	return sqltext.Fingerprint(shape), shape
}

func (g *Gateway) addGuards() {
	g.guards = guards.New(guards.Config{
		Settings: func() GuardSettings { return g.config.Guards.Or(GuardSettings{}) },
		Redis:    g.redis, Now: g.config.Now, Log: g.config.Log, Metrics: g.config.Metrics,
	})
	g.front.Admitter, g.front.Watchers = g.guards, append(g.front.Watchers, g.guards)
	g.background = append(g.background, g.guards.Run)
}

// Block is a fingerprint that is refused or, if its guard is slow, sent to the slow resource group.
type Block struct {
	Fingerprint string `json:"fingerprint"`
	Guard       Guard  `json:"guard"`
	// Enforced is false while its guard is off or log-only.
	Enforced bool `json:"enforced"`
	// User ran the query that caused it. It holds for that user alone if it is Personal.
	User     string `json:"user"`
	Personal bool   `json:"personal"`
	QueryID  string `json:"query_id"`
	Reason   string `json:"reason"`
	// Shape is the start of the query, without its literals and comments.
	Shape string    `json:"shape"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// Blocks are newest first. While Redis is down it returns an error, with those made here since.
func (g *Gateway) Blocks(ctx context.Context) ([]Block, error) {
	return g.asBlocks(g.guards.Marks(ctx))
}

// Lift ends all of a fingerprint's blocks, and returns them.
func (g *Gateway) Lift(ctx context.Context, fingerprint string) ([]Block, error) {
	return g.asBlocks(g.guards.Lift(ctx, fingerprint))
}

func (g *Gateway) asBlocks(marks []guards.Mark, err error) ([]Block, error) {
	blocks := make([]Block, len(marks))
	for i, m := range marks {
		blocks[i] = Block{
			Fingerprint: m.Fingerprint, Guard: m.Guard, Enforced: g.guards.Enforces(m), User: m.User, Personal: m.Personal,
			QueryID: m.QueryID, Reason: m.Reason, Shape: m.Shape, Since: m.Since, Until: m.Until,
		}
	}
	return blocks, err
}
