// Package api is both ends of the admin API, which proto/admin.openapi.yaml describes.
package api

import (
	"context"
	"io"
	"net/http"

	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/skipping"
)

// route ties a path to its types, for the server and the client alike. A GET has its request in the
// query, and changes nothing. A POST has it in the body.
type route[Request, Result any] struct{ method, path string }

// stream is a POST whose reply is lines: reports, and then a result or an error.
type stream[Request, Report, Result any] struct{ path string }

const get, post = http.MethodGet, http.MethodPost

type none = struct{}

var (
	heatRoute  = route[operate.ListRequest, operate.Heat]{get, "/v1/heat"}
	tagsRoute  = route[operate.ListRequest, operate.Tags]{get, "/v1/tags"}
	planRoute  = route[operate.PlanRequest, operate.Plan]{get, "/v1/plan"}
	applyRoute = route[operate.PlanRequest, operate.Plan]{post, "/v1/plan/apply"}
	whyRoute   = route[operate.WhyRequest, operate.Explanation]{get, "/v1/why"}
	// Its answers tell of the values in the lake, so it takes the admin token.
	filesRoute = route[skipping.FilesQuery, skipping.Selection]{post, "/v1/files"}

	overridesRoute = route[operate.ListRequest, operate.Page[operate.Override]]{get, "/v1/overrides"}
	overrideRoute  = route[operate.OverrideRequest, operate.Plan]{post, "/v1/overrides"}
	clearRoute     = route[operate.ClearRequest, operate.Plan]{post, "/v1/overrides/clear"}
	importRoute    = route[operate.ImportRequest, operate.Imported]{post, "/v1/overrides/import"}

	jobsRoute    = route[operate.JobsRequest, operate.Page[operate.Job]]{get, "/v1/jobs"}
	retryRoute   = route[operate.RetryRequest, operate.Retried]{post, "/v1/jobs/retry"}
	nodesRoute   = route[operate.NodesRequest, operate.Page[operate.Node]]{get, "/v1/nodes"}
	loadStream   = stream[operate.LoadRequest, nodeapi.Progress, none]{"/v1/load"}
	evictStream  = stream[operate.WorkRequest, nodeapi.Progress, none]{"/v1/evict"}
	verifyStream = stream[operate.WorkRequest, nodeapi.Verification, none]{"/v1/verify"}

	switchesRoute  = route[operate.SwitchesRequest, operate.Page[operate.Switch]]{get, "/v1/switches"}
	turnRoute      = route[operate.TurnRequest, operate.Turned]{post, "/v1/switches"}
	footprintRoute = route[operate.PlanScope, operate.Footprint]{get, "/v1/footprint"}

	lagRoute    = route[operate.Scope, operate.Page[operate.Stage]]{get, "/v1/lag"}
	statusRoute = route[operate.Scope, operate.Status]{get, "/v1/status"}
	doctorRoute = route[none, operate.Page[operate.Finding]]{get, "/v1/doctor"}

	ingestStream  = stream[operate.IngestRequest, operate.Rejection, operate.Tally]{"/v1/ingest"}
	rejectedRoute = route[operate.Paging, operate.Page[operate.RejectedEvent]]{get, "/v1/rejected"}
	// An event can hold the text of a query, so reading one takes the admin token.
	rejectedBodyRoute = route[operate.RejectedRequest, operate.RejectedBody]{post, "/v1/rejected/read"}
)

// Mount serves the API on mux. It asks nobody who they are: that is for whatever is around the mux.
func Mount(mux *http.ServeMux, backends operate.Backends) {
	local, s := operate.New(backends), newServer(mux, backends.Log)
	heatRoute.serve(s, local.Heat)
	tagsRoute.serve(s, local.Tags)
	planRoute.serve(s, local.Plan)
	applyRoute.serve(s, local.Apply)
	whyRoute.serve(s, local.Why)
	filesRoute.serve(s, local.Files)

	overridesRoute.serve(s, local.Overrides)
	overrideRoute.serve(s, local.Override)
	clearRoute.serve(s, local.Clear)
	importRoute.serve(s, local.Import)

	jobsRoute.serve(s, local.Jobs)
	retryRoute.serve(s, local.Retry)
	nodesRoute.serve(s, local.Nodes)
	serveWork(s, loadStream, local.Load)
	serveWork(s, evictStream, local.Evict)
	serveWork(s, verifyStream, local.Verify)

	switchesRoute.serve(s, local.Switches)
	turnRoute.serve(s, local.Turn)
	footprintRoute.serve(s, local.Footprint)

	lagRoute.serve(s, local.Lag)
	statusRoute.serve(s, local.Status)
	doctorRoute.serve(s, local.Doctor)

	serveIngest(s, local)
	rejectedRoute.serve(s, local.Rejected)
	rejectedBodyRoute.serve(s, local.RejectedBody)
	serveGateway(s, local)
	s.refuseOtherMethods()
}

