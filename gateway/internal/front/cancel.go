package front

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/fleet"
	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
)

const searchTimeout = 5 * time.Second

// cancel takes the DELETE of a poll's URL, or of a stage's.
func (f *Front) cancel(w http.ResponseWriter, r *http.Request, c *fleet.Coordinator, target string) {
	record := f.Records.Find(r.Context(), queryID.FindString(target))
	if strings.Contains(r.URL.Path, "/partialCancel/") || strings.HasPrefix(target, "/v1/stage/") {
		if record != nil && f.Answerer != nil {
			f.Answerer.Truncated(r.Context(), record.Query())
		}
		f.relay(w, r, c, target)
		return
	}
	f.relayThen(w, r, c, target, func(status int) {
		if record != nil && record.Coordinator == c.ID && status < http.StatusMultipleChoices {
			f.end(r.Context(), record, hooks.Ending{Outcome: hooks.Cancelled})
		}
	})
}

// onQuery takes the requests that name a query by its id alone, as the Go client's cancel does.
func (f *Front) onQuery(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	c := f.ownerOf(r, id)
	switch {
	case c == nil && r.Method == http.MethodDelete && protocol.IsOwnQueryID(id):
		w.WriteHeader(http.StatusNoContent)
	case c == nil:
		http.Error(w, "no coordinator knows this query", http.StatusNotFound)
	default:
		f.relayThen(w, r, c, r.URL.RequestURI(), func(status int) {
			if r.Method != http.MethodGet && status < http.StatusMultipleChoices {
				f.end(r.Context(), f.recordOf(r.Context(), c, id), hooks.Ending{Outcome: hooks.Cancelled})
			}
		})
	}
}

// ownerOf asks the coordinators, as the caller, about a query that has no record. If none shows it, one
// that wants a login or denies access is returned, so that the client learns of that.
func (f *Front) ownerOf(r *http.Request, id string) *fleet.Coordinator {
	if id == "" || queryID.FindString(id) != id || protocol.IsOwnQueryID(id) {
		return nil
	}
	if record := f.Records.Find(r.Context(), id); record != nil {
		return f.Fleet.ByID(record.Coordinator)
	}
	ctx, cancel := context.WithTimeout(r.Context(), searchTimeout)
	defer cancel()
	var (
		asking   sync.WaitGroup
		byStatus sync.Map
	)
	for _, c := range f.Fleet.Listed() {
		asking.Go(func() {
			if response, err := c.Do(ctx, http.MethodGet, "/v1/query/"+id, f.inward(r), ""); err == nil {
				_ = response.Body.Close()
				if byStatus.Store(response.StatusCode, c); response.StatusCode == http.StatusOK {
					cancel()
				}
			}
		})
	}
	asking.Wait()
	for _, status := range []int{http.StatusOK, http.StatusForbidden, http.StatusUnauthorized} {
		if c, found := byStatus.Load(status); found {
			return c.(*fleet.Coordinator)
		}
	}
	return nil
}
