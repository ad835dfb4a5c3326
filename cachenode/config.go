// Package cachenode serves origins over the S3 protocol, through a page cache on local disks.
package cachenode

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/localcache"
)

// Config describes one node.
type Config struct {
	// Listener takes the S3 requests, none of which is authenticated. Run closes it.
	Listener net.Listener
	Disks    []localcache.Disk
	// Origins are keyed by the bucket name that clients use.
	Origins map[string]origin.Origin
	// Cluster is the engine cluster whose tagged locations the node stores.
	Cluster string
	// AdmitAll stores every file that is read, tagged or not.
	AdmitAll bool
	// MaxAge is how long a file's version is trusted. Zero asks the origin on every read.
	MaxAge time.Duration

	// Controller takes the node's reports and gives its hot set. It may be nil only with AdmitAll.
	Controller nodeapi.Controller
	// Name identifies the node to the controller, over restarts.
	Name string
	// AdminURL is where the controller reaches Admin.
	AdminURL string
	// Admin, if set, gets the load and evict calls. It may be serving already.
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
	case c.Controller == nil && !c.AdmitAll:
		return errors.New("a cache node that admits only tagged locations needs an invalidator")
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
