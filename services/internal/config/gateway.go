package config

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/gateway"
	"github.com/thermocline/thermocline/internal/lake"
)

// The passwords are no flags, since a command line shows in the list of processes.
const (
	RedisPasswordVariable   = envPrefix + "REDIS_PASSWORD"
	BackendPasswordVariable = envPrefix + "BACKEND_PASSWORD"
)

// Gateway holds the gateway's settings of listening and routing.
type Gateway struct {
	// Listen is empty unless it was set.
	Listen, URL, TLSCert, TLSKey string
	TrustedProxies               []netip.Prefix

	Routes          gateway.Routes
	LoadWeight      int64
	EstimateTimeout time.Duration

	Coordinators                   gateway.CoordinatorOptions
	BackendCA, BackendPasswordFile string
	Redis, RedisPasswordFile       string
}

// Flags defines the settings.
func (g *Gateway) Flags(flags *pflag.FlagSet) {
	one(flags, &g.Listen, "gateway-listen", "HOST:PORT", "", parseAddress, "take queries here (default: --listen in a process with no cache, else 127.0.0.1:8080)")
	one(flags, &g.URL, "gateway-url", "URL", "", parseServerURL, "where clients find the gateway, behind a load balancer (default: what each request says)")
	many(flags, &g.TrustedProxies, "gateway-trusted-proxy", "CIDR", parseNetwork, "believe the X-Forwarded headers that come from here")
	one(flags, &g.TLSCert, "gateway-tls-cert", "FILE", "", parseText, "take queries over TLS with this PEM certificate")
	one(flags, &g.TLSKey, "gateway-tls-key", "FILE", "", parseText, "the certificate's private key")

	many(flags, &g.Routes.Backends, "backend", "CLUSTER=URL", parseBackend, "a coordinator of this cluster")
	many(flags, &g.Routes.Drained, "backend-drain", "CLUSTER|URL", parseDrained, "send nothing new here")
	many(flags, &g.Routes.Rules, "route", "CLUSTERS=CONDITIONS", parseText, "the first rule that matches decides, such as etl=user:airflow or bi+adhoc=source:superset*&tag:fast")
	one(flags, &g.LoadWeight, "route-load-weight", "SIZE", "1GiB", parseSize, "one query of a coordinator's load counts as at most this much read from another data centre")
	one(flags, &g.EstimateTimeout, "route-timeout", "DURATION", "50ms", parseProxyTimeout, "go by load alone if the estimate takes longer")

	one(flags, &g.Coordinators.ProbeInterval, "backend-probe-interval", "DURATION", "2s", parseProxyTimeout, "ask each coordinator for its health and load this often")
	one(flags, &g.Coordinators.Patience, "backend-patience", "DURATION", "1m", parseProxyTimeout, "fail the queries of a coordinator that is silent for this long")
	one(flags, &g.Coordinators.User, "backend-user", "NAME", "thermocline", parseText, "who asks for the load; no query runs as this user")
	one(flags, &g.BackendPasswordFile, "backend-password-file", "FILE", "", parseText, "holds that user's password (default: $"+BackendPasswordVariable+")")
	one(flags, &g.BackendCA, "backend-ca", "FILE", "", parseText, "the authorities of the coordinators' certificates (default: the system's)")
	flags.BoolVar(&g.Coordinators.Forwarded, "backend-forwarded", false, "send X-Forwarded headers; the coordinators need http-server.process-forwarded=true")
	flags.BoolVar(&g.Coordinators.Compressed, "backend-compressed", false, "ask the coordinators for compressed results, for a narrow link")

	one(flags, &g.Redis, "redis", "URL", "", parseRedisURL, "share state with other gateways here (default: that of --result-cache)")
	one(flags, &g.RedisPasswordFile, "redis-password-file", "FILE", "", parseText, "holds its password (default: $"+RedisPasswordVariable+")")
}

// parseServerURL gives every spelling of an address one form, since gateways know a coordinator by it.
func parseServerURL(text string) (string, error) {
	text, err := parseURL(strings.ToLower(text))
	if err != nil {
		return "", err
	}
	scheme, host, _ := strings.Cut(text, "://")
	if strings.ContainsAny(host, "/?#") {
		return "", errors.New("want a URL with no path")
	}
	return strings.TrimSuffix(text, map[string]string{"http": ":80", "https": ":443"}[scheme]), nil
}

func parseBackend(text string) (gateway.Backend, error) {
	cluster, address, found := strings.Cut(text, "=")
	if !found {
		return gateway.Backend{}, errors.New("want CLUSTER=URL, such as bi=http://trino-bi:8080")
	}
	cluster = strings.TrimSpace(cluster)
	address, err := parseServerURL(strings.TrimSpace(address))
	return gateway.Backend{Cluster: cluster, URL: address}, errors.Join(lake.CheckCluster(cluster), err)
}

func parseDrained(text string) (string, error) {
	if strings.Contains(text, "://") {
		return parseServerURL(text)
	}
	return parseCluster(text)
}

func parseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Prefix(address.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, errors.New("want an IP address or a network, such as 10.0.0.0/8")
	}
	return prefix, nil
}

func parseRedisURL(text string) (string, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "redis" && parsed.Scheme != "rediss" {
		return "", errors.New("want redis://host:port, or rediss://host:port for TLS")
	}
	return text, nil
}
