package commands

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/thermocline/thermocline/cachenode"
)

const (
	maxSecretFileBytes = 1 << 20
	minPeerSecretBytes = 16
)

// secureCache reads the node's keys, secret and certificates, and opens its access log.
func (s *server) secureCache(node *cachenode.Config) (err error) {
	if node.Keys, err = s.clientKeys(slices.Sorted(maps.Keys(node.Origins))); err != nil {
		return err
	}
	if node.PeerSecret, err = s.peerSecret(); err != nil {
		return err
	}
	if node.TLS, err = s.cacheTLS(); err != nil {
		return err
	}
	node.AccessLog, err = s.openAccessLog()
	return err
}

// readSecretFile does not name the path, in case the secret itself was given in its place.
func readSecretFile(setting, path string) ([]byte, error) {
	var content []byte
	file, err := os.Open(path)
	if err == nil {
		defer func() { _ = file.Close() }()
		content, err = io.ReadAll(io.LimitReader(file, maxSecretFileBytes+1))
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	switch {
	case err != nil:
		return nil, usagef("%s: the file cannot be read: %w", setting, err)
	case len(content) > maxSecretFileBytes:
		return nil, usagef("%s: the file is larger than 1 MiB", setting)
	}
	return content, nil
}

func (s *server) clientKeys(buckets []string) (cachenode.Keys, error) {
	if s.cache.KeysFile == "" {
		return nil, nil
	}
	text, err := readSecretFile("--keys-file", s.cache.KeysFile)
	if err != nil {
		return nil, err
	}
	keys, err := cachenode.ParseKeys(text)
	if err == nil {
		err = keys.CheckBuckets(buckets)
	}
	if err != nil {
		return nil, usagef("--keys-file %s: %w", s.cache.KeysFile, err)
	}
	return keys, nil
}

func (s *server) peerSecret() ([]byte, error) {
	if s.cache.PeerSecretFile == "" {
		if s.cache.KeysFile != "" && len(s.cache.Peers) > 0 {
			return nil, usagef("--peers with --keys-file needs --peer-secret-file, or anyone could read as a peer")
		}
		return nil, nil
	}
	secret, err := readSecretFile("--peer-secret-file", s.cache.PeerSecretFile)
	if secret = bytes.TrimSpace(secret); err == nil && len(secret) < minPeerSecretBytes {
		err = usagef("--peer-secret-file: the secret must have at least %d bytes", minPeerSecretBytes)
	}
	return secret, err
}

func (s *server) cacheTLS() (*tls.Config, error) {
	switch settings := s.cache; {
	case settings.TLSCert+settings.TLSKey+settings.TLSCA == "":
		return nil, nil
	case settings.TLSCert == "" || settings.TLSKey == "":
		return nil, usagef("TLS needs both --tls-cert and --tls-key")
	}
	chain, err := os.ReadFile(s.cache.TLSCert)
	if err != nil {
		return nil, usagef("--tls-cert: %w", err)
	}
	key, err := readSecretFile("--tls-key", s.cache.TLSKey)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, usagef("--tls-cert and --tls-key: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}}
	if s.cache.TLSCA == "" {
		return config, nil
	}
	authorities, err := os.ReadFile(s.cache.TLSCA)
	if err != nil {
		return nil, usagef("--tls-ca: %w", err)
	}
	if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
		return nil, usagef("--tls-ca: %s holds no PEM certificate", s.cache.TLSCA)
	}
	return config, nil
}

func (s *server) openAccessLog() (io.Writer, error) {
	switch s.cache.AccessLog {
	case "":
		return nil, nil
	case "-":
		return s.stdout, nil
	}
	file, err := os.OpenFile(s.cache.AccessLog, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return nil, usagef("--access-log: %w", err)
	}
	s.opened = append(s.opened, file)
	return file, nil
}

// forClients may listen beyond loopback with keys. They do not guard the admin address.
func (s *server) forClients() *server {
	guarded := *s
	guarded.process.AllowUnauthenticated = s.process.AllowUnauthenticated || s.cache.KeysFile != ""
	return &guarded
}
