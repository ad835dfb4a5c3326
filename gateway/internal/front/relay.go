package front

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"

	"github.com/thermocline/thermocline/gateway/internal/fleet"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
)

const maxFormBytes = 64 << 10

// send takes the answer of a proxy that cannot reach the coordinator for no answer.
func (f *Front) send(r *http.Request, c *fleet.Coordinator, target string, header http.Header, body string) (*http.Response, error) {
	response, err := c.Do(r.Context(), r.Method, target, header, body)
	if err == nil && response.StatusCode >= http.StatusBadGateway && response.StatusCode <= http.StatusGatewayTimeout {
		err = errors.Join(protocol.StatusError(response.StatusCode), response.Body.Close())
	}
	if err != nil {
		return nil, f.fault(r.Context(), c, err)
	}
	c.Answered()
	return response, nil
}

// fault counts an error, unless the client has caused it by leaving. Only a failed dial takes a coordinator
// out of use at once, since a client could bring about any other.
func (f *Front) fault(ctx context.Context, c *fleet.Coordinator, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	f.Metrics.faults.WithLabelValues(c.Cluster).Inc()
	if c.Status().Healthy {
		f.Log.Warn("a coordinator did not answer a client's request", "cluster", c.Cluster, "coordinator", c.URL, "error", err)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		c.Unreachable(err)
	}
	return err
}

// fetchPage reads the whole reply into the buffer. There is no page unless its status is 200.
func (f *Front) fetchPage(r *http.Request, c *fleet.Coordinator, target string, header http.Header, body string, buffer *bytes.Buffer) (*http.Response, *protocol.Page, error) {
	response, err := f.send(r, c, target, header, body)
	if err != nil {
		return nil, nil, err
	}
	var page *protocol.Page
	if err = protocol.ReadBody(response, buffer); err == nil && response.StatusCode == http.StatusOK {
		page, err = protocol.ParsePage(buffer.Bytes())
	}
	if err != nil {
		return nil, nil, f.fault(r.Context(), c, err)
	}
	return response, page, nil
}

// unavailable is the one status that every client retries.
func unavailable(w http.ResponseWriter, c *fleet.Coordinator) {
	http.Error(w, "a coordinator of the cluster "+c.Cluster+" does not answer", http.StatusServiceUnavailable)
}

// repeat gives the client a reply that has been read.
func (f *Front) repeat(w http.ResponseWriter, r *http.Request, c *fleet.Coordinator, response *http.Response, body []byte) {
	f.outward(w, r, c, response.Header)
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(body) // the client has gone
}

// relay streams a reply that the gateway has no need to read.
func (f *Front) relay(w http.ResponseWriter, r *http.Request, c *fleet.Coordinator, target string) {
	f.relayThen(w, r, c, target, func(int) {})
}

// relayThen tells the status before the client learns it.
func (f *Front) relayThen(w http.ResponseWriter, r *http.Request, c *fleet.Coordinator, target string, answered func(status int)) {
	form, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxFormBytes))
	if err != nil {
		http.Error(w, "the request's body is cut short, or larger than 64 KiB", http.StatusBadRequest)
		return
	}
	response, err := f.send(r, c, target, f.inward(r), string(form))
	if err != nil {
		unavailable(w, c)
		return
	}
	defer func() { _ = response.Body.Close() }()
	answered(response.StatusCode)
	f.outward(w, r, c, response.Header)
	if response.ContentLength > 0 {
		w.Header().Set("Content-Length", strconv.FormatInt(response.ContentLength, 10))
	}
	w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(w, response.Body); err != nil {
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	}
}
