package nodeapi

import (
	"context"
	"net/http"

	"github.com/thermocline/thermocline/internal/lake"
)

const ringVerifyPath = "/v1/ring/verify"

// Verified counts a comparison of cached pages with the origin. A file counts on each node that holds some of it.
type Verified struct {
	// Held is what the node had to compare when it began, in bytes.
	Held int64 `json:"held"`
	// Files and Bytes were compared.
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
	// ChangedFiles have been replaced or deleted in the origin. That is no fault: pages are served by version.
	ChangedFiles int64 `json:"changed_files"`
	// DifferingPages are not what the origin has under the same version. Their files were dropped.
	DifferingPages int64 `json:"differing_pages"`
	// Differing has the first few of those files.
	Differing []lake.Location `json:"differing,omitempty"`
	// DamagedPages could not be read from a disk, so they would never have been served.
	DamagedPages int64 `json:"damaged_pages"`
	// UnreadFiles could not be read from the origin.
	UnreadFiles int64 `json:"unread_files"`
}

// Verification is one node's comparison so far. Every node has a first report, and a last with Done set.
type Verification struct {
	Member
	Verified
	Done  bool   `json:"done"`
	Fault string `json:"fault,omitempty"`
}

// Verifier is a ring that can compare its pages with the origin.
type Verifier interface {
	// VerifyAll takes the empty location for all that is cached. It may call report concurrently. A
	// node's failure is reported, not returned.
	VerifyAll(ctx context.Context, location lake.Location, report func(Verification)) error
}

// HandleVerifier serves VerifyAll on mux.
func HandleVerifier(mux *http.ServeMux, verifier Verifier) {
	handleProgress(mux, ringVerifyPath, func(text string) (lake.Location, error) {
		if text == "" {
			return "", nil
		}
		return lake.ParseLocation(text)
	}, verifier.VerifyAll)
}

// VerifyAll has every node compare what it holds at or under a location with the origin, or all that
// it holds if the location is empty. It calls report in turn.
func (c Client) VerifyAll(ctx context.Context, location lake.Location, report func(Verification)) error {
	return follow(ctx, c, ringVerifyPath, location, report)
}
