package api

import (
	"context"

	"github.com/thermocline/thermocline/gateway"
	"github.com/thermocline/thermocline/services/internal/operate"
)

type coordinators = operate.Page[gateway.Coordinator]

var (
	backendsRoute = route[none, coordinators]{get, "/v1/gateway/backends"}
	drainRoute    = route[operate.DrainRequest, coordinators]{post, "/v1/gateway/drain"}
	undrainRoute  = route[operate.DrainRequest, coordinators]{post, "/v1/gateway/undrain"}
	// A statement does not belong in an address, so this is a POST although it changes nothing.
	explainRoute = route[gateway.Question, gateway.Choice]{post, "/v1/gateway/explain"}
	choiceRoute  = route[operate.ChoiceRequest, gateway.Choice]{get, "/v1/gateway/choice"}
	blocksRoute  = route[operate.Paging, operate.Blocks]{get, "/v1/gateway/blocks"}
	liftRoute    = route[operate.LiftRequest, operate.Page[gateway.Block]]{post, "/v1/gateway/blocks/lift"}
)

func serveGateway(s *server, local *operate.Local) {
	backendsRoute.serve(s, local.Coordinators)
	drainRoute.serve(s, local.Drain)
	undrainRoute.serve(s, local.Undrain)
	explainRoute.serve(s, local.ExplainRouting)
	choiceRoute.serve(s, local.Choice)
	blocksRoute.serve(s, local.Blocks)
	liftRoute.serve(s, local.Lift)
}

// Coordinators implements operate.GatewayOperator, as do the methods that follow.
func (c Client) Coordinators(ctx context.Context, r none) (coordinators, error) {
	return backendsRoute.call(ctx, c, r)
}

func (c Client) Drain(ctx context.Context, r operate.DrainRequest) (coordinators, error) {
	return drainRoute.call(ctx, c, r)
}

func (c Client) Undrain(ctx context.Context, r operate.DrainRequest) (coordinators, error) {
	return undrainRoute.call(ctx, c, r)
}

func (c Client) ExplainRouting(ctx context.Context, r gateway.Question) (gateway.Choice, error) {
	return explainRoute.call(ctx, c, r)
}

func (c Client) Choice(ctx context.Context, r operate.ChoiceRequest) (gateway.Choice, error) {
	return choiceRoute.call(ctx, c, r)
}

func (c Client) Blocks(ctx context.Context, r operate.Paging) (operate.Blocks, error) {
	return list[gateway.Block](ctx, c, blocksRoute, r)
}

func (c Client) Lift(ctx context.Context, r operate.LiftRequest) (operate.Page[gateway.Block], error) {
	return liftRoute.call(ctx, c, r)
}
