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
