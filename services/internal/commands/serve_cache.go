package commands

import (
	"cmp"
	"context"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/thermocline/thermocline/cachenode"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/daemons"
)

func (s *server) cacheConfig(ctx context.Context, process daemons.Process) (*cachenode.Config, error) {
	settings := s.cache
	switch {
	case len(settings.Disks) == 0:
		return nil, usagef("--disk is needed, such as --disk /ssd1/cache:2TiB")
	case len(settings.Origins) == 0:
		return nil, usagef("--origin is needed, such as --origin lake=s3://lake")
	case len(settings.NodeName) > store.MaxCacheNameLen:
		return nil, usagef("--node-name is longer than %d bytes", store.MaxCacheNameLen)
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	if settings.Invalidator == "" && process.Invalidator != nil {
		settings.Invalidator = process.SelfURL
	}
	node := &cachenode.Config{
		Disks: settings.Disks, Cluster: s.Cluster, MaxAge: settings.MaxAge,
		AdmitAll:    settings.Admit == "all" || settings.Admit == "" && settings.Invalidator == "",
		AdmitAlways: settings.AdmitAlways, AdmitNever: settings.AdmitNever, AdmitEncrypted: settings.AdmitEncrypted,
		Peers: settings.Peers, PeerTimeout: settings.PeerTimeout, RingID: settings.NodeName,
		AdminURL: cmp.Or(settings.Advertise, s.adminURL(process, host)), DrainTimeout: s.process.DrainTimeout,
	}
	if settings.Invalidator != "" {
		node.Controller = nodeapi.Client{URL: settings.Invalidator, Link: process.Link}
	} else if settings.Admit == "tagged" && len(settings.AdmitAlways) == 0 {
		return nil, usagef("--admit tagged needs --invalidator URL, or an invalidator in this process")
	}
	if err := s.openOrigins(ctx, node); err != nil {
		return nil, err
	}
	node.ReloadedRules = new(live.Value[cachenode.AdmitRules])
	err = s.loadAndReload(func(next *server) (func(), error) {
		rules := cachenode.AdmitRules{Always: next.cache.AdmitAlways, Never: next.cache.AdmitNever}
		return func() { node.ReloadedRules.Set(rules) },
			cmp.Or(checkRules("--admit-always", rules.Always, node.Origins), checkRules("--admit-never", rules.Never, node.Origins))
	})
	if err != nil {
		return nil, err
	}
	if err := s.secureCache(node); err != nil {
		return nil, err
	}
	if node.Listener, err = s.forClients().listen("--listen", settings.Listen); err != nil {
		return nil, err
	}
	if node.Endpoint = urlOf(node.Listener, host); node.TLS != nil {
		node.Endpoint = strings.Replace(node.Endpoint, "http:", "https:", 1)
	}
	node.Endpoint = cmp.Or(settings.AdvertiseS3, node.Endpoint)
	node.Name = cmp.Or(settings.NodeName, host+"/"+node.Listener.Addr().String())
	return node, nil
}

func (s *server) openOrigins(ctx context.Context, node *cachenode.Config) error {
	node.Origins, node.Forwarders = map[string]origin.Origin{}, map[string]origin.Forwarder{}
	options := s.storage.Options
	bandwidths, bandwidthErr := s.limitsByBucket("--origin-bandwidth", s.cache.Bandwidths)
	concurrencies, concurrencyErr := s.limitsByBucket("--origin-concurrency", s.cache.Concurrencies)
	if err := cmp.Or(bandwidthErr, concurrencyErr); err != nil {
		return err
	}
	for _, setting := range s.cache.Origins {
		name := setting.Bucket
		if node.Origins[name] != nil {
			return usagef("--origin: the bucket %s is given twice", name)
		}
		opened, err := origin.Open(ctx, setting.Address, options)
		if err != nil {
			return usagef("--origin %s: %w", name, err)
		}
		if forwarder, ok := opened.(origin.Forwarder); ok {
			node.Forwarders[name] = forwarder
		}
		node.Origins[name] = origin.Limited(opened, origin.Limits{BytesPerSecond: bandwidths[name], Concurrency: int(concurrencies[name])})
	}
	return nil
}

func (s *server) limitsByBucket(setting string, limits []config.Limit) (map[string]int64, error) {
	byBucket := map[string]int64{}
	for _, limit := range limits {
		switch {
		case !slices.ContainsFunc(s.cache.Origins, func(o config.Origin) bool { return o.Bucket == limit.Bucket }):
			return nil, usagef("%s: no --origin has the bucket %s", setting, limit.Bucket)
		case byBucket[limit.Bucket] != 0:
			return nil, usagef("%s: the bucket %s is given twice", setting, limit.Bucket)
		}
		byBucket[limit.Bucket] = limit.Value
	}
	return byBucket, nil
}

// checkRules refuses a rule that can match no file, since a mistyped never would store what it names.
func checkRules(setting string, rules []lake.Location, origins map[string]origin.Origin) error {
	for _, rule := range rules {
		overlaps := func(o origin.Origin) bool {
			_, within := o.Root().Rel(rule)
			_, around := rule.Rel(o.Root())
			return within || around
		}
		if !slices.ContainsFunc(slices.Collect(maps.Values(origins)), overlaps) {
			return usagef("%s %s is in no origin: begin it with the URL that --origin gives", setting, rule)
		}
	}
	return nil
}

// urlOf names a listener, by the given host if it listens on every address.
func urlOf(listener net.Listener, host string) string {
	address := listener.Addr().(*net.TCPAddr)
	if !address.IP.IsUnspecified() {
		host = address.IP.String()
	}
	return "http://" + net.JoinHostPort(host, strconv.Itoa(address.Port))
}
