package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/metastore"
)

func metastoreOptions(args ...string) (metastore.Options, error) {
	var settings Metastore
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	settings.Flags(flags)
	if err := flags.Parse(args); err != nil {
		return metastore.Options{}, err
	}
	return settings.Options()
}

func TestWrongMetastoreSettings(t *testing.T) {
	for args, want := range map[string]string{
		"--catalog-timeout 0":                                "above zero",
		"--catalog-kerberos hive":                            "SERVICE/HOST",
		"--catalog-protection some":                          "auth, auth-int, auth-conf",
		"--catalog-protection PRIVACY":                       "need --catalog-kerberos",
		"--catalog-kerberos hive/_HOST --catalog-framed":     "no metastore takes both",
		"--catalog-ca-file metastore.go":                     "no PEM certificate",
		"--catalog-cert-file metastore.go":                   "go together",
		"--catalog-cert-file values.go --catalog-key-file K": "cannot be read: no such file",
	} {
		_, err := metastoreOptions(strings.Fields(args)...)
		assert.ErrorContains(t, err, want, args)
	}
}

// No metastore asks for a client's certificate, but a TLS proxy in front of one may.
func TestTheClientCertificateIsShown(t *testing.T) {
	shown := make(chan int, 1)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert, VerifyConnection: func(state tls.ConnectionState) error {
		shown <- len(state.PeerCertificates)
		return nil
	}}
	server.StartTLS()
	defer server.Close()
	save := func(kind string, content []byte) string {
		path, text := filepath.Join(t.TempDir(), "pem"), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})
		require.NoError(t, os.WriteFile(path, []byte("\uFEFF"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600))
		return path
	}
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certificate := save("CERTIFICATE", server.Certificate().Raw)
	options, err := metastoreOptions("--catalog-ca-file", certificate, "--catalog-cert-file", certificate, "--catalog-key-file", save("PRIVATE KEY", key))
	require.NoError(t, err)
	catalog, err := metastore.Open("thrift://"+server.Listener.Addr().String(), nil, options)
	require.NoError(t, err)
	_, err = catalog.LastEventID(t.Context())
	require.Error(t, err, "it is no metastore")
	require.Equal(t, 1, <-shown)
}
