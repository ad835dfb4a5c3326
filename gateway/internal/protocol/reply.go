package protocol

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Error is a query's failure, as a page reports it.
type Error struct {
	Message string `json:"message"`
	Code    int    `json:"errorCode"`
	Name    string `json:"errorName"`
	Type    string `json:"errorType"`
}

func (e *Error) Error() string { return e.Name + ": " + e.Message }

// Reason is one of the errors that both engines know.
type Reason struct {
	code       int
	name, kind string
}

var (
	Rejected           = Reason{31, "QUERY_REJECTED", "USER_ERROR"}
	UnknownTransaction = Reason{20, "UNKNOWN_TRANSACTION", "USER_ERROR"}
	TextTooLarge       = Reason{35, "QUERY_TEXT_TOO_LARGE", "USER_ERROR"}
	QueueFull          = Reason{131074, "QUERY_QUEUE_FULL", "INSUFFICIENT_RESOURCES"}
	NoNodes            = Reason{65541, "NO_NODES_AVAILABLE", "INTERNAL_ERROR"}
)

// Errorf makes an error of this kind.
func (r Reason) Errorf(format string, args ...any) *Error {
	return &Error{Message: fmt.Sprintf(format, args...), Code: r.code, Name: r.name, Type: r.kind}
}

const ownSuffix = "_00000_gw"

// NewQueryID has the engines' form, for a query that the gateway answers by itself.
func NewQueryID() string {
	return time.Now().UTC().Format("20060102_150405") + ownSuffix + strings.ToLower(rand.Text()[:10])
}

// IsOwnQueryID tells an id from NewQueryID. An engine's ends in five characters.
func IsOwnQueryID(id string) bool {
	_, random, _ := strings.Cut(id, ownSuffix)
	return len(random) == 10
}

// NewPage begins a page of the gateway's own, in a state such as FINISHED. Base is the gateway's URL.
func NewPage(id, base, state string) *Page {
	page := &Page{ID: id, InfoURI: base + "/ui/query.html?" + id, Stats: Stats{State: state}}
	stats := map[string]any{"state": state, "queued": state == "QUEUED", "scheduled": state != "QUEUED" && state != "FAILED"}
	for _, name := range strings.Fields(`nodes totalSplits queuedSplits runningSplits completedSplits cpuTimeMillis wallTimeMillis
		queuedTimeMillis elapsedTimeMillis processedRows processedBytes physicalInputBytes physicalWrittenBytes peakMemoryBytes spilledBytes`) {
		stats[name] = 0
	}
	text, _ := json.Marshal(stats) // plain values
	page.SetText("id", id)
	page.SetText("infoUri", page.InfoURI)
	page.Set("stats", text)
	page.Set("warnings", json.RawMessage("[]"))
	return page
}

// Failure is the last page of a query that the gateway refuses or ends. It goes out with status 200, since
// clients show any other as a dump, or retry it.
func Failure(id, base string, failure *Error) *Page {
	page := NewPage(id, base, "FAILED")
	text, _ := json.Marshal(struct { // plain values
		*Error
		Info map[string]any `json:"failureInfo"`
	}{failure, map[string]any{"type": "io.trino.spi.TrinoException", "message": failure.Message, "suppressed": []any{}, "stack": []any{}}})
	page.Set("error", text)
	page.Error = failure
	return page
}

// Send writes the page as a whole response.
func (p *Page) Send(w http.ResponseWriter) {
	pieces, size := p.Pieces(), 0
	for _, piece := range pieces {
		size += len(piece)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(size))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	for _, piece := range pieces {
		if _, err := w.Write(piece); err != nil {
			return // the client has gone, or will ask again
		}
	}
}
