// Package metaproxy stands between engines and a Hive Metastore. It points each cluster's tagged
// partitions at that cluster's cache, and keeps those locations out of the metastore.
package metaproxy

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/metaproxy/internal/mounts"
)

// Config describes one proxy.
type Config struct {
	// Listeners are closed by Run.
	Listeners []Listener
	// Metastore is "thrift://host:port[,…]". The user and the login in Options serve only to read its
	// notification log: a client's calls are never made under them.
	Metastore string
	Options   metastore.Options

	// Mounts are the cache addresses that may be handed out, and are always turned back. One whose
	// address is its origin declares the locations there real.
	Mounts []lake.Mount
	// Readable holds, by cluster, the prefixes that all of its users may read. Nothing else is rewritten.
	Readable map[string][]lake.Location
	// ReloadedReadable, once set, replaces Readable for the clusters that Readable has.
	ReloadedReadable *live.Value[map[string][]lake.Location]
	// Store may be nil if nothing is Readable.
	Store *store.Store
	// VouchAge is how long an Alluxio copy is used after it was last found equal to its origin.
	VouchAge time.Duration
	// CacheAuthorities check the certificates of caches that speak TLS. Nil means the system's.
	CacheAuthorities *x509.CertPool

	// ReplyBytes and ReplyAge bound the replies that are kept. Either being zero keeps none.
	ReplyBytes int64
	ReplyAge   time.Duration

	// TLS, if set, secures the listeners.
	TLS             *tls.Config
	MaxMessageBytes int
	MaxConnections  int
	IdleTimeout     time.Duration

	// Now is the clock by which tags expire: the system's if nil.
	Now func() time.Time
	// Metrics may be nil, and Log defaults to silence.
	Metrics prometheus.Registerer
	Log     *slog.Logger
	// Ready, if set, is called once calls are taken. That waits for neither the metastore nor the store.
	Ready func()
}

// Listener takes one cluster's calls. With no Cluster, it rewrites no reply.
type Listener struct {
	net.Listener
	Cluster string
}

// Check finds the faults that Run would refuse, other than a missing Store. It uses no net.Listener.
func (c Config) Check() error {
	switch {
	case len(c.Listeners) == 0:
		return errors.New("a metastore proxy needs a listener")
	case c.MaxMessageBytes <= 0 || c.MaxConnections <= 0 || c.IdleTimeout <= 0:
		return errors.New("the limits on messages, connections and idle time must be above zero")
	}
	for cluster, prefixes := range c.Readable {
		if !slices.ContainsFunc(c.Listeners, func(l Listener) bool { return l.Cluster == cluster }) {
			return fmt.Errorf("the cluster %s has a readable prefix, but no listener", cluster)
		}
		for _, prefix := range prefixes {
			if !slices.ContainsFunc(c.Mounts, func(m lake.Mount) bool { return m.Address != m.Origin && mounts.Overlap(m.Origin, prefix) }) {
				return fmt.Errorf("the readable prefix %s is in no mount's origin, so nothing there could be rewritten", prefix)
			}
		}
	}
	return mounts.Table(c.Mounts).Check()
}
