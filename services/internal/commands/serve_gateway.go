package commands

import (
	"cmp"

	"github.com/thermocline/thermocline/gateway"
	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/daemons"
)

const (
	// gatewayAddress stands in errors for either of the two settings.
	gatewayAddress        = "the gateway's address"
	defaultGatewayAddress = "127.0.0.1:8080"
)

// gatewayConfig reads the gateway's settings and files, and listens nowhere.
func (s *server) gatewayConfig() (_ *gateway.Config, err error) {
	settings := s.gateway
	g := &gateway.Config{
		URL: settings.URL, TrustedProxies: settings.TrustedProxies, Routes: settings.Routes, ReloadedRoutes: new(live.Value[gateway.Routes]),
		LoadWeight: settings.LoadWeight, EstimateTimeout: settings.EstimateTimeout, Coordinators: settings.Coordinators,
		Redis: settings.Redis, DrainTimeout: s.process.DrainTimeout,
	}
	err = s.loadAndReload(func(next *server) (func(), error) {
		routes := next.gateway.Routes
		if len(routes.Backends) == 0 {
			return nil, usagef("--backend is needed, such as --backend bi=http://trino-bi:8080")
		}
		if err := routes.Check(); err != nil {
			return nil, usagef("gateway: %w", err)
		}
		return func() { g.ReloadedRoutes.Set(routes) }, nil
	})
	if err != nil {
		return nil, err
	}
	if err := s.cacheResults(g); err != nil {
		return nil, err
	}
	return g, cmp.Or(s.guardGateway(g), s.secureGateway(g))
}

func (s *server) secureGateway(g *gateway.Config) (err error) {
	if g.Coordinators.Authorities, err = readAuthorities("--backend-ca", s.gateway.BackendCA); err != nil {
		return err
	}
	if g.Coordinators.Password, err = readPassword("--backend-password-file", s.gateway.BackendPasswordFile, config.BackendPasswordVariable); err != nil {
		return err
	}
	if g.RedisPassword, err = readPassword("--redis-password-file", s.gateway.RedisPasswordFile, config.RedisPasswordVariable); err != nil {
		return err
	}
	g.TLS, err = s.listenerTLS("--gateway-tls", func(next *server) (string, string) { return next.gateway.TLSCert, next.gateway.TLSKey })
	return err
}

// openGateway may listen beyond loopback with TLS, over which the coordinators can ask who is calling.
func (s *server) openGateway(process *daemons.Process) (err error) {
	if process.Gateway, err = s.gatewayConfig(); err != nil {
		return err
	}
	address := s.gateway.Listen
	if s.flags.Changed("listen") && address == "" {
		if s.serves("cache") {
			return usagef("--listen is the cache's in this process; give the gateway's address in --gateway-listen")
		}
		address = s.cache.Listen
	}
	if s.given["listen"] != nil && s.gateway.Listen != "" && !s.serves("cache") {
		if s.given["gateway-listen"] != nil {
			return usagef("--listen and --gateway-listen both name the gateway's address; give one")
		}
		address = s.cache.Listen // a flag comes before the environment and the file
	}
	process.Gateway.Listener, err = s.guardedIf(process.Gateway.TLS != nil).listen(gatewayAddress, cmp.Or(address, defaultGatewayAddress))
	return err
}
