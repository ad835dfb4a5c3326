package commands

import (
	"fmt"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/internal/metastore/transport"
	"github.com/thermocline/thermocline/metaproxy"
)

func (s *server) metaproxyConfig() (*metaproxy.Config, error) {
	settings := s.metaproxy
	if len(settings.Listeners)+len(settings.PlainListeners) == 0 {
		return nil, usagef("--metaproxy-listen or --metaproxy-plain-listen is needed, such as --metaproxy-listen bi=127.0.0.1:9084")
	}
	options, err := s.Metastore.Options()
	if err != nil {
		return nil, usageError{err}
	}
	if _, err := transport.NewDialer(s.Catalog, options.Transport); err != nil {
		return nil, usagef("--catalog must name the metastore behind the proxy: %w", err)
	}
	proxy := &metaproxy.Config{
		Metastore: s.Catalog, Options: options, Mounts: settings.Mounts, Readable: s.readable(),
		VouchAge: settings.VouchAge, ReplyBytes: settings.ReplyBytes, ReplyAge: settings.ReplyAge,
		MaxMessageBytes: settings.MaxMessageBytes, MaxConnections: settings.MaxConnections, IdleTimeout: settings.IdleTimeout,
	}
	var addresses []string
	for _, listener := range settings.Listeners {
		proxy.Listeners, addresses = append(proxy.Listeners, metaproxy.Listener{Cluster: listener.Cluster}), append(addresses, listener.Address)
	}
	for _, address := range settings.PlainListeners {
		proxy.Listeners, addresses = append(proxy.Listeners, metaproxy.Listener{}), append(addresses, address)
	}
	if err := proxy.Check(); err != nil {
		return nil, usagef("metaproxy: %w", err)
	}
	if err := s.secureMetaproxy(proxy); err != nil {
		return nil, err
	}
	s.reloadReadable(proxy)
	for i, address := range addresses {
		setting := "--metaproxy-listen"
		if i >= len(settings.Listeners) {
			setting = "--metaproxy-plain-listen"
		}
		if proxy.Listeners[i].Listener, err = s.listen(setting, address); err != nil {
			return nil, err
		}
	}
	return proxy, nil
}

func (s *server) readable() map[string][]lake.Location {
	byCluster := map[string][]lake.Location{}
	for _, readable := range s.metaproxy.Readable {
		byCluster[readable.Cluster] = append(byCluster[readable.Cluster], readable.Prefix)
	}
	return byCluster
}

func (s *server) reloadReadable(proxy *metaproxy.Config) {
	proxy.ReloadedReadable = new(live.Value[map[string][]lake.Location])
	started := *proxy
	s.steps = append(s.steps, func(next *server) (func(), error) {
		changed := started
		changed.Readable = next.readable()
		if err := changed.Check(); err != nil {
			return nil, fmt.Errorf("metaproxy: %w", err)
		}
		for cluster := range changed.Readable {
			if started.Readable[cluster] == nil {
				return nil, needsRestart("the first --metaproxy-readable of the cluster " + cluster)
			}
		}
		return func() { started.ReloadedReadable.Set(changed.Readable) }, nil
	})
}

func (s *server) secureMetaproxy(proxy *metaproxy.Config) (err error) {
	if proxy.CacheAuthorities, err = readAuthorities("--metaproxy-cache-ca", s.metaproxy.CacheCA); err != nil {
		return err
	}
	proxy.TLS, err = s.listenerTLS("--metaproxy-tls", func(next *server) (string, string) { return next.metaproxy.TLSCert, next.metaproxy.TLSKey })
	return err
}
