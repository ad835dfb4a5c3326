package dashboard

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/gateway"
	"github.com/thermocline/thermocline/services/internal/admin"
	"github.com/thermocline/thermocline/services/internal/operate"
)

const gatewayPath = "/ui/gateway"

type gatewayView struct {
	Readings     readings
	Coordinators []gateway.Coordinator
	Blocks       []gateway.Block
	Pager        pager
	// Choice is that of the query that the address names. NoChoice says why there is none.
	Choice   *gateway.Choice
	NoChoice string
}

// mountGateway reads no store, since a gateway must be steered while that is down.
func (d *dashboard) mountGateway(mux *http.ServeMux) {
	d.sections = append(d.sections, section{"Gateway", gatewayPath})
	mux.HandleFunc("GET "+gatewayPath, func(w http.ResponseWriter, r *http.Request) {
		p := d.newPage(r)
		p.Section, p.Title = "Gateway", "Gateway"
		p.confirm()
		p.render(w, "gateway", d.gateway(p))
	})
	mux.Handle("POST "+gatewayPath, d.submit(d.steerGateway))
}

func (d *dashboard) gateway(p *page) error {
	v := gatewayView{Readings: d.own.sample(), Coordinators: d.Gateway.Coordinators()}
	blocks, err := d.Gateway.Blocks(p.Context())
	if err != nil {
		p.Notices = append(p.Notices, notice{
			Tone: "warn", Title: "Redis does not answer.", Text: "Queries still run. Only this gateway's own blocks are listed and enforced.",
		})
	}
	matches := matcher(p.Param("q"))
	v.Blocks, v.Pager = paginate(p, slices.DeleteFunc(blocks, func(b gateway.Block) bool { return !matches(b.Fingerprint + " " + b.User + " " + b.Shape) }))
	if id := strings.TrimSpace(p.Param("query")); id == "" {
		p.refresh = regularly
	} else if choice, err := d.operator.Choice(p.Context(), operate.ChoiceRequest{QueryID: id}); err == nil {
		v.Choice = &choice
	} else if operate.AsError(err).Code == operate.NotFound {
		v.NoChoice = "The gateway routed no query of that id in the last hour."
	} else {
		return err
	}
	p.Data = v
	return nil
}

// steerGateway does what the button that was pressed is named for.
func (d *dashboard) steerGateway(ctx context.Context, p *page) (next string, err error) {
	done := "lift"
	switch {
	case p.Param("drain") != "":
		done = "drain"
		_, err = d.operator.Drain(ctx, operate.DrainRequest{Target: p.Param(done)})
	case p.Param("undrain") != "":
		done = "undrain"
		_, err = d.operator.Undrain(ctx, operate.DrainRequest{Target: p.Param(done)})
	default:
		_, err = d.operator.Lift(ctx, operate.LiftRequest{Fingerprint: p.Param(done)})
	}
	if err == nil && d.Log != nil {
		d.Log.Info("an operator's request", "route", gatewayPath, "caller", admin.Caller(ctx), done, p.Param(done))
	}
	return p.Link(gatewayPath, "done", done), err
}
