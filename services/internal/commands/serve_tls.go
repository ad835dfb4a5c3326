package commands

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"sync/atomic"
)

// listenerTLS returns nil for a listener without a certificate. Its settings are PREFIX-cert and PREFIX-key.
func (s *server) listenerTLS(prefix string, paths func(*server) (cert, key string)) (*tls.Config, error) {
	cert, key := paths(s)
	isSecure := cert+key != ""
	var current atomic.Pointer[tls.Certificate]
	err := s.loadAndReload(func(next *server) (func(), error) {
		switch cert, key := paths(next); {
		case (cert+key != "") != isSecure:
			return nil, needsRestart("adding or dropping " + prefix + "-cert")
		case !isSecure:
			return func() {}, nil
		default:
			certificate, err := readCertificate(prefix, cert, key)
			return func() { current.Store(&certificate) }, err
		}
	})
	if err != nil || !isSecure {
		return nil, err
	}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil }}, nil
}

func readCertificate(prefix, certPath, keyPath string) (certificate tls.Certificate, _ error) {
	if certPath == "" || keyPath == "" {
		return certificate, usagef("TLS needs both %[1]s-cert and %[1]s-key", prefix)
	}
	chain, err := readSecretFile(prefix+"-cert", certPath)
	if err != nil {
		return certificate, err
	}
	key, err := readSecretFile(prefix+"-key", keyPath)
	if err != nil {
		return certificate, err
	}
	if certificate, err = tls.X509KeyPair(withoutBOM(chain), withoutBOM(key)); err != nil {
		return certificate, usagef("%[1]s-cert and %[1]s-key: %[2]w", prefix, err)
	}
	return certificate, nil
}

// readAuthorities returns nil, which stands for the system's, if there is no path.
func readAuthorities(setting, path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := readSecretFile(setting, path)
	if err != nil {
		return nil, err
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(withoutBOM(text)) {
		return nil, usagef("%s: %s holds no PEM certificate", setting, path)
	}
	return authorities, nil
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }
