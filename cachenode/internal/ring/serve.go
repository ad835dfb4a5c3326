package ring

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
)

const (
	// Bucket is the name under which calls share the S3 listener. S3 allows no such bucket.
	Bucket     = "_thermocline"
	callPrefix = "/" + Bucket + "/"
	// protocol changes whenever two releases cannot share a ring.
	protocol = "v1"
	// maxMessageBytes holds a listing of 1,000 keys with every byte escaped.
	maxMessageBytes = 16 << 20
)

var errUnknownCall = errors.New("this node does not know the call")

type handler func(ctx context.Context, request []byte, reply *Reply) error

// Reply is the body of an answer.
type Reply struct {
	to    io.Writer
	begun bool
}

// Announce gives the length of the whole answer. For Ask it must come before the first Write.
func (r *Reply) Announce(length int64) {
	if piped, ok := r.to.(*servedPipe); ok {
		piped.announce(length)
	}
}

func (r *Reply) Write(p []byte) (int, error) {
	r.begun = true
	return r.to.Write(p)
}

// Flush sends what has been written to a caller of Open.
func (r *Reply) Flush() {
	if w, ok := r.to.(http.ResponseWriter); ok {
		_ = http.NewResponseController(w).Flush()
	}
}

// HandleStream serves a call. An error after the first Write breaks the connection.
func HandleStream[Request any](r *Ring, name string, serve func(context.Context, Request, *Reply) error) {
	r.handlers[name] = func(ctx context.Context, text []byte, reply *Reply) error {
		var request Request
		if err := json.Unmarshal(text, &request); err != nil {
			return err
		}
		return serve(ctx, request, reply)
	}
}

// Handle serves a call whose answer is one value.
func Handle[Request, Answer any](r *Ring, name string, serve func(context.Context, Request) (Answer, error)) {
	HandleStream(r, name, func(ctx context.Context, request Request, reply *Reply) error {
		answer, err := serve(ctx, request)
		if err != nil {
			return err
		}
		text, err := json.Marshal(answer)
		if err == nil {
			reply.Announce(int64(len(text)))
			_, err = reply.Write(text)
		}
		return err
	})
}

func isCall(request *http.Request) bool { return strings.HasPrefix(request.URL.Path, callPrefix) }

func (r *Ring) serve(w http.ResponseWriter, request *http.Request) {
	version, name, _ := strings.Cut(request.URL.Path[len(callPrefix):], "/")
	if version != protocol || request.Method != http.MethodPost {
		http.Error(w, "this node takes POSTs of the ring's protocol "+protocol, http.StatusBadRequest)
		return
	}
	from, body, err := r.admit(request)
	if err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	r.putStamp(w.Header(), r.called(from), request.Header.Get(sealHeader), nil)
	serve, reply := r.handlers[name], &Reply{to: w}
	if name == pipeCall {
		r.servePipe(w)
	} else if serve == nil {
		http.Error(w, errUnknownCall.Error(), http.StatusNotFound)
	} else if err := serve(request.Context(), body, reply); err != nil && reply.begun {
		panic(http.ErrAbortHandler)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

func (r *Ring) admit(request *http.Request) (from stamp, body []byte, err error) {
	if from, err = r.takeStamp(request.Header, request.URL.Path); err != nil {
		return from, nil, err
	}
	body, err = io.ReadAll(io.LimitReader(request.Body, maxMessageBytes))
	if err == nil && digestOf(body) != from.Body {
		err = errors.New("the body is not the one that was sealed")
	}
	return from, body, err
}

// called takes in a caller's stamp. A member that greets this node is up from that instant, so it
// misses no notice. Its other calls do not prove that it can be reached.
func (r *Ring) called(from stamp) *Peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	greets := r.hear(from)
	peer, _ := r.View().Peer(from.ID)
	if greets && peer != nil && !peer.Up() {
		peer.revive()
		peer.wake()
	}
	return peer
}
