package front

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/thermocline/thermocline/gateway/internal/fleet"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
)

// pinCookie keeps a browser on one coordinator, for the paths that cannot name it: those of the web UI,
// and the callback of an OAuth2 login.
const pinCookie = "Thermocline-Coordinator"

// pinBrowser takes the links that a client hands to a browser.
func (f *Front) pinBrowser(w http.ResponseWriter, r *http.Request, c *fleet.Coordinator, target string) {
	o := f.originOf(r)
	http.SetCookie(w, &http.Cookie{Name: pinCookie, Value: c.ID, Path: "/", HttpOnly: true, Secure: o.scheme == "https", SameSite: http.SameSiteLaxMode})
	http.Redirect(w, r, o.base()+target, http.StatusSeeOther)
}

// browse goes to the pinned coordinator, or else to the first that is healthy, which every gateway agrees on.
func (f *Front) browse(w http.ResponseWriter, r *http.Request) {
	listed := f.Fleet.Listed()
	if cookie, err := r.Cookie(pinCookie); err == nil && f.Fleet.ByID(cookie.Value) != nil {
		listed = append([]*fleet.Coordinator{f.Fleet.ByID(cookie.Value)}, listed...)
	}
	at := slices.IndexFunc(listed, func(c *fleet.Coordinator) bool { return c.Status().Healthy })
	if at < 0 {
		http.Error(w, "no coordinator is healthy", http.StatusServiceUnavailable)
		return
	}
	f.relay(w, r, listed[at], r.URL.RequestURI())
}

// awaitToken takes a client's polls during an OAuth2 login, whose replies name the next.
func (f *Front) awaitToken(w http.ResponseWriter, r *http.Request, c *fleet.Coordinator, target string) {
	var body bytes.Buffer
	response, err := f.send(r, c, target, f.inward(r), "") //nolint:bodyclose // ReadBody closes it
	if err != nil || protocol.ReadBody(response, &body) != nil {
		unavailable(w, c)
		return
	}
	var (
		reply map[string]json.RawMessage
		next  string
		text  = body.Bytes()
	)
	if json.Unmarshal(text, &reply) == nil && json.Unmarshal(reply["nextUri"], &next) == nil && next != "" {
		reply["nextUri"], _ = json.Marshal(f.originOf(r).link(c, next))
		text, _ = json.Marshal(reply) // all of it was valid JSON
	}
	f.repeat(w, r, c, response, text)
}
