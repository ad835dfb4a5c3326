package cachenode_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/cachenode"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

type nodeConfig = cachenode.Config

// wire is a fixed address in front of a node, which a test can cut or lead elsewhere.
type wire struct {
	address string

	mu     sync.Mutex
	target string
	isCut  bool
	open   []net.Conn
}

func newWire(t *testing.T) *wire {
	listener := listen(t)
	w := &wire{address: listener.Addr().String()}
	t.Cleanup(func() {
		_ = listener.Close()
		w.cut(true)
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			w.carry(near)
		}
	}()
	return w
}

func (w *wire) carry(near net.Conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isCut || w.target == "" {
		_ = near.Close()
		return
	}
	far, err := net.Dial("tcp", w.target)
	if err != nil {
		_ = near.Close()
		return
	}
	w.open = append(w.open, near, far)
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			_ = ends[0].Close()
		}()
	}
}

// lead takes the empty target for a node that has gone, whose port may go to anyone.
func (w *wire) lead(target string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.target = target
}

func (w *wire) cut(isCut bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isCut = isCut; isCut {
		for _, connection := range w.open {
			_ = connection.Close()
		}
		w.open = nil
	}
}

// cluster is a ring within the test's process. No peer of it ever times out.
type cluster struct {
	t       *testing.T
	configs []nodeConfig
	wires   []*wire
	nodes   []*node
}

func newCluster(t *testing.T, size int, configure func() nodeConfig) *cluster {
	c := &cluster{t: t}
	for range size {
		c.add(configure())
	}
	c.restart(size)
	return c
}

func (c *cluster) add(config nodeConfig) {
	c.configs, c.wires, c.nodes = append(c.configs, config), append(c.wires, newWire(c.t)), append(c.nodes, nil)
}

// start runs a node whose peers are the first few.
func (c *cluster) start(i, peers int) {
	c.stop(i)
	config := c.configs[i]
	config.Listener, config.PeerTimeout = listen(c.t), patience
	for _, w := range c.wires[:peers] {
		config.Peers = append(config.Peers, w.address)
	}
	c.wires[i].lead(config.Listener.Addr().String())
	c.nodes[i] = start(c.t, config)
}

func (c *cluster) stop(i int) {
	if c.wires[i].lead(""); c.nodes[i] != nil {
		c.nodes[i].stop()
		c.nodes[i] = nil
	}
}

// restart leaves a settled ring of the first few nodes.
func (c *cluster) restart(size int) {
	for i := range c.nodes {
		c.stop(i)
	}
	for i := range size {
		c.start(i, size)
	}
	c.settle()
}

func (c *cluster) running() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n == nil })
}

func (c *cluster) settle() {
	var admins []nodeapi.Client
	for _, n := range c.running() {
		admins = append(admins, n.admin)
	}
	awaitSettled(c.t, admins)
}

// awaitSettled waits until each node sees them all up, twice over: the first pass can itself
// carry news.
func awaitSettled(t *testing.T, admins []nodeapi.Client) {
	eventually(t, func() bool {
		for _, admin := range slices.Concat(admins, admins) {
			statuses, err := admin.Status(t.Context())
			up := slices.DeleteFunc(statuses, func(s nodeapi.Status) bool { return s.State != nodeapi.Up })
			if err != nil || len(up) != len(admins) {
				return false
			}
		}
		return true
	})
}

func (c *cluster) total(metric string) (sum int) {
	for _, n := range c.running() {
		sum += n.metric(metric)
	}
	return sum
}

// owners returns the places of the nodes that own each chunk of a file.
func (c *cluster) owners(file lake.Location, size int) (places [][]int) {
	n := c.running()[0]
	r := n.send(newRequest(c.t, http.MethodGet, fmt.Sprintf("%s/v1/ring/owners?size=%d&location=%s", n.admin.URL, size, url.QueryEscape(string(file)))))
	var chunks []nodeapi.Chunk
	require.NoError(c.t, json.Unmarshal(r.body, &chunks), "%s", r.body)
	for _, chunk := range chunks {
		var owners []int
		for _, owner := range chunk.Owners {
			owners = append(owners, slices.IndexFunc(c.wires, func(w *wire) bool { return w.address == owner.Address }))
		}
		places = append(places, owners)
	}
	return places
}

// putFiles makes files in a few folders, that each hold their own key.
func putFiles(s *spy, count int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprintf("t/p=%d/f%d", i%12, i))
	}
	s.PutKeys(keys...)
	return keys
}

// readAll reads each file through some node, and returns those that were no hit.
func (c *cluster) readAll(keys []string) (missed []string) {
	nodes := c.running()
	for i, key := range keys {
		r := nodes[i%len(nodes)].get(key, "Range", "bytes=0-")
		if requireBytes(c.t, []byte(key), r); r.cache() != "hit" {
			missed = append(missed, key)
		}
	}
	return missed
}
