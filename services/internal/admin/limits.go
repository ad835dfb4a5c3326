package admin

import (
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// Events and the daemons' calls bound their own bodies, and like probes they have no rate.
const (
	maxHeaderBytes = 64 << 10
	maxBodyBytes   = 16 << 20
	bodyTimeout    = time.Minute
	maxScrapes     = 16

	requestsPerSecond = 200
	requestBurst      = 1000
	maxInFlight       = 64
)

// lane holds one role's requests, so that readers, or strangers at the sign-in form, cannot lock out an admin.
type lane struct {
	rate     *rate.Limiter
	inFlight *semaphore.Weighted
}

func newLanes() map[role]*lane {
	lanes := map[role]*lane{}
	for _, role := range []role{nobody, adminRole, readRole, daemonRole, eventsRole} {
		lanes[role] = &lane{rate: rate.NewLimiter(requestsPerSecond, requestBurst), inFlight: semaphore.NewWeighted(maxInFlight)}
	}
	return lanes
}

// enter holds a request to the limits, and answers one that is past them.
func (s *Server) enter(w http.ResponseWriter, r *http.Request, role role) (leave func(), entered bool) {
	if r.ContentLength > maxBodyBytes {
		s.refuse(w, http.StatusRequestEntityTooLarge, "size", fmt.Sprintf("the body is larger than %d MiB", maxBodyBytes>>20))
		return nil, false
	}
	lane := s.lanes[role]
	if !lane.rate.Allow() || !lane.inFlight.TryAcquire(1) {
		w.Header().Set("Retry-After", "1")
		s.refuse(w, http.StatusTooManyRequests, "rate", fmt.Sprintf("each role may make %d requests a second, and %d at once", requestsPerSecond, maxInFlight))
		return nil, false
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	return func() { lane.inFlight.Release(1) }, true
}

// limitBodyTime does not bound the reply: net/http lifts the deadline at the end of the body.
func limitBodyTime(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout)) // only a recorder has none
	}
}
