package routes

import "github.com/thermocline/thermocline/internal/lake"

// SetReadable replaces the readable prefixes for the replies that go out after it.
func (r *Router) SetReadable(prefixes []lake.Location) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Readable = prefixes
}
