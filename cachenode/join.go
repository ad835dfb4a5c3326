package cachenode

import (
	"cmp"
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/cachenode/internal/homes"
	"github.com/thermocline/thermocline/cachenode/internal/owners"
	"github.com/thermocline/thermocline/cachenode/internal/ring"
)

const (
	defaultPeerTimeout = time.Second
	// maxPeerReads is where a node counts as overloaded. Each holds a page of memory or more.
	maxPeerReads = 1024
	ringIDFile   = "ring-id"
	ringIDLength = 16
)

// join makes the node's buckets those of a ring.
func (n *node) join(config Config, options bucket.Options) (err error) {
	keepers := map[string]*homes.Keeper{}
	if n.self.Node = config.RingID; n.self.Node == "" {
		n.self.Node = savedRingID(config)
	}
	n.ring, err = ring.New(ring.Options{
		ID: n.self.Node, Capacity: n.pages.Stats().CapacityBytes,
		Peers: config.Peers, Lookup: net.DefaultResolver.LookupHost, Secret: config.PeerSecret, TLS: config.TLS,
		Timeout: cmp.Or(config.PeerTimeout, defaultPeerTimeout), Untold: n.metrics.untold, Log: config.Log,
		Forget: func() {
			for _, keeper := range keepers {
				keeper.Reset()
			}
		},
	})
	if err != nil {
		return err
	}
	for name, o := range config.Origins {
		keepers[name] = homes.NewKeeper(n.lifetime, n.ring, name, o, config.MaxAge)
		n.buckets[name] = bucket.New(n.lifetime, keepers[name], owners.Of(n.ring, name, o.Root()), options)
	}
	homes.Serve(n.ring, keepers)
	owners.Serve(n.ring, n.buckets, maxPeerReads)
	n.serveOperators()
	n.serveVerifications()
	n.metrics.watch(n.ring)
	return nil
}

// savedRingID lives on the disks, so that a share goes wherever its pages go.
func savedRingID(config Config) (id string) {
	var lacking []string
	for _, disk := range config.Disks {
		path := filepath.Join(disk.Path, ringIDFile)
		content, _ := os.ReadFile(path) // another disk may have it
		saved := strings.TrimSpace(string(content))
		if len(saved) == ringIDLength && strings.Trim(saved, "abcdefghijklmnopqrstuvwxyz234567") == "" {
			id = cmp.Or(id, saved)
		}
		if id == "" || saved != id {
			lacking = append(lacking, path)
		}
	}
	id = cmp.Or(id, strings.ToLower(rand.Text()[:ringIDLength]))
	for _, path := range lacking {
		if err := os.WriteFile(path, []byte(id+"\n"), 0o600); err != nil {
			config.Log.Warn("a disk cannot keep the node's ring id", "error", err)
		}
	}
	return id
}
