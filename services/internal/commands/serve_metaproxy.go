package commands

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/thermocline/thermocline/internal/lake"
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
		Metastore: s.Catalog, Options: options, Mounts: settings.Mounts, Readable: map[string][]lake.Location{},
		VouchAge: settings.VouchAge, ReplyBytes: settings.ReplyBytes, ReplyAge: settings.ReplyAge,
		MaxMessageBytes: settings.MaxMessageBytes, MaxConnections: settings.MaxConnections, IdleTimeout: settings.IdleTimeout,
	}
	for _, readable := range settings.Readable {
		proxy.Readable[readable.Cluster] = append(proxy.Readable[readable.Cluster], readable.Prefix)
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

func (s *server) secureMetaproxy(proxy *metaproxy.Config) error {
	settings := s.metaproxy
	if settings.CacheCA != "" {
		authorities, err := os.ReadFile(settings.CacheCA)
		if err != nil {
			return usagef("--metaproxy-cache-ca: %w", err)
		}
		if proxy.CacheAuthorities = x509.NewCertPool(); !proxy.CacheAuthorities.AppendCertsFromPEM(authorities) {
			return usagef("--metaproxy-cache-ca: %s holds no PEM certificate", settings.CacheCA)
		}
	}
	switch {
	case settings.TLSCert+settings.TLSKey == "":
		return nil
	case settings.TLSCert == "" || settings.TLSKey == "":
		return usagef("TLS needs both --metaproxy-tls-cert and --metaproxy-tls-key")
	}
	chain, err := os.ReadFile(settings.TLSCert)
	if err != nil {
		return usagef("--metaproxy-tls-cert: %w", err)
	}
	key, err := readSecretFile("--metaproxy-tls-key", settings.TLSKey)
	if err != nil {
		return err
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return usagef("--metaproxy-tls-cert and --metaproxy-tls-key: %w", err)
	}
	proxy.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	return nil
}
