package ring

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patience = time.Minute

type testNode struct {
	*Ring
	server  *httptest.Server
	forgets atomic.Int64
	// hangs has every call wait until its caller gives up.
	hangs atomic.Bool
	// prepare, if set, adds handlers.
	prepare func(*Ring)
}

func newNode(t *testing.T) *testNode {
	n := &testNode{server: httptest.NewUnstartedServer(nil)}
	t.Cleanup(n.server.Close)
	return n
}

func (n *testNode) address() string { return n.server.Listener.Addr().String() }

func testOptions(id string, peers ...string) Options {
	return Options{
		ID: id, Capacity: 1, Peers: peers, Timeout: patience, Forget: func() {},
		Untold: prometheus.NewCounter(prometheus.CounterOpts{Name: "untold"}), Log: slog.New(slog.DiscardHandler),
	}
}

func (n *testNode) run(t *testing.T, options Options) {
	var err error
	options.Forget = func() { n.forgets.Add(1) }
	n.Ring, err = New(options)
	require.NoError(t, err)
	Handle(n.Ring, "note", func(context.Context, string) (struct{}, error) { return struct{}{}, nil })
	if n.prepare != nil {
		n.prepare(n.Ring)
	}
	n.server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n.hangs.Load() {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
			return
		}
		n.Wrap(nil).ServeHTTP(w, r)
	})
	n.server.Start()
	var running sync.WaitGroup
	running.Go(func() { n.Run(t.Context()) })
	t.Cleanup(running.Wait)
}

func newPair(t *testing.T, adjust func(a, b *Options)) (a, b *testNode) {
	a, b = newNode(t), newNode(t)
	first, second := testOptions("a", a.address(), b.address()), testOptions("b", a.address(), b.address())
	adjust(&first, &second)
	a.run(t, first)
	b.run(t, second)
	return a, b
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 2*time.Millisecond)
}

func TestMembersFollowADNSName(t *testing.T) {
	a, b := newNode(t), newNode(t)
	_, port, _ := net.SplitHostPort(b.address())
	var answer atomic.Pointer[[]string]
	var lookups atomic.Int64
	options := testOptions("a", "dns:cache.test:"+port)
	options.Lookup = func(_ context.Context, name string) ([]string, error) {
		defer lookups.Add(1)
		assert.Equal(t, "cache.test", name)
		if hosts := answer.Load(); hosts != nil {
			return *hosts, nil
		}
		return nil, errors.New("the name server is down")
	}
	a.run(t, options)
	b.run(t, testOptions("b", a.address()))
	after := func(hosts *[]string) int {
		answer.Store(hosts)
		// The second lookup begins after the change, and the third after the second was adopted.
		for enough := lookups.Load() + 3; lookups.Load() < enough; time.Sleep(time.Millisecond) {
			signal(a.stranger)
		}
		a.Settle(t.Context())
		return len(a.View().Members)
	}
	assert.Equal(t, 2, after(&[]string{"127.0.0.1"}))
	assert.Equal(t, 2, after(nil), "the last answer stays in force")
	assert.Equal(t, 1, after(&[]string{}))
	eventually(t, func() bool { return !a.Trusted() && !b.Trusted() })
}

func TestNodesWithDifferentSecretsStayApart(t *testing.T) {
	a, b := newPair(t, func(a, _ *Options) { a.Secret = []byte("a secret") })
	for _, n := range []*testNode{a, b} {
		n.Settle(t.Context())
		require.Len(t, n.Unknown(), 1)
		assert.ErrorContains(t, n.Unknown()[0].Fault(), "same peer secret")
		assert.False(t, n.Trusted())
	}
}

