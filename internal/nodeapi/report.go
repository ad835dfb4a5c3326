package nodeapi

import (
	"encoding/json"
	"net/http"
	"sync"
)

// reportHandler encodes a cluster's whole hot set once for each version, or nodes that start together
// would each cost a megabyte and its encoding.
type reportHandler struct {
	controller Controller

	mu   sync.Mutex
	last map[string]encodedSet
}

type encodedSet struct {
	version string
	body    func() ([]byte, error)
}

func (h *reportHandler) serve(w http.ResponseWriter, r *http.Request, report Report) {
	hotSet, err := h.controller.Report(r.Context(), report)
	if err != nil || hotSet.Since != "" || len(hotSet.Locations) == 0 {
		answer(w, hotSet, err)
		return
	}
	h.mu.Lock()
	if last, known := h.last[report.Cluster]; !known || last.version != hotSet.Version {
		h.last[report.Cluster] = encodedSet{hotSet.Version, sync.OnceValues(func() ([]byte, error) { return json.Marshal(hotSet) })}
	}
	encode := h.last[report.Cluster].body
	h.mu.Unlock()
	body, err := encode()
	if err != nil {
		answer(w, nil, err)
		return
	}
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(body) // a caller that hung up asks again
}
