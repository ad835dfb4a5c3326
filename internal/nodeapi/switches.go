package nodeapi

import (
	"context"
	"net/http"

	"github.com/thermocline/thermocline/internal/lake"
)

const switchesPath = "/v1/nodes/switches"

// Switches are the operators' switches as they bind one cluster's nodes.
type Switches struct {
	// Revision is zero if no switch was ever turned. When it equals the receipt's, the rest is left out.
	Revision int64 `json:"revision"`
	// BypassAll has every read go to the origin, and Bypassed those at or under its locations.
	BypassAll bool            `json:"bypass_all,omitempty"`
	Bypassed  []lake.Location `json:"bypassed,omitempty"`
	// Left has the node drop all that it holds, and admit nothing.
	Left bool `json:"left,omitempty"`
}

// Receipt says which switches a node has taken up.
type Receipt struct {
	// Node and Cluster are as in its Report.
	Node    string `json:"node"`
	Cluster string `json:"cluster"`
	// Revision is negative to ask for the switches whatever theirs is.
	Revision int64 `json:"revision"`
}

// Switcher is a Controller that has switches. They go apart from the reports, so that a large or
// failing hot set delays no off switch.
type Switcher interface {
	Switches(ctx context.Context, receipt Receipt) (Switches, error)
}

// HandleSwitcher serves the call on mux.
func HandleSwitcher(mux *http.ServeMux, switcher Switcher) {
	handle(mux, switchesPath, switcher.Switches)
}

// Switches implements Switcher.
func (c Client) Switches(ctx context.Context, receipt Receipt) (Switches, error) {
	return decodeReply[Switches](c.send(ctx, http.MethodPost, switchesPath, receipt))
}
