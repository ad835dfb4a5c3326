package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/gateway/internal/fleet"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/gateway/internal/routing"
)

type (
	// Coordinator is what a gateway knows of one.
	Coordinator = fleet.Status
	// Choice is where a query goes, and why.
	Choice = routing.Choice
	// Candidate is one coordinator as it was weighed.
	Candidate = routing.Candidate
)

// ErrUnknown is for a name or an id that the gateway does not know.
var ErrUnknown = errors.New("the gateway does not know it")

// Coordinators are in the order of the backends.
func (g *Gateway) Coordinators() (statuses []Coordinator) {
	for _, c := range g.fleet.Listed() {
		statuses = append(statuses, c.Status())
	}
	return statuses
}

// Drain keeps new queries from a cluster, or from the coordinator at a URL, or lets them in again.
// Gateways that share a Redis follow after their next probe.
func (g *Gateway) Drain(ctx context.Context, name string, drain bool) error {
	if !g.fleet.Drain(ctx, name, drain) {
		return fmt.Errorf("the cluster or coordinator %.100q: %w", name, ErrUnknown)
	}
	return nil
}

// Question is a statement as a client might send it.
type Question struct {
	SQL        string   `json:"sql"`
	User       string   `json:"user"`
	Source     string   `json:"source"`
	ClientTags []string `json:"client_tags"`
	Catalog    string   `json:"catalog"`
	Schema     string   `json:"schema"`
}

// Explain says where a statement would go now, from a Trino client if any backend runs Trino. It runs nothing.
func (g *Gateway) Explain(ctx context.Context, question Question) (Choice, error) {
	dialect := protocol.Presto
	if slices.ContainsFunc(g.Coordinators(), func(c Coordinator) bool { return c.Engine == string(protocol.Trino) }) {
		dialect = protocol.Trino
	}
	header := http.Header{}
	for name, value := range map[string]string{
		"User": question.User, "Source": question.Source, "Client-Tags": strings.Join(question.ClientTags, ","),
		"Catalog": question.Catalog, "Schema": question.Schema,
	} {
		header.Set(dialect.Header(name), value)
	}
	statement, err := protocol.NewStatement(question.SQL, header)
	if err != nil {
		return Choice{}, err
	}
	return g.router.Explain(ctx, statement), nil
}

// ChoiceOf says why a query of the last hour went where it did.
func (g *Gateway) ChoiceOf(ctx context.Context, queryID string) (Choice, error) {
	record := g.front.Records.Find(ctx, queryID)
	if record == nil || record.Choice.By == "" {
		return Choice{}, fmt.Errorf("the query %.100q: %w", queryID, ErrUnknown)
	}
	return record.Choice, nil
}

// Examination is the state of what a gateway depends on.
type Examination struct {
	Coordinators []Coordinator
	// Redis is nil if it answers, or if there is none.
	Redis error
}

// Examine asks each coordinator and Redis once. It needs no listener and no running gateway.
func (c Config) Examine(ctx context.Context) (found Examination, _ error) {
	backends, _, err := c.ReloadedRoutes.Or(c.Routes).parse()
	c.Log = slog.New(slog.DiscardHandler)
	g := &Gateway{config: c}
	if err := cmp.Or(err, g.connect()); err != nil {
		return found, err
	}
	defer g.disconnect()
	g.fleet.Set(backends)
	if g.redis != nil {
		found.Redis = g.redis.Ping(ctx).Err()
	}
	g.fleet.Probe(ctx)
	found.Coordinators = g.Coordinators()
	return found, nil
}
