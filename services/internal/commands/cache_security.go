package commands

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/thermocline/thermocline/cachenode"
	"github.com/thermocline/thermocline/internal/live"
)

const (
	maxSecretFileBytes = 1 << 20
	minPeerSecretBytes = 16
)

// secureCache reads the node's keys, secret and certificates, and opens its access log.
func (s *server) secureCache(node *cachenode.Config) (err error) {
	buckets := slices.Sorted(maps.Keys(node.Origins))
	node.ReloadedKeys = new(live.Value[cachenode.Keys])
	err = s.loadAndReload(func(next *server) (func(), error) {
		if (next.cache.KeysFile == "") != (s.cache.KeysFile == "") {
			return nil, needsRestart("adding or dropping --keys-file")
		}
		keys, err := next.clientKeys(buckets)
		return func() { node.ReloadedKeys.Set(keys) }, err
	})
	if err != nil {
		return err
	}
	if node.Keys = node.ReloadedKeys.Or(nil); node.Keys == nil && !s.process.AllowUnauthenticated {
		node.OwnHosts = ownHosts(append([]string{s.cache.Listen}, s.cache.Peers...)...)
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
	config, err := s.listenerTLS("--tls", func(next *server) (string, string) { return next.cache.TLSCert, next.cache.TLSKey })
	if config != nil {
		config.RootCAs, err = readAuthorities("--tls-ca", s.cache.TLSCA)
	} else if err == nil && s.cache.TLSCA != "" {
		err = usagef("TLS needs both --tls-cert and --tls-key")
	}
	return config, err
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
func (s *server) forClients() *server { return s.guardedIf(s.cache.KeysFile != "") }

// guardedIf may listen beyond loopback, if the listener asks who is calling.
func (s *server) guardedIf(asks bool) *server {
	guarded := *s
	guarded.process.AllowUnauthenticated = s.process.AllowUnauthenticated || asks
	return &guarded
}
