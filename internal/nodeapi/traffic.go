package nodeapi

import (
	"context"
	"net/http"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	trafficPath     = "/v1/nodes/traffic"
	maxTrafficBytes = 1 << 20
)

// Traffic is what clients have asked of a node since it last said so.
type Traffic struct {
	// Boot and Sequence, which counts from 1, make a repeat count once. A node sends the same traffic
	// until the call succeeds, and only then the next.
	Boot     string          `json:"boot"`
	Sequence int64           `json:"sequence"`
	Cluster  string          `json:"cluster"`
	Folders  []FolderTraffic `json:"folders"`
	Totals   Totals          `json:"totals,omitzero"`
}

// Totals count all that a node did, whatever the folder.
type Totals struct {
	// Hits, Misses and Bypasses count GETs by their X-Cache header.
	Hits     int64 `json:"hits"`
	Misses   int64 `json:"misses"`
	Bypasses int64 `json:"bypasses"`
	// ServedBytes went to clients. FetchedBytes came from origins, for loads too.
	ServedBytes  int64 `json:"served_bytes"`
	FetchedBytes int64 `json:"fetched_bytes"`
}

// Since returns what has been added to earlier totals.
func (t Totals) Since(earlier Totals) Totals {
	return Totals{
		Hits: t.Hits - earlier.Hits, Misses: t.Misses - earlier.Misses, Bypasses: t.Bypasses - earlier.Bypasses,
		ServedBytes: t.ServedBytes - earlier.ServedBytes, FetchedBytes: t.FetchedBytes - earlier.FetchedBytes,
	}
}

// FolderTraffic counts the listings of a folder, and the bytes sent of the files directly in it.
type FolderTraffic struct {
	Location lake.Location `json:"location"`
	Listings int64         `json:"listings,omitempty"`
	Bytes    int64         `json:"bytes,omitempty"`
}

// Fitting returns how many of the first folders go into one call, however JSON escapes them.
func Fitting(folders []FolderTraffic) int {
	const envelopeBytes, fieldBytes, escapedBytes = 1 << 10, 80, len(`\u0000`)
	size := envelopeBytes
	for i, folder := range folders {
		if size += fieldBytes + escapedBytes*len(folder.Location); size > maxTrafficBytes {
			return max(i, 1)
		}
	}
	return len(folders)
}

// Count implements Controller.
func (c Client) Count(ctx context.Context, traffic Traffic) error {
	_, err := decodeReply[struct{}](c.send(ctx, http.MethodPost, trafficPath, traffic))
	return err
}
