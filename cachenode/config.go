// Package cachenode serves origins over the S3 protocol, through a page cache on local disks.
package cachenode

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/cachenode/internal/access"
	"github.com/thermocline/thermocline/cachenode/internal/ring"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/localcache"
)

const (
	minPeerTimeout     = 10 * time.Millisecond
	minPeerSecretBytes = 16
)

// Config describes one node.
type Config struct {
	// Listener takes the S3 requests. Run closes it.
	Listener net.Listener
	Disks    []localcache.Disk
	// Origins are keyed by the bucket name that clients use.
	Origins map[string]origin.Origin
	// Forwarders take the writes to the buckets that have one. They must all lead to one store.
	Forwarders map[string]origin.Forwarder
	// Cluster is the engine cluster whose tagged locations the node stores. Empty means every cluster.
	Cluster string
	// AdmitAll stores every file that is read, tagged or not.
	AdmitAll bool
	// AdmitAlways and AdmitNever overrule the tags and AdmitAll. The deepest over a file decides.
	AdmitAlways, AdmitNever []lake.Location
	// ReloadedRules, once set, replaces both.
	ReloadedRules *live.Value[AdmitRules]
	// AdmitEncrypted stores the plain bytes of files under SSE-KMS or in HDFS encryption zones.
	AdmitEncrypted bool
	// MaxAge is how long a file's version is trusted. Zero asks the origin on every read.
	MaxAge time.Duration

	// Keys come from ParseKeys. With nil, any request is answered.
	Keys Keys
	// ReloadedKeys, once set, replaces Keys. It is nil exactly when they are.
	ReloadedKeys *live.Value[Keys]
	// OwnHosts, if set, are the only DNS names by which a node without Keys may be called.
	OwnHosts []string
	// TLS, if set, secures Listener and the calls to peers, whose certificates its RootCAs check.
	TLS *tls.Config
	// AccessLog, if set, gets a line of JSON for each S3 request.
	AccessLog io.Writer
	// DrainTimeout is how long the replies under way may take once the node is told to stop: five seconds if zero.
	DrainTimeout time.Duration

	// Peers are the ring's listeners, as HOST:PORT or dns:NAME:PORT. Without any, the node is alone.
	Peers []string
	// PeerSecret authenticates the calls between nodes. A ring with Keys needs one.
	PeerSecret []byte
	// PeerTimeout is how long a peer may take to show that it is alive: a second if zero.
	PeerTimeout time.Duration
	// RingID decides the node's share. If empty, one is made up and kept on the disks.
	RingID string

	// Controller takes the node's reports and gives its hot set. It may be nil only with AdmitAll or AdmitAlways.
	Controller nodeapi.Controller
	// TrafficInterval is how often the controller is told what clients have read: a minute if zero.
	TrafficInterval time.Duration
	// Name identifies the node to the controller, over restarts.
	Name string
	// AdminURL is where the controller reaches Admin.
	AdminURL string
	// Endpoint is where a metastore proxy reaches Listener, to see that the node answers.
	Endpoint string
	// Admin, if set, gets the load and evict calls, and the ring's routes. It may be serving already.
	Admin *http.ServeMux

	// Metrics, if set, holds the node's metrics while it runs.
	Metrics prometheus.Registerer
	// Log defaults to silence.
	Log *slog.Logger
	// Ready, if set, is called once the pages are restored and the node serves.
	Ready func()
}

func (c Config) validate() error {
	switch {
	case c.Listener == nil:
		return errors.New("a cache node needs a listener")
	case len(c.Disks) == 0:
		return errors.New("a cache node needs a disk")
	case len(c.Origins) == 0:
		return errors.New("a cache node needs an origin")
	case c.MaxAge < 0:
		return fmt.Errorf("the maximum age %s is negative", c.MaxAge)
	case c.TrafficInterval < 0:
		return fmt.Errorf("the traffic interval %s is negative", c.TrafficInterval)
	case c.Controller == nil && !c.AdmitAll && len(c.AdmitAlways) == 0:
		return errors.New("a cache node that admits only tagged locations needs an invalidator")
	case c.PeerTimeout != 0 && c.PeerTimeout < minPeerTimeout:
		return fmt.Errorf("the peer timeout %s is under %s", c.PeerTimeout, minPeerTimeout)
	case len(c.Peers) > 0 && (c.Keys != nil || c.PeerSecret != nil) && len(c.PeerSecret) < minPeerSecretBytes:
		return fmt.Errorf("the ring needs a peer secret of at least %d bytes", minPeerSecretBytes)
	case c.Origins[ring.Bucket] != nil:
		return fmt.Errorf("the bucket name %s is kept for the calls between nodes", ring.Bucket)
	}
	for name, o := range c.Origins {
		if name == "" || strings.Contains(name, "/") {
			return fmt.Errorf("the bucket name %q is empty or holds a slash", name)
		}
		if o == nil {
			return fmt.Errorf("the bucket %q has no origin", name)
		}
	}
	return nil
}

// AdmitRules are the AdmitAlways and AdmitNever of a reload.
type AdmitRules struct{ Always, Never []lake.Location }

// Keys are the clients' access keys.
type Keys = access.Keys

// ParseKeys reads a YAML list of access keys, of which there must be one. No error quotes the text.
func ParseKeys(text []byte) (Keys, error) { return access.Parse(text) }
