package config

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/internal/kerberos"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/metastore/transport"
)

// Metastore says how to talk to a Hive Metastore.
type Metastore struct {
	options metastore.Options

	tls                       bool
	caFile, certFile, keyFile string

	service, keytab, principal string
	protection                 transport.Protection
}

// Flags defines the settings.
func (m *Metastore) Flags(flags *pflag.FlagSet) {
	link := &m.options.Transport
	one(flags, &m.options.WritesPerSecond, "catalog-write-rate", "N", "50", parseWriteRate, "write at most this many tags a second to a metastore")
	one(flags, &link.User, "catalog-user", "NAME", "thermocline", parseText, "the user to declare to a metastore without Kerberos")
	one(flags, &link.ConnectTimeout, "catalog-connect-timeout", "DURATION", "5s", parseCatalogTimeout, "try the next metastore if one takes longer to connect")
	one(flags, &link.CallTimeout, "catalog-timeout", "DURATION", "60s", parseCatalogTimeout, "give up a call to a metastore after this long")
	flags.BoolVar(&link.Framed, "catalog-framed", false, "use Thrift's framed transport to the metastore")
	flags.BoolVar(&m.tls, "catalog-tls", false, "speak TLS to the metastore")
	one(flags, &m.caFile, "catalog-ca-file", "FILE", "", parseText, "trust these PEM certificates in place of the system's; implies --catalog-tls")
	one(flags, &m.certFile, "catalog-cert-file", "FILE", "", parseText, "show the metastore this PEM certificate; implies --catalog-tls")
	one(flags, &m.keyFile, "catalog-key-file", "FILE", "", parseText, "that certificate's private key")
	one(flags, &m.service, "catalog-kerberos", "PRINCIPAL", "", parseServicePrincipal, "use Kerberos: the metastore's principal, such as hive/_HOST")
	one(flags, &m.keytab, "catalog-keytab", "FILE", "", parseText, "log in with this keytab (default: $KRB5_CLIENT_KTNAME, or else the ticket cache)")
	one(flags, &m.principal, "catalog-principal", "NAME", "", parseText, "log in as this principal of the keytab (default: its first)")
	one(flags, &m.protection, "catalog-protection", "QOP", "auth", transport.ParseProtection, "the weakest to accept with Kerberos: auth, auth-int or auth-conf")
}

func parseCatalogTimeout(text string) (time.Duration, error) {
	timeout, err := parseDuration(text)
	if err != nil || timeout == 0 {
		return 0, errors.New("want a duration above zero, such as 30s")
	}
	return timeout, nil
}

var servicePrincipal = regexp.MustCompile(`^[^/@\s]+/[^/@\s]+(@[^/@\s]+)?$`)

func parseServicePrincipal(text string) (string, error) {
	if text != "" && !servicePrincipal.MatchString(text) {
		return "", errors.New("want SERVICE/HOST[@REALM], as in the metastore's hive.metastore.kerberos.principal")
	}
	return text, nil
}

// Options checks the settings together, and the files that they name.
func (m *Metastore) Options() (options metastore.Options, err error) {
	options = m.options
	if options.Transport.TLS, err = m.tlsConfig(); err != nil {
		return options, err
	}
	options.Transport.Kerberos, err = m.kerberos()
	return options, err
}

func (m *Metastore) tlsConfig() (*tls.Config, error) {
	if !m.tls && m.caFile+m.certFile+m.keyFile == "" {
		return nil, nil
	}
	config := &tls.Config{}
	if m.caFile != "" {
		authorities, err := os.ReadFile(m.caFile)
		if err != nil {
			return nil, fmt.Errorf("--catalog-ca-file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(withoutBOM(authorities)) {
			return nil, fmt.Errorf("--catalog-ca-file: %s holds no PEM certificate", m.caFile)
		}
	}
	if m.certFile+m.keyFile == "" {
		return config, nil
	}
	config.GetClientCertificate = m.readCertificate
	_, err := m.readCertificate(nil)
	return config, err
}

// readCertificate runs for each connection, so that a renewed certificate needs no restart.
func (m *Metastore) readCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	if m.certFile == "" || m.keyFile == "" {
		return nil, errors.New("--catalog-cert-file and --catalog-key-file go together")
	}
	chain, err := os.ReadFile(m.certFile)
	if err != nil {
		return nil, fmt.Errorf("--catalog-cert-file: %w", err)
	}
	key, err := os.ReadFile(m.keyFile)
	if err != nil {
		// Without the path, in case the key itself was given in its place.
		return nil, fmt.Errorf("--catalog-key-file: the file cannot be read: %w", errors.Unwrap(err))
	}
	certificate, err := tls.X509KeyPair(withoutBOM(chain), withoutBOM(key))
	if err != nil {
		return nil, fmt.Errorf("--catalog-cert-file and --catalog-key-file: %w", err)
	}
	return &certificate, nil
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }

func (m *Metastore) kerberos() (*transport.Kerberos, error) {
	switch {
	case m.service == "" && (m.keytab+m.principal != "" || m.protection != transport.Authentication):
		return nil, errors.New("--catalog-keytab, --catalog-principal and --catalog-protection need --catalog-kerberos")
	case m.service == "":
		return nil, nil
	case m.options.Transport.Framed:
		return nil, errors.New("--catalog-framed cannot go with --catalog-kerberos: no metastore takes both")
	}
	login, err := kerberos.NewLogin(m.keytab, m.principal)
	if err != nil {
		return nil, fmt.Errorf("--catalog-kerberos: %w", err)
	}
	return &transport.Kerberos{Login: login, Service: m.service, Least: m.protection}, nil
}
