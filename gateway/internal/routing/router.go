package routing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/gateway/internal/fleet"
	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/internal/live"
)

// Router is safe for concurrent use, once its fields are set.
type Router struct {
	Fleet *fleet.Fleet
	Rules live.Value[[]Rule]
	// Estimator may be nil.
	Estimator       hooks.Estimator
	EstimateTimeout time.Duration
	// LoadWeight is the most remote bytes that one query of load counts as.
	LoadWeight int64
	// Affinity sends one text to the same coordinator when all else is equal, since results are kept by cluster.
	Affinity bool
	// Estimates counts by result.
	Estimates *prometheus.CounterVec

	// mu makes a choice and its load one step.
	mu   sync.Mutex
	turn int
}

// Take chooses among the coordinators that have not been tried, and adds the query to the load of the one
// that it returns. That is nil if none can take it.
func (r *Router) Take(ctx context.Context, statement *protocol.Statement, tried []*fleet.Coordinator) (*fleet.Coordinator, Choice) {
	return r.choose(ctx, statement, tried, func(chosen *fleet.Coordinator) { chosen.AddLoad(1); r.turn++ })
}

// Explain says what Take would do now.
func (r *Router) Explain(ctx context.Context, statement *protocol.Statement) Choice {
	_, choice := r.choose(ctx, statement, nil, func(*fleet.Coordinator) {})
	return choice
}

func (r *Router) choose(ctx context.Context, statement *protocol.Statement, tried []*fleet.Coordinator, take func(*fleet.Coordinator)) (*fleet.Coordinator, Choice) {
	coordinators := r.Fleet.Listed()
	choice := Choice{Basis: []string{}, Candidates: candidatesOf(coordinators, statement.Dialect, tried)}
	var reasons []string
	rule := r.applyRules(statement, choice.Candidates)
	if rule != nil {
		reasons = append(reasons, fmt.Sprintf("the rule %s applies", rule))
	}
	clusters := openClusters(choice.Candidates)
	if len(clusters) == 0 {
		choice.Reason = whyNone(choice.Candidates)
		return nil, choice
	}
	var estimate hooks.Estimate
	if len(clusters) > 1 {
		var err error
		if estimate, err = r.estimate(ctx, statement, clusters); err != nil {
			reasons = append(reasons, "there is no estimate, since "+err.Error())
		}
		choice.Basis = append(choice.Basis, estimate.Basis...)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for i, c := range coordinators {
		choice.Candidates[i].Load = c.Status().Load
	}
	turn := r.turn
	if r.Affinity {
		turn = int(xxh3.HashString(statement.Body) >> 33)
	}
	at, by, reason := weigh(choice.Candidates, estimate.RemoteBytes, r.LoadWeight, turn)
	if rule != nil && len(clusters) == 1 {
		by = ByRule
	}
	chosen := coordinators[at]
	choice.Cluster, choice.Coordinator, choice.By, choice.Reason = chosen.Cluster, chosen.URL, by, strings.Join(append(reasons, reason), "; ")
	take(chosen)
	return chosen, choice
}

// candidatesOf keeps the two engines apart, if the client's own is among them. If not, a Trino may have
// been set to take Presto's headers.
func candidatesOf(coordinators []*fleet.Coordinator, dialect protocol.Dialect, tried []*fleet.Coordinator) []Candidate {
	hasOwnEngine := slices.ContainsFunc(coordinators, func(c *fleet.Coordinator) bool {
		engine := c.Status().Engine
		return engine == string(dialect) || engine == ""
	})
	candidates := make([]Candidate, len(coordinators))
	for i, c := range coordinators {
		candidates[i] = Candidate{Cluster: c.Cluster, Coordinator: c.URL}
		switch status, excluded := c.Status(), &candidates[i].Excluded; {
		case status.Draining:
			*excluded = "is draining"
		case !status.Healthy:
			*excluded = "is unhealthy: " + status.Problem
		case hasOwnEngine && status.Engine != string(dialect):
			*excluded = "runs " + status.Engine
		case slices.Contains(tried, c):
			*excluded = "did not take it"
		}
	}
	return candidates
}

// applyRules excludes all but the first usable tier of the first rule that matches, and returns that rule.
func (r *Router) applyRules(statement *protocol.Statement, candidates []Candidate) *Rule {
	rules := r.Rules.Or(nil)
	at := slices.IndexFunc(rules, func(rule Rule) bool { return rule.matches(statement) })
	if at < 0 {
		return nil
	}
	allows := func(tier []string, cluster string) bool {
		return slices.Contains(tier, cluster) || slices.Contains(tier, anyCluster)
	}
	var allowed []string
	for _, tier := range rules[at].tiers {
		allowed = append(allowed, tier...)
		if slices.ContainsFunc(openClusters(candidates), func(cluster string) bool { return allows(tier, cluster) }) {
			break
		}
	}
	for i, c := range candidates {
		if !allows(allowed, c.Cluster) {
			candidates[i].Excluded = "is left out by a rule"
		}
	}
	return &rules[at]
}

func openClusters(candidates []Candidate) (clusters []string) {
	for _, c := range candidates {
		if c.Excluded == "" && !slices.Contains(clusters, c.Cluster) {
			clusters = append(clusters, c.Cluster)
		}
	}
	return clusters
}

// estimate returns in time even if the estimator does not.
func (r *Router) estimate(ctx context.Context, statement *protocol.Statement, clusters []string) (hooks.Estimate, error) {
	if r.Estimator == nil {
		return hooks.Estimate{}, errors.New("the gateway has no catalog")
	}
	ctx, cancel := context.WithTimeout(ctx, r.EstimateTimeout)
	defer cancel()
	var (
		estimate hooks.Estimate
		done     = make(chan error, 1)
		own      = *statement
	)
	own.Header = statement.Header.Clone()
	go func() {
		var err error
		estimate, err = r.Estimator.Estimate(ctx, &own, clusters)
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil {
			r.Estimates.WithLabelValues("done").Inc()
			return estimate, nil
		}
		if ctx.Err() == nil {
			r.Estimates.WithLabelValues("failed").Inc()
			return hooks.Estimate{}, fmt.Errorf("it failed (%w)", err)
		}
	case <-ctx.Done():
	}
	r.Estimates.WithLabelValues("slow").Inc()
	return hooks.Estimate{}, fmt.Errorf("it took over %s", r.EstimateTimeout)
}
