// Package gateway is one address in front of several Trino or Presto clusters. It sends each query to its
// data, stops bad ones, and answers repeats from a result cache.
package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/gateway/internal/fleet"
	"github.com/thermocline/thermocline/gateway/internal/routing"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
)

// Config describes one gateway. A duration that is zero takes its default.
type Config struct {
	// Listener is closed by Run. TLS, if set, secures it.
	Listener net.Listener
	TLS      *tls.Config
	// URL is where the clients find the gateway. If it is empty, each request tells.
	URL string
	// TrustedProxies may say in X-Forwarded headers where a request came from.
	TrustedProxies []netip.Prefix

	Routes Routes
	// ReloadedRoutes, once set, replaces Routes. It must have passed Check.
	ReloadedRoutes *live.Value[Routes]
	// LoadWeight is the most remote bytes that one query of load counts as.
	LoadWeight int64
	// EstimateTimeout is how long a query waits for its estimate: 50 ms by default.
	EstimateTimeout time.Duration

	// Estimate and Guards may be set again at any time. If nil, nothing is remote and no guard is on.
	Estimate *live.Value[EstimateSettings]
	Guards   *live.Value[GuardSettings]

	Coordinators CoordinatorOptions
	// Redis is redis://host:port or rediss://host:port. It is empty for a gateway that runs alone.
	Redis, RedisPassword string

	Results ResultCache

	// Store, Catalog and Storage may be nil. Nothing waits for them.
	Store   *store.Store
	Catalog metastore.Catalog
	Storage *lakeview.Storage

	// DrainTimeout is how long the queries that are being fetched may take after the end: 5 s by default.
	DrainTimeout time.Duration
	// Now is the system's clock if nil.
	Now func() time.Time
	// Metrics may be nil, and Log defaults to silence.
	Metrics prometheus.Registerer
	Log     *slog.Logger
	// Ready, if set, is called once every coordinator has been asked how it is, whatever the answers.
	Ready func()
}

// CoordinatorOptions say how the coordinators are called.
type CoordinatorOptions struct {
	// Authorities check their certificates. Nil means the system's.
	Authorities *x509.CertPool
	// User and Password serve only to ask for the load.
	User, Password string
	// Forwarded sends X-Forwarded headers, and Compressed asks for compressed replies.
	Forwarded, Compressed bool
	// ProbeInterval is the pause between two checks of health and load: 2 s by default.
	ProbeInterval time.Duration
	// Patience is how long one may be silent before its queries fail: a minute by default.
	Patience time.Duration
}

// Routes are the places that a query can go, and the rules that come before all else.
type Routes struct {
	Backends []Backend
	// Drained are clusters, and URLs of coordinators, that get nothing new.
	Drained []string
	// Rules are tried in order. Each is CLUSTERS=CONDITIONS.
	Rules []string
}

// Backend is a coordinator. Its URL has no path.
type Backend struct{ Cluster, URL string }

// Check finds the faults that New would refuse.
func (r Routes) Check() error {
	_, _, err := r.parse()
	return err
}

func (r Routes) parse() (backends []fleet.Backend, rules []routing.Rule, _ error) {
	if len(r.Backends) == 0 {
		return nil, nil, errors.New("a gateway needs a backend")
	}
	var names []string
	for i, backend := range r.Backends {
		if err := errors.Join(lake.CheckCluster(backend.Cluster), checkServerURL(backend.URL)); err != nil {
			return nil, nil, fmt.Errorf("a backend: %w", err)
		}
		if slices.Contains(r.Backends[:i], backend) {
			return nil, nil, fmt.Errorf("the backend %s=%s is given twice", backend.Cluster, backend.URL)
		}
		drained := slices.Contains(r.Drained, backend.Cluster) || slices.Contains(r.Drained, backend.URL)
		backends, names = append(backends, fleet.Backend{Cluster: backend.Cluster, URL: backend.URL, Drained: drained}), append(names, backend.Cluster, backend.URL)
	}
	for _, name := range r.Drained {
		if !slices.Contains(names, name) {
			return nil, nil, fmt.Errorf("%.100q is to be drained, but is neither the cluster nor the URL of a backend", name)
		}
	}
	for _, text := range r.Rules {
		rule, err := routing.ParseRule(text)
		if err != nil {
			return nil, nil, fmt.Errorf("the rule %.100q: %w", text, err)
		}
		for _, cluster := range rule.Clusters() {
			if !slices.Contains(names, cluster) {
				return nil, nil, fmt.Errorf("the rule %.100q: no backend is in the cluster %s", text, cluster)
			}
		}
		rules = append(rules, rule)
	}
	return backends, rules, nil
}

func checkServerURL(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" || !strings.EqualFold(text, parsed.Scheme+"://"+parsed.Host) {
		return errors.New("want http://host:port or https://host:port, with no path")
	}
	return nil
}
