package config

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/internal/lake"
)

// Metaproxy holds the metastore proxy's settings.
type Metaproxy struct {
	Listeners      []ClusterListener
	PlainListeners []string
	Mounts         []lake.Mount
	Readable       []ClusterPrefix

	VouchAge, ReplyAge, IdleTimeout time.Duration
	ReplyBytes                      int64
	MaxMessageBytes, MaxConnections int

	TLSCert, TLSKey, CacheCA string
}

// ClusterListener is where a cluster's engines find their metastore.
type ClusterListener struct{ Cluster, Address string }

// ClusterPrefix is a part of the lake that all of a cluster's users may read.
type ClusterPrefix struct {
	Cluster string
	Prefix  lake.Location
}

// Flags defines the settings.
func (m *Metaproxy) Flags(flags *pflag.FlagSet) {
	many(flags, &m.Listeners, "metaproxy-listen", "CLUSTER=HOST:PORT", parseClusterListener, "take a cluster's metastore calls here")
	many(flags, &m.PlainListeners, "metaproxy-plain-listen", "HOST:PORT", parseAddress, "take calls here and rewrite no reply, for clusters that write")
	many(flags, &m.Mounts, "metaproxy-mount", "ADDRESS=ORIGIN", parseProxyMount, "s3://bucket or alluxio://… is a cache's name for this part of the lake")
	many(flags, &m.Readable, "metaproxy-readable", "CLUSTER=URL", parseClusterPrefix, "all of the cluster's users may read what lies here, so it may be rewritten")
	one(flags, &m.VouchAge, "metaproxy-vouch-age", "DURATION", "15m", parseProxyTimeout, "use an Alluxio copy for this long after it was last found equal to its origin")
	one(flags, &m.ReplyBytes, "metaproxy-reply-cache", "SIZE", "256MiB", parseSize, "keep this much of the metastore's replies; 0 keeps none")
	one(flags, &m.ReplyAge, "metaproxy-reply-age", "DURATION", "30s", parseDuration, "keep a reply for at most this long")
	one(flags, &m.MaxMessageBytes, "metaproxy-max-message", "SIZE", "100MiB", parseMessageSize, "refuse a larger call or reply")
	one(flags, &m.MaxConnections, "metaproxy-max-connections", "N", "1000", parseConnectionCount, "turn further clients away")
	one(flags, &m.IdleTimeout, "metaproxy-idle-timeout", "DURATION", "1h", parseProxyTimeout, "close a connection that makes no call for this long")
	one(flags, &m.TLSCert, "metaproxy-tls-cert", "FILE", "", parseText, "serve the listeners over TLS with this PEM certificate")
	one(flags, &m.TLSKey, "metaproxy-tls-key", "FILE", "", parseText, "the certificate's private key")
	one(flags, &m.CacheCA, "metaproxy-cache-ca", "FILE", "", parseText, "the authorities of the caches' certificates (default: the system's)")
}

func parseClusterListener(text string) (ClusterListener, error) {
	cluster, address, _ := strings.Cut(text, "=")
	if _, err := parseAddress(address); err != nil {
		return ClusterListener{}, errors.New("want CLUSTER=HOST:PORT, such as bi=127.0.0.1:9084")
	}
	return ClusterListener{cluster, address}, lake.CheckCluster(cluster)
}

func parseClusterPrefix(text string) (ClusterPrefix, error) {
	cluster, address, _ := strings.Cut(text, "=")
	prefix, err := lake.ParseLocation(address)
	if err != nil {
		return ClusterPrefix{}, errors.New("want CLUSTER=URL, such as bi=hdfs://nameservice/warehouse/sales.db")
	}
	return ClusterPrefix{cluster, prefix}, lake.CheckCluster(cluster)
}

// parseProxyMount splits before the second scheme, since either path may hold "=".
func parseProxyMount(text string) (lake.Mount, error) {
	split := strings.LastIndexByte(text[:max(strings.LastIndex(text, ":/"), 0)], '=')
	address, addressErr := lake.ParseLocation(text[:max(split, 0)])
	origin, originErr := lake.ParseLocation(text[split+1:])
	if addressErr != nil || originErr != nil {
		return lake.Mount{}, errors.New("want ADDRESS=ORIGIN, such as s3://hot=hdfs://nameservice/warehouse")
	}
	// An alluxio:// address does not show whether the metastore says s3, s3a or s3n.
	if scheme, _, _ := strings.Cut(text[split+1:], ":"); strings.HasPrefix(string(address), "alluxio:") && (scheme == "s3a" || scheme == "s3n") {
		origin = lake.Location(scheme) + origin[len("s3"):]
	}
	return lake.Mount{Address: address, Origin: origin}, nil
}

func parseProxyTimeout(text string) (time.Duration, error) {
	timeout, err := parseDuration(text)
	if err != nil || timeout == 0 {
		return 0, errors.New("want a duration above zero, such as 10m")
	}
	return timeout, nil
}

func parseMessageSize(text string) (int, error) {
	size, err := parseSize(text)
	if err != nil || size < 1<<10 || size > 1<<30 {
		return 0, errors.New("want a size from 1KiB to 1GiB")
	}
	return int(size), nil
}

func parseConnectionCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 {
		return 0, errors.New("want a whole number above zero")
	}
	return count, nil
}
