// Package nodeapi is both ends of the calls between cache nodes and the invalidator, and of an
// operator's calls to a ring.
//
// A node reports to the invalidator and gets its cluster's hot set in reply. That report is also
// how the invalidator learns where to send load and evict calls.
package nodeapi

import (
	"context"
	"net/http"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	reportPath  = "/v1/nodes/report"
	loadPath    = "/v1/cache/load"
	evictPath   = "/v1/cache/evict"
	refreshPath = "/v1/cache/refresh"
)

// Report is what a node says of itself.
type Report struct {
	// Node names the node, and stays the same over restarts.
	Node string `json:"node"`
	// Boot is new at every start. A new one has the node's hot set loaded again.
	Boot    string `json:"boot"`
	Cluster string `json:"cluster"`
	// Ring is the same for the nodes of one ring, and empty for a node that is alone.
	Ring string `json:"ring"`
	// URL is where the node takes load and evict calls.
	URL string `json:"url"`
	// Endpoint is the URL of its S3 address.
	Endpoint string `json:"endpoint"`
	// Mounts has an s3:// address for each of its origins.
	Mounts []lake.Mount `json:"mounts"`
	// AdmitsAll is set when the node also holds untagged locations, and so needs every eviction.
	AdmitsAll     bool  `json:"admits_all"`
	CapacityBytes int64 `json:"capacity_bytes"`
	UsedBytes     int64 `json:"used_bytes"`
	// HotSetVersion is the version that the node holds; empty for none.
	HotSetVersion string `json:"hot_set_version"`
}

// HotSet lists the locations that are tagged for a cluster.
type HotSet struct {
	// Version is opaque and never empty. When it equals the reported one, the rest is left out.
	Version string `json:"version"`
	// Since is set to the reported version if this is only the difference from it: Locations then holds
	// those that are new or changed, of which none has a Quota, and Removed those that have left.
	Since     string          `json:"since,omitempty"`
	Locations []HotLocation   `json:"locations,omitempty"`
	Removed   []lake.Location `json:"removed,omitempty"`
	// ColumnSets has each distinct list of hot columns once.
	ColumnSets [][]string `json:"column_sets,omitempty"`
	Quotas     []Quota    `json:"quotas,omitempty"`
}

// Quota bounds what a whole ring holds of the locations that name it.
type Quota struct {
	Bytes int64 `json:"bytes"`
	// Whole is set if that is the size of a table, all of which is meant to fit.
	Whole bool `json:"whole,omitempty"`
}

// HotLocation admits every file under a location.
type HotLocation struct {
	Location lake.Location `json:"location"`
	// ColumnSet says which columns a load fetches, counting ColumnSets from 1. Zero is whole files.
	ColumnSet int `json:"column_set,omitempty"`
	// Hudi is the folder of the Hudi table that the location is, or lies in. Only live files are loaded.
	Hudi lake.Location `json:"hudi,omitempty"`
	// AsRead is set for a table that keeps dead files. It is never listed, and always has a bound.
	AsRead bool `json:"as_read,omitempty"`
	// Quota is that bound, counting Quotas from 1. Zero is one that the node sets for all such tables.
	Quota int `json:"quota,omitempty"`
}

// Loaded counts what was read into the cache. On a ring it is the node's share, and shares add up.
type Loaded struct {
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Controller is the invalidator as a node sees it.
type Controller interface {
	Report(ctx context.Context, report Report) (HotSet, error)
	// Count returns once the traffic is stored.
	Count(ctx context.Context, traffic Traffic) error
}

// Node is a cache node as the invalidator sees it. Both calls are idempotent, return when the work
// is done, and succeed with nothing done for a location outside the node's origins.
type Node interface {
	Load(ctx context.Context, location lake.Location) (Loaded, error)
	Evict(ctx context.Context, location lake.Location) error
}

// Refresher is a cache that can take in a change without losing the files that did not change.
type Refresher interface {
	// Refresh returns once no read is older than the call, whatever state the origin is in. It is
	// idempotent, loads nothing, and does nothing for a location outside the node's origins.
	Refresh(ctx context.Context, location lake.Location) error
}

type locationRequest struct {
	Location lake.Location `json:"location"`
}

// HandleController serves the controller's calls on mux.
func HandleController(mux *http.ServeMux, controller Controller) {
	reports := &reportHandler{controller: controller, last: map[string]encodedSet{}}
	handlePost(mux, reportPath, reports.serve)
	handle(mux, trafficPath, func(ctx context.Context, traffic Traffic) (struct{}, error) {
		return struct{}{}, controller.Count(ctx, traffic)
	})
}

// HandleNode serves the node's calls on mux. One that is no Refresher evicts instead.
func HandleNode(mux *http.ServeMux, node Node) {
	handle(mux, loadPath, func(ctx context.Context, request locationRequest) (Loaded, error) {
		location, err := lake.ParseLocation(string(request.Location))
		if err != nil {
			return Loaded{}, Invalid(err)
		}
		return node.Load(ctx, location)
	})
	refresh := node.Evict
	if refresher, ok := node.(Refresher); ok {
		refresh = refresher.Refresh
	}
	handleLocation(mux, evictPath, node.Evict)
	handleLocation(mux, refreshPath, refresh)
}

func handleLocation(mux *http.ServeMux, path string, serve func(context.Context, lake.Location) error) {
	handle(mux, path, func(ctx context.Context, request locationRequest) (struct{}, error) {
		location, err := lake.ParseLocation(string(request.Location))
		if err != nil {
			return struct{}{}, Invalid(err)
		}
		return struct{}{}, serve(ctx, location)
	})
}

// Client is the Controller, the Node or the ring at an admin URL. Deadlines come from the context.
type Client struct {
	URL string
	// Link is nil to send no token, and to trust the system's authorities.
	Link *Link
}

// Report implements Controller.
func (c Client) Report(ctx context.Context, report Report) (HotSet, error) {
	return decodeReply[HotSet](c.send(ctx, http.MethodPost, reportPath, report))
}

// Load implements Node.
func (c Client) Load(ctx context.Context, location lake.Location) (Loaded, error) {
	return decodeReply[Loaded](c.send(ctx, http.MethodPost, loadPath, locationRequest{location}))
}

// Evict implements Node.
func (c Client) Evict(ctx context.Context, location lake.Location) error {
	_, err := decodeReply[struct{}](c.send(ctx, http.MethodPost, evictPath, locationRequest{location}))
	return err
}

// Refresh implements Refresher.
func (c Client) Refresh(ctx context.Context, location lake.Location) error {
	_, err := decodeReply[struct{}](c.send(ctx, http.MethodPost, refreshPath, locationRequest{location}))
	return err
}
