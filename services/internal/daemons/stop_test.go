package daemons_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
)

// listenAsSystemd returns a function that waits for the next message.
func (s *site) listenAsSystemd() func() string {
	dir, err := os.MkdirTemp("", "sd") // a socket's path must be short
	require.NoError(s.t, err)
	path := filepath.Join(dir, "notify")
	socket, err := net.ListenPacket("unixgram", path)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _, _ = socket.Close(), os.RemoveAll(dir) })
	s.env = append(s.env, "NOTIFY_SOCKET="+path)
	return func() string {
		message := make([]byte, 100)
		require.NoError(s.t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
		n, _, err := socket.ReadFrom(message)
		require.NoError(s.t, err)
		return string(message[:n])
	}
}

func TestAStopLetsARequestInFlightFinish(t *testing.T) {
	s := newSite(t)
	told := s.listenAsSystemd()
	p := s.start("lineage --log-format json --drain-timeout 1m")
	require.Equal(t, "READY=1", told())
	assert.Equal(t, "ready\n", s.get(t, p.admin+"/readyz", "").body)
	assert.Contains(t, s.get(t, p.admin+"/metrics", "").body, "thermocline_build_info{goversion=")
	p.signal(syscall.SIGHUP)
	assert.Regexp(t, `^RELOADING=1\nMONOTONIC_USEC=\d+$`, told())
	assert.Equal(t, "READY=1", told())

	address, body := strings.TrimPrefix(p.admin, "http://"), event(1)
	connection, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer func() { _ = connection.Close() }()
	replies := bufio.NewReader(connection)
	status := func() int {
		response, err := http.ReadResponse(replies, nil)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	fmt.Fprintf(connection, "POST /v1/events HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", len(body))
	require.Equal(t, http.StatusContinue, status())

	p.signal(syscall.SIGTERM)
	assert.Equal(t, "STOPPING=1", told())
	await.That(t, func(c *assert.CollectT) {
		late, err := net.Dial("tcp", address)
		if !assert.Error(c, err) {
			_ = late.Close()
		}
	})
	_, err = io.WriteString(connection, body)
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, status())
	require.NoError(t, p.wait())

	for line := range strings.Lines(p.logged(t)) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
	assert.Contains(t, p.logged(t), `"drain_delay":"0s"`)
}

func TestReadinessDropsWhileTheNodeStillServes(t *testing.T) {
	s, address := newSite(t), freeAddress(t)
	p := s.serve("cache --drain-delay 1h --disk pages:16MiB --listen " + address + " --origin lake=" + s.lake())
	p.signal(syscall.SIGTERM)
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, "stopping\n", s.get(c, p.admin+"/readyz", "").body) })
	assert.Equal(t, http.StatusOK, s.get(t, p.admin+"/healthz", "").StatusCode)
	assert.Equal(t, "rows", s.get(t, "http://"+address+"/lake/sales.db/orders/dt=1/part", "").body)

	// A second signal ends it at once.
	await.That(t, func(c *assert.CollectT) {
		p.signal(syscall.SIGTERM)
		late, err := net.Dial("tcp", address)
		if !assert.Error(c, err) {
			_ = late.Close()
		}
	})
	require.ErrorContains(t, p.wait(), "terminated")
	p.wait = func() error { return nil }
}

func TestAProcessWithoutItsStoreIsAliveButUnready(t *testing.T) {
	s := newSite(t)
	p := s.start("lineage --drain-delay 10ms --store mysql://me:" + tokenOf("store") + "@" + freeAddress(t) + "/db")
	p.awaitLog("cannot open the store")
	assert.Equal(t, http.StatusOK, s.get(t, p.admin+"/healthz", "").StatusCode)
	assert.Equal(t, "still starting: lineage\n", s.get(t, p.admin+"/readyz", "").body)
	assert.Equal(t, http.StatusServiceUnavailable, s.call(t, http.MethodPost, p.admin+"/v1/events", "", event(1)).StatusCode)
}
