package hitpath

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// rig is one connection to a server on which /hit/N is a hit of N bytes, and the rest is echoed.
type rig struct {
	t       *testing.T
	server  *Server
	socket  net.Conn
	replies *bufio.Reader
	// A hit that asks to pause sends on this, and then waits for it.
	pause chan struct{}
}

func newRig(t *testing.T, idleTimeout time.Duration) *rig {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &rig{t: t, pause: make(chan struct{})}
	r.server = New(r.hit, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		fmt.Fprintf(w, "%s %s", request.Method, body)
	}), listener.Addr(), idleTimeout)
	outer := &http.Server{Handler: r.server}
	go func() { _ = outer.Serve(listener) }()
	go func() { _ = outer.Serve(r.server.Returned()) }()
	r.socket, err = net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	r.replies = bufio.NewReader(r.socket)
	t.Cleanup(func() {
		r.server.Close()
		_, _ = outer.Close(), r.socket.Close()
	})
	return r
}

func (r *rig) hit(w http.ResponseWriter, request *http.Request) bool {
	size, isHit := strings.CutPrefix(request.URL.Path, "/hit/")
	if !isHit {
		return false
	}
	_, isTaken := w.(*reply)
	w.Header().Set("Taken", strconv.FormatBool(isTaken))
	w.Header().Set("Content-Length", size)
	w.Header().Set("Note", "no value\r\n\r\nends the head")
	length, _ := strconv.Atoi(size)
	body := []byte(pattern(length))
	_, _ = w.Write(body[:length/2])
	switch request.URL.RawQuery {
	case "short":
		return true
	case "abort":
		panic(http.ErrAbortHandler)
	case "pause":
		r.pause <- struct{}{}
		select {
		case <-r.pause:
		case <-request.Context().Done():
			return true
		}
	}
	_, _ = w.Write(body[length/2:])
	return true
}

func pattern(length int) string { return strings.Repeat("0123456", length/7+1)[:length] }

func get(target string) string { return "GET " + target + " HTTP/1.1\r\nHost: h\r\n\r\n" }

func (r *rig) send(text string) {
	_, err := io.WriteString(r.socket, text)
	require.NoError(r.t, err)
}

func (r *rig) receive() (status int, header http.Header, body string, err error) {
	response, err := http.ReadResponse(r.replies, nil)
	if err != nil {
		return 0, nil, "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, response.Header, string(text), err
}

func (r *rig) expect(want, taken string) {
	r.t.Helper()
	_, header, body, err := r.receive()
	require.NoError(r.t, err)
	require.True(r.t, want == body, "%.40q is not %.40q", body, want)
	require.Equal(r.t, taken, header.Get("Taken"))
	require.NotEmpty(r.t, header.Get("Date"))
}

func (r *rig) expectBroken() {
	r.t.Helper()
	_, _, _, err := r.receive()
	require.Error(r.t, err)
}

func takenRig(t *testing.T) *rig {
	r := newRig(t, time.Hour)
	for _, taken := range []string{"false", "true"} {
		r.send(get("/hit/1"))
		r.expect("0", taken)
	}
	return r
}

func TestAConnectionGoesBackAndForth(t *testing.T) {
	r := takenRig(t)
	for _, size := range []int{1, 4096, maxHeldBytes, 32 << 20} {
		r.send(get(fmt.Sprint("/hit/", size)))
		r.expect(pattern(size), "true")
		r.send(get("/other"))
		r.expect("GET ", "")
		r.send(get(fmt.Sprint("/hit/", size)))
		r.expect(pattern(size), "false")
	}
}

func TestPipelinedRequestsAreAnsweredInOrderHoweverTheyAreCut(t *testing.T) {
	// A body that looks like a request must not be taken for one.
	body := get("/hit/9")
	withBody := func(start string) string {
		return fmt.Sprintf("%s HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n%s", start, len(body), body)
	}
	long := "GET /hit/4 HTTP/1.1\r\nHost: h\r\nLong: " + pattern(2*maxHeadBytes) + "\r\n\r\n"
	requests := strings.Repeat(get("/hit/1")+get("/hit/2")+withBody("PUT /f")+get("/hit/3")+withBody("GET /hit/1")+long, 5)
	for _, cut := range []int{7, 100, 4096, len(requests)} {
		r := newRig(t, time.Hour)
		for rest := requests; rest != ""; rest = rest[min(cut, len(rest)):] {
			r.send(rest[:min(cut, len(rest))])
		}
		for range 5 {
			for _, want := range []string{"0", "01", "PUT " + body, "012", "GET " + body, "0123"} {
				_, _, got, err := r.receive()
				require.NoError(t, err)
				require.Equal(t, want, got)
			}
		}
	}
}

func TestAMalformedRequestAfterAHitIsRefused(t *testing.T) {
	r := takenRig(t)
	r.send("GET /hit/1 HTTP/1.1\r\nHost: h\r\nno colon\r\n\r\n")
	status, _, _, err := r.receive()
	require.NoError(t, err)
	assert.Equal(t, http.StatusBadRequest, status)
	r.expectBroken()
}

func TestAReplyThatFallsShortBreaksTheConnection(t *testing.T) {
	for _, target := range []string{"/hit/10?short", "/hit/99999?short", "/hit/10?abort", "/hit/99999?abort"} {
		r := takenRig(t)
		r.send(get(target) + get("/hit/99999"))
		r.expectBroken()
	}
}

func TestAnIdleConnectionIsClosed(t *testing.T) {
	r := newRig(t, time.Millisecond)
	r.send(get("/hit/1"))
	r.expect("0", "false")
	r.expectBroken()
}

func TestShutdownClosesAnIdleConnection(t *testing.T) {
	r := takenRig(t)
	require.NoError(t, r.server.Shutdown(t.Context()))
	r.expectBroken()
}

func TestShutdownLetsAReplyFinish(t *testing.T) {
	r := takenRig(t)
	r.send(get("/hit/10?pause"))
	<-r.pause
	r.server.Drain()
	r.pause <- struct{}{}
	require.NoError(t, r.server.Shutdown(t.Context()))
	r.expect(pattern(10), "true")
	r.expectBroken()
}

func TestShutdownCutsOffAReplyThatOutlastsIt(t *testing.T) {
	r := takenRig(t)
	r.send(get("/hit/10?pause"))
	<-r.pause
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, r.server.Shutdown(ctx), context.Canceled)
	r.expectBroken()
}