var _ operate.Operator = Client{}

// Heat implements operate.Operator, as do the methods that follow.
func (c Client) Heat(ctx context.Context, r operate.ListRequest) (operate.Heat, error) {
	return list[operate.Usage](ctx, c, heatRoute, r)
}

func (c Client) Tags(ctx context.Context, r operate.ListRequest) (operate.Tags, error) {
	return list[operate.Tag](ctx, c, tagsRoute, r)
}

func (c Client) Plan(ctx context.Context, r operate.PlanRequest) (operate.Plan, error) {
	return list[operate.Step](ctx, c, planRoute, r)
}

func (c Client) Apply(ctx context.Context, r operate.PlanRequest) (operate.Plan, error) {
	return change(ctx, c, applyRoute, &r, &r.Limit)
}

func (c Client) Why(ctx context.Context, r operate.WhyRequest) (operate.Explanation, error) {
	return list[operate.Answer](ctx, c, whyRoute, r)
}

func (c Client) Files(ctx context.Context, r skipping.FilesQuery) (skipping.Selection, error) {
	return filesRoute.call(ctx, c, r)
}

func (c Client) Overrides(ctx context.Context, r operate.ListRequest) (operate.Page[operate.Override], error) {
	return list[operate.Override](ctx, c, overridesRoute, r)
}

func (c Client) Override(ctx context.Context, r operate.OverrideRequest) (operate.Plan, error) {
	return change(ctx, c, overrideRoute, &r, &r.Limit)
}

func (c Client) Clear(ctx context.Context, r operate.ClearRequest) (operate.Plan, error) {
	return change(ctx, c, clearRoute, &r, &r.Limit)
}

func (c Client) Import(ctx context.Context, r operate.ImportRequest) (operate.Imported, error) {
	return importRoute.call(ctx, c, r)
}

func (c Client) Jobs(ctx context.Context, r operate.JobsRequest) (operate.Page[operate.Job], error) {
	return list[operate.Job](ctx, c, jobsRoute, r)
}

// Retry lists at most MaxLimit jobs, since they are no longer there to be paged.
func (c Client) Retry(ctx context.Context, r operate.RetryRequest) (operate.Retried, error) {
	if r.Limit == operate.All {
		r.Limit = MaxLimit
	}
	return retryRoute.call(ctx, c, r)
}

func (c Client) Nodes(ctx context.Context, r operate.NodesRequest) (operate.Page[operate.Node], error) {
	return list[operate.Node](ctx, c, nodesRoute, r)
}

func (c Client) Load(ctx context.Context, r operate.LoadRequest, report func(nodeapi.Progress)) error {
	return work(ctx, c, loadStream, r, report)
}

func (c Client) Evict(ctx context.Context, r operate.WorkRequest, report func(nodeapi.Progress)) error {
	return work(ctx, c, evictStream, r, report)
}

func (c Client) Verify(ctx context.Context, r operate.WorkRequest, report func(nodeapi.Verification)) error {
	return work(ctx, c, verifyStream, r, report)
}

func (c Client) Switches(ctx context.Context, r operate.SwitchesRequest) (operate.Page[operate.Switch], error) {
	return list[operate.Switch](ctx, c, switchesRoute, r)
}

func (c Client) Turn(ctx context.Context, r operate.TurnRequest) (operate.Turned, error) {
	return turnRoute.call(ctx, c, r)
}

func (c Client) Footprint(ctx context.Context, r operate.PlanScope) (operate.Footprint, error) {
	return footprintRoute.call(ctx, c, r)
}

func (c Client) Status(ctx context.Context, r operate.Scope) (operate.Status, error) {
	return statusRoute.call(ctx, c, r)
}

// Doctor has the server try its dependencies.
func (c Client) Doctor(ctx context.Context) ([]operate.Finding, error) {
	page, err := doctorRoute.call(ctx, c, none{})
	return page.Items, err
}

func (c Client) Ingest(ctx context.Context, r operate.IngestRequest, file io.Reader, reject func(operate.Rejection)) (operate.Tally, error) {
	body, err := compress(r.Name, file)
	if err != nil {
		return operate.Tally{}, err
	}
	return ingestStream.follow(ctx, c, encodeQuery(r), upload{"application/octet-stream", body}, reject)
}

func (c Client) Rejected(ctx context.Context, r operate.Paging) (operate.Page[operate.RejectedEvent], error) {
	return list[operate.RejectedEvent](ctx, c, rejectedRoute, r)
}

func (c Client) RejectedBody(ctx context.Context, r operate.RejectedRequest) (operate.RejectedBody, error) {
	return rejectedBodyRoute.call(ctx, c, r)
}
