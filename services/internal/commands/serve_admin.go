package commands

import (
	"cmp"
	"crypto/rand"
	"crypto/x509"
	"net"
	"net/url"
	"os"

	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/services/internal/admin"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/daemons"
)

// credentials are what the admin address accepts, and what this process sends to the others.
type credentials struct {
	accepted    admin.Tokens
	sent        string
	authorities *x509.CertPool
}

// readCredentials takes spare for the daemon token if there are tokens, but no file of those.
func readCredentials(settings config.Serve, spare []string) (read credentials, err error) {
	var adminTokens, readTokens, daemonTokens, eventsTokens []string
	for _, file := range []struct {
		setting, path string
		tokens        *[]string
	}{
		{"--admin-token-file", settings.AdminTokenFile, &adminTokens}, {"--read-token-file", settings.ReadTokenFile, &readTokens},
		{"--daemon-token-file", settings.DaemonTokenFile, &daemonTokens}, {"--events-token-file", settings.EventsTokenFile, &eventsTokens},
	} {
		if file.path == "" {
			continue
		}
		text, err := readSecretFile(file.setting, file.path)
		if err != nil {
			return read, err
		}
		if *file.tokens, err = admin.ParseTokenFile(text); err != nil {
			return read, usagef("%s %s: %w", file.setting, file.path, err)
		}
	}
	if settings.HasTokens() && daemonTokens == nil {
		daemonTokens = spare
	}
	if len(daemonTokens) > 0 {
		read.sent = daemonTokens[0]
	}
	if read.accepted, err = admin.NewTokens(adminTokens, readTokens, daemonTokens, eventsTokens); err != nil {
		return read, usageError{err}
	}
	read.authorities, err = readAuthorities("--admin-tls-ca", settings.TLSCA)
	return read, err
}

// openAdmin reads the admin address's tokens and certificates, and binds it.
func (s *server) openAdmin(process *daemons.Process) (err error) {
	// A node that is called only from its own process needs no file for that.
	var spare []string
	if s.serves("cache") && s.cache.Invalidator == "" {
		spare = []string{rand.Text()}
	}
	tokens, link := new(live.Value[admin.Tokens]), nodeapi.NewLink("", nil)
	err = s.loadAndReload(func(next *server) (func(), error) {
		if len(tokens.Or(nil)) > 0 && !next.process.HasTokens() {
			return nil, needsRestart("dropping the last token file")
		}
		read, err := readCredentials(next.process, spare)
		if err == nil && read.sent == "" && next.process.HasTokens() && s.serves("cache") && s.cache.Invalidator != "" {
			err = usagef("a node with tokens and --invalidator needs --daemon-token-file, or it would refuse the invalidator's calls")
		}
		return func() { tokens.Set(read.accepted); link.Replace(read.sent, read.authorities) }, err
	})
	if err != nil {
		return err
	}
	process.Link = link
	process.AdminOptions = admin.Options{Tokens: tokens, Hosts: ownHosts(s.process.AdminListen, s.cache.Advertise), DrainTimeout: s.process.DrainTimeout}
	process.AdminOptions.TLS, err = s.listenerTLS("--admin-tls", func(next *server) (string, string) { return next.process.TLSCert, next.process.TLSKey })
	if err != nil {
		return err
	}
	process.Admin, err = s.guardedIf(s.process.HasTokens()).listen("--admin-listen", s.process.AdminListen)
	if err != nil {
		return err
	}
	if process.SelfURL = urlOf(process.Admin, "localhost"); process.AdminOptions.TLS != nil {
		host, _ := os.Hostname()                                                // a node, which alone calls itself, reports the error
		process.SelfURL = cmp.Or(s.cache.Advertise, s.adminURL(*process, host)) // the certificate need not name localhost
	}
	return nil
}

// ownHosts returns this machine's name, and the hosts of some addresses and URLs.
func ownHosts(addresses ...string) []string {
	name, _ := os.Hostname() // the others may do
	hosts := []string{name}
	for _, address := range addresses {
		if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
			hosts = append(hosts, parsed.Hostname())
		} else if host, _, err := net.SplitHostPort(address); err == nil {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// adminURL is where others reach the admin address. Over TLS it keeps the name that --admin-listen gives,
// since that is what a certificate holds.
func (s *server) adminURL(process daemons.Process, host string) string {
	if process.AdminOptions.TLS == nil {
		return urlOf(process.Admin, host)
	}
	name, _, _ := net.SplitHostPort(s.process.AdminListen)
	if net.ParseIP(name).IsUnspecified() {
		name = ""
	}
	_, port, _ := net.SplitHostPort(process.Admin.Addr().String())
	return "https://" + net.JoinHostPort(cmp.Or(name, host), port)
}
