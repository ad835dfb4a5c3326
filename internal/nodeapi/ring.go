package nodeapi

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	statusPath    = "/v1/ring"
	ownersPath    = "/v1/ring/owners"
	ringLoadPath  = "/v1/ring/load"
	ringEvictPath = "/v1/ring/evict"
)

// A node's states.
const (
	// Up serves, and remembers versions.
	Up = "up"
	// Unsettled serves, but checks versions with the origin on every read.
	Unsettled = "unsettled"
	// Down does not answer the node that was asked.
	Down = "down"
)

// Member names a node of a ring.
type Member struct {
	// Node is empty for an address that has never answered.
	Node string `json:"node"`
	// Address is where the node takes S3 requests.
	Address string `json:"address"`
}

// Status describes a node. Of one that is down, the counts are not known.
type Status struct {
	Member
	State         string `json:"state"`
	CapacityBytes int64  `json:"capacity_bytes"`
	UsedBytes     int64  `json:"used_bytes"`
	// Fault says why the node is down, or what is wrong with its disks.
	Fault string `json:"fault,omitempty"`
	Disks []Disk `json:"disks,omitempty"`
}

// Healthy is the state of a disk that serves hits and takes pages.
const Healthy = "healthy"

// Disk describes one of a node's disks.
type Disk struct {
	Path string `json:"path"`
	// State is Healthy, "full" or "failed".
	State         string `json:"state"`
	CapacityBytes int64  `json:"capacity_bytes"`
	UsedBytes     int64  `json:"used_bytes"`
	Fault         string `json:"fault,omitempty"`
}

// Chunk is a range of a file, with its primary owner and then its secondary.
type Chunk struct {
	Offset int64    `json:"offset"`
	Length int64    `json:"length"`
	Owners []Member `json:"owners"`
}

// Progress is one node's work so far. Every node has a first report, and a last with Done set.
type Progress struct {
	Member
	// Loaded counts what was read into the cache, or the bytes that were evicted.
	Loaded
	Done  bool   `json:"done"`
	Fault string `json:"fault,omitempty"`
}

// Ring is a whole ring as any of its nodes presents it. A node without peers is a ring of one.
type Ring interface {
	Status(ctx context.Context) ([]Status, error)
	// Owners places a file of the given size. With a negative size, it asks the origin.
	Owners(ctx context.Context, file lake.Location, size int64) ([]Chunk, error)
	// LoadAll and EvictAll may call report concurrently. A node's failure is reported, not returned.
	LoadAll(ctx context.Context, location lake.Location, report func(Progress)) error
	EvictAll(ctx context.Context, location lake.Location, report func(Progress)) error
}

// HandleRing serves the ring's calls on mux.
func HandleRing(mux *http.ServeMux, ring Ring) {
	mux.HandleFunc("GET "+statusPath, func(w http.ResponseWriter, r *http.Request) {
		statuses, err := ring.Status(r.Context())
		answer(w, statuses, err)
	})
	mux.HandleFunc("GET "+ownersPath, func(w http.ResponseWriter, r *http.Request) {
		chunks, err := findOwners(r, ring)
		answer(w, chunks, err)
	})
	handleProgress(mux, ringLoadPath, lake.ParseLocation, ring.LoadAll)
	handleProgress(mux, ringEvictPath, lake.ParseLocation, ring.EvictAll)
}

func findOwners(r *http.Request, ring Ring) ([]Chunk, error) {
	query := r.URL.Query()
	file, err := lake.ParseLocation(query.Get("location"))
	if err != nil {
		return nil, Invalid(err)
	}
	if !query.Has("size") {
		return ring.Owners(r.Context(), file, -1)
	}
	size, err := strconv.ParseUint(query.Get("size"), 10, 63)
	if err != nil {
		return nil, Invalid(errors.New("size must be a number of bytes"))
	}
	return ring.Owners(r.Context(), file, int64(size))
}

// Status returns the state of every node in the ring.
func (c Client) Status(ctx context.Context) ([]Status, error) {
	return decodeReply[[]Status](c.send(ctx, http.MethodGet, statusPath, nil))
}

// LoadAll has every node load its share of a location. It calls report in turn.
func (c Client) LoadAll(ctx context.Context, location lake.Location, report func(Progress)) error {
	return follow(ctx, c, ringLoadPath, location, report)
}

// EvictAll has every node evict a location. It calls report in turn.
func (c Client) EvictAll(ctx context.Context, location lake.Location, report func(Progress)) error {
	return follow(ctx, c, ringEvictPath, location, report)
}
