package cachenode_test

import (
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/thermocline/thermocline/cachenode"
)

func TestAWrongSettingIsRefusedByName(t *testing.T) {
	for want, spoil := range map[string]func(*cachenode.Config){
		"disk":         func(c *cachenode.Config) { c.Disks = nil },
		"origin":       func(c *cachenode.Config) { c.Origins = nil },
		"-1ns":         func(c *cachenode.Config) { c.MaxAge = -1 },
		"invalidator":  func(c *cachenode.Config) { c.AdmitAll = false },
		"peer secret":  func(c *cachenode.Config) { c.Peers, c.Keys = []string{"127.0.0.1:1"}, parseKeys(t) },
		`"no-port"`:    func(c *cachenode.Config) { c.Peers = []string{"no-port"} },
		"1ms":          func(c *cachenode.Config) { c.PeerTimeout = time.Millisecond },
		"_thermocline": func(c *cachenode.Config) { c.Origins["_thermocline"] = c.Origins["lake"] },
		`"a/b"`:        func(c *cachenode.Config) { c.Origins["a/b"] = c.Origins["lake"] },
	} {
		config := admitAll(t, newSpy(t))
		config.Listener = listen(t)
		spoil(&config)
		assert.ErrorContains(t, cachenode.Run(t.Context(), config), want)
		assert.ErrorIs(t, config.Listener.Close(), net.ErrClosed)
	}
}

func TestAStopLetsRepliesFinishAndKeepsThePages(t *testing.T) {
	s, content := newSpy(t), randomBytes(1, 2*page)
	s.Put("f", content)
	config := admitAll(t, s)
	n := start(t, config)
	release, replied := make(chan struct{}), make(chan reply)
	s.onRead(func(int64) error {
		<-release
		return nil
	})
	go func() { replied <- n.do(http.MethodGet, "/lake/f") }()
	eventually(t, func() bool { return s.reads.Load() > 0 })
	go n.stop()
	eventually(t, func() bool {
		connection, err := net.Dial("tcp", strings.TrimPrefix(n.url, "http://"))
		return err != nil || connection.Close() != nil
	})
	close(release)
	requireBytes(t, content, <-replied)

	n.stop()
	start(t, config).expect("f", content, "hit")
}