func TestACallMustBeSealedWholeAndOfThisProtocol(t *testing.T) {
	a, b := newPair(t, func(a, b *Options) { a.Secret, b.Secret = []byte("a secret"), []byte("a secret") })
	const path, body = callPrefix + protocol + "/note", `"text"`
	post := func(sentPath, sentBody string, spoil func(http.Header)) int {
		request := httptest.NewRequest(http.MethodPost, sentPath, strings.NewReader(sentBody))
		a.putStamp(request.Header, nil, path, []byte(body))
		spoil(request.Header)
		reply := httptest.NewRecorder()
		b.serve(reply, request)
		return reply.Code
	}
	intact := func(http.Header) {}
	assert.Equal(t, http.StatusOK, post(path, body, intact))
	assert.Equal(t, http.StatusForbidden, post(path, `"other"`, intact))
	assert.Equal(t, http.StatusForbidden, post(callPrefix+protocol+"/ping", body, intact))
	assert.Equal(t, http.StatusForbidden, post(path, body, func(header http.Header) { clear(header) }))
	assert.Equal(t, http.StatusForbidden, post(path, body, func(header http.Header) {
		header.Set(stampHeader, strings.Replace(header.Get(stampHeader), `"sent":`, `"sent":1,"was":`, 1))
		header.Set(sealHeader, a.seal(header.Get(stampHeader), path))
	}))
	assert.Equal(t, http.StatusBadRequest, post(callPrefix+"v2/note", body, intact))
}

func TestAServerWithoutTheSecretIsNoPeer(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(stampHeader, r.Header.Get(stampHeader))
		w.Header().Set(sealHeader, r.Header.Get(sealHeader))
		_, _ = io.WriteString(w, "{}")
	}))
	t.Cleanup(other.Close)
	n := newNode(t)
	n.run(t, testOptions("a", other.Listener.Addr().String()))
	n.Settle(t.Context())
	assert.ErrorIs(t, n.Unknown()[0].Fault(), errSeal)
}

func TestAPeerThatHangsIsGivenUpOnAndToldLater(t *testing.T) {
	a, b := newPair(t, func(a, _ *Options) { a.Timeout = 200 * time.Millisecond })
	eventually(t, func() bool { return a.Trusted() && b.Trusted() })
	peer := a.View().Peers()[0]
	b.hangs.Store(true)
	_, err := Call[struct{}](t.Context(), peer, "note", "text")
	require.Error(t, err)
	eventually(t, func() bool { return !peer.Up() && !a.Trusted() })

	forgets := b.forgets.Load()
	a.Tell(t.Context(), "note", map[*Peer]any{peer: "text"})
	assert.EqualValues(t, 1, testutil.ToFloat64(a.options.Untold))
	b.hangs.Store(false)
	eventually(t, a.Trusted)
	assert.Greater(t, b.forgets.Load(), forgets)
}

func TestAPauseEndsTrustUntilThePeersAreGreeted(t *testing.T) {
	a, b := newPair(t, func(_, _ *Options) {})
	eventually(t, func() bool { return a.Trusted() && b.Trusted() })
	forgets := a.forgets.Load()
	eventually(t, func() bool {
		a.awake.Add(-int64(patience)) // unless a tick comes in between
		return !a.Trusted()
	})
	eventually(t, a.Trusted)
	assert.Greater(t, a.forgets.Load(), forgets)
}

func TestTwoNodesWithOneIDTrustNothing(t *testing.T) {
	a, b := newPair(t, func(_, b *Options) { b.ID = "a" })
	for _, n := range []*testNode{a, b} {
		n.Settle(t.Context())
		assert.False(t, n.Trusted())
	}
}

func FuzzParseSource(f *testing.F) {
	for _, text := range []string{"a:1", "[::1]:9100", "dns:cache.svc:9100", "dns:9100", ":1", "a:0", "a/b:1", "dns:dns:dns:1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := parseSource(text); err == nil {
			require.NotEmpty(t, s.host)
			require.Contains(t, text, s.host)
			require.True(t, strings.HasSuffix(text, ":"+s.port))
			require.Equal(t, s.isName, s.hosts == nil)
		}
	})
}

func FuzzTakeStamp(f *testing.F) {
	f.Add(`{"id":"a","boot":"b","capacity":1,"sent":9223372036854775807}`)
	f.Add(`{"id":"a","boot":"b","capacity":-1}`)
	r, err := New(testOptions("a"))
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, text string) {
		header := http.Header{stampHeader: {text}, sealHeader: {r.seal(text, "subject")}}
		if from, err := r.takeStamp(header, "subject"); err == nil {
			require.True(t, from.valid())
			require.InDelta(t, time.Now().Unix(), from.Sent, 2*maxSkew.Seconds())
		}
		_, err := r.takeStamp(header, "another")
		require.ErrorIs(t, err, errSeal)
	})
}
