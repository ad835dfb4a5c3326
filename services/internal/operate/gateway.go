package operate

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/gateway"
)

// GatewayOperator is the part of an Operator that a running gateway serves.
type GatewayOperator interface {
	Coordinators(context.Context, struct{}) (Page[gateway.Coordinator], error)
	Drain(context.Context, DrainRequest) (Page[gateway.Coordinator], error)
	Undrain(context.Context, DrainRequest) (Page[gateway.Coordinator], error)
	ExplainRouting(context.Context, gateway.Question) (gateway.Choice, error)
	Choice(context.Context, ChoiceRequest) (gateway.Choice, error)
	Blocks(context.Context, Paging) (Blocks, error)
	Lift(context.Context, LiftRequest) (Page[gateway.Block], error)
}

// Gateway is a *gateway.Gateway.
type Gateway interface {
	Coordinators() []gateway.Coordinator
	Drain(ctx context.Context, name string, drain bool) error
	Explain(context.Context, gateway.Question) (gateway.Choice, error)
	ChoiceOf(ctx context.Context, queryID string) (gateway.Choice, error)
	Blocks(context.Context) ([]gateway.Block, error)
	Lift(ctx context.Context, fingerprint string) ([]gateway.Block, error)
}

var errNoGateway = Errorf(NotServed, "this process runs no gateway; ask one that does")

func fromGateway(err error) error {
	if errors.Is(err, gateway.ErrUnknown) {
		return mark(NotFound, err)
	}
	return err
}

// Coordinators lists the gateway's backends.
func (l *Local) Coordinators(context.Context, struct{}) (Page[gateway.Coordinator], error) {
	if l.backends.Gateway == nil {
		return Page[gateway.Coordinator]{}, errNoGateway
	}
	return whole(l.backends.Gateway.Coordinators()), nil
}

// DrainRequest names a cluster, or a coordinator by its URL.
type DrainRequest struct {
	Target string `json:"target"`
}

// Drain keeps new queries from the target's coordinators, and returns those.
func (l *Local) Drain(ctx context.Context, request DrainRequest) (Page[gateway.Coordinator], error) {
	return l.drain(ctx, request, true)
}

// Undrain undoes Drain. A coordinator still drains if its cluster does, or if the settings say so.
func (l *Local) Undrain(ctx context.Context, request DrainRequest) (Page[gateway.Coordinator], error) {
	return l.drain(ctx, request, false)
}

func (l *Local) drain(ctx context.Context, request DrainRequest, drain bool) (Page[gateway.Coordinator], error) {
	target := strings.TrimRight(request.Target, "/")
	switch {
	case l.backends.Gateway == nil:
		return Page[gateway.Coordinator]{}, errNoGateway
	case target == "":
		return Page[gateway.Coordinator]{}, Errorf(Invalid, "target: name a cluster, or a coordinator's URL")
	}
	err := l.backends.Gateway.Drain(ctx, target, drain)
	return whole(slices.DeleteFunc(l.backends.Gateway.Coordinators(), func(c gateway.Coordinator) bool {
		return c.Cluster != target && c.URL != target
	})), fromGateway(err)
}

// ExplainRouting says where a statement would go now. It runs nothing.
func (l *Local) ExplainRouting(ctx context.Context, question gateway.Question) (gateway.Choice, error) {
	switch {
	case l.backends.Gateway == nil:
		return gateway.Choice{}, errNoGateway
	case strings.TrimSpace(question.SQL) == "":
		return gateway.Choice{}, Errorf(Invalid, "sql: give a statement")
	}
	choice, err := l.backends.Gateway.Explain(ctx, question)
	return choice, mark(Invalid, err)
}

// ChoiceRequest names a query by the id that its client got.
type ChoiceRequest struct {
	QueryID string `json:"query_id"`
}

// Choice says where a recent query went, and why.
func (l *Local) Choice(ctx context.Context, request ChoiceRequest) (gateway.Choice, error) {
	switch {
	case l.backends.Gateway == nil:
		return gateway.Choice{}, errNoGateway
	case request.QueryID == "":
		return gateway.Choice{}, Errorf(Invalid, "query_id: name a query")
	}
	choice, err := l.backends.Gateway.ChoiceOf(ctx, request.QueryID)
	return choice, fromGateway(err)
}

// Blocks has a warning if the list is not whole.
type Blocks struct {
	Page[gateway.Block]
	Logged
}

// Blocks lists the fingerprints that are refused or slowed, newest first.
func (l *Local) Blocks(ctx context.Context, paging Paging) (Blocks, error) {
	if l.backends.Gateway == nil {
		return Blocks{}, errNoGateway
	}
	return serve(ctx, &l.snapshots, query[Blocks, gateway.Block]{Paging: paging, make: func() (Blocks, error) {
		blocks, err := l.backends.Gateway.Blocks(ctx)
		listed := Blocks{Page: whole(blocks)}
		if err != nil {
			listed.Warnings = []LogLine{{Message: "the shared blocks can be neither read nor enforced; these are this gateway's own", Details: []Detail{{"error", AsError(err).Message}}}}
		}
		return listed, nil
	}})
}

// LiftRequest names a fingerprint.
type LiftRequest struct {
	Fingerprint string `json:"fingerprint"`
}

// Lift ends a fingerprint's blocks, and returns them.
func (l *Local) Lift(ctx context.Context, request LiftRequest) (Page[gateway.Block], error) {
	if l.backends.Gateway == nil {
		return Page[gateway.Block]{}, errNoGateway
	}
	fingerprint, err := gateway.ParseFingerprint(request.Fingerprint)
	if err != nil {
		return Page[gateway.Block]{}, mark(Invalid, err)
	}
	lifted, err := l.backends.Gateway.Lift(ctx, fingerprint)
	switch {
	case err != nil:
		err = Errorf(Unavailable, "it is not blocked at this gateway now, but a shared block may come back: %v", err)
	case len(lifted) == 0:
		err = Errorf(NotFound, "the fingerprint %s has no block", fingerprint)
	}
	return whole(lifted), err
}

// StateOf is up, draining or down.
func StateOf(c gateway.Coordinator) string {
	switch {
	case c.Draining:
		return "draining"
	case c.Healthy:
		return "up"
	}
	return "down"
}

// EffectOf is what happens to a blocked query: refused, slowed, or logged.
func EffectOf(b gateway.Block) string {
	switch {
	case !b.Enforced:
		return "logged"
	case b.Guard == "slow":
		return "slowed"
	}
	return "refused"
}
