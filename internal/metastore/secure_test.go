//go:build e2e

package metastore

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/kerberos"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/transport"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

func readLog(t *testing.T, address string, link transport.Options) error {
	link.ConnectTimeout = time.Minute
	catalog, err := Open(address, nil, Options{Transport: link})
	require.NoError(t, err)
	defer func() { require.NoError(t, catalog.Close()) }()
	_, err = catalog.LastEventID(t.Context())
	return err
}

// carriesLargeMessages writes a tag, and has the server echo a value that is larger than any buffer on the way.
func carriesLargeMessages(t *testing.T, address string, link transport.Options) {
	link.ConnectTimeout = time.Minute
	catalog, anyOwner := openOwned(t, address, Options{Transport: link})
	o := anyOwner.(hiveOwner)
	whole := lake.NewTable(o.name, "orders").Partition(lake.Unpartitioned)
	o.create(whole.Table, Plain)
	_, err := catalog.EditTags(t.Context(), whole, tagForBI)
	require.NoError(t, err)
	require.Equal(t, lake.Tags{"bi": expiry}, o.read(whole).tags())
	large := strings.Repeat("x", 200_000)
	echo, err := o.hive.call(t.Context(), method{name: "partition_name_to_vals"}, "k="+large)
	require.NoError(t, err)
	require.Equal(t, []string{large}, wire.Items[string](echo, resultValue))
	require.NoError(t, readLog(t, address, link))
}

func trusting(t *testing.T, server lab.SecureMetastore) *tls.Config {
	authority, err := os.ReadFile(filepath.Join(server.Dir, "ca.pem"))
	require.NoError(t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	require.True(t, config.RootCAs.AppendCertsFromPEM(authority))
	return config
}

func TestHiveFramedOverTLS(t *testing.T) {
	server := lab.StartSecureMetastore(t, lab.MetastoreSetup{Framed: true, TLS: true})
	link := transport.Options{Framed: true, TLS: trusting(t, server), User: "thermocline"}
	carriesLargeMessages(t, server.Address, link)

	require.ErrorContains(t, readLog(t, strings.Replace(server.Address, "localhost", "127.0.0.1", 1), link), "cannot validate certificate")
	require.ErrorContains(t, readLog(t, server.Address, transport.Options{Framed: true, TLS: &tls.Config{}}), "unknown authority")
	require.ErrorContains(t, readLog(t, server.Address, transport.Options{TLS: link.TLS}), "same settings for framing")
	require.ErrorContains(t, readLog(t, server.Address, transport.Options{}), "same settings for framing")
}

func TestHiveWithKerberos(t *testing.T) {
	for offered, protection := range []string{"authentication", "integrity", "privacy"} {
		t.Run(protection, func(t *testing.T) {
			server := lab.StartSecureMetastore(t, lab.MetastoreSetup{Protection: protection})
			file := func(name string) string { return filepath.Join(server.Dir, name) }
			for name, value := range map[string]string{
				"KRB5_CONFIG": file("krb5.conf"), "KRB5CCNAME": file("tickets"), "KRB5_CLIENT_KTNAME": "", "KRB5KEYTAB": "", "KRB5PRINCIPAL": "",
			} {
				t.Setenv(name, value)
			}
			with := func(keytab, service string, least transport.Protection) transport.Options {
				login, err := kerberos.NewLogin(keytab, "")
				require.NoError(t, err)
				return transport.Options{Kerberos: &transport.Kerberos{Login: login, Service: service, Least: least}}
			}
			keytab, least := file("cache.keytab"), transport.Protection(offered)
			carriesLargeMessages(t, server.Address, with(keytab, "hive/_HOST@LAB.TEST", least))

			fromCache := with("", "hive/localhost", transport.Authentication)
			require.ErrorIs(t, readLog(t, server.Address, fromCache), kerberos.ErrLogin)
			output, err := exec.Command(file("kinit"), "-k", "-t", keytab, "cache/localhost").CombinedOutput()
			require.NoError(t, err, "%s", output)
			require.NoError(t, readLog(t, server.Address, fromCache))

			if least < transport.Privacy {
				require.ErrorContains(t, readLog(t, server.Address, with(keytab, "hive/_HOST", least+1)), "offers only")
			}
			require.ErrorContains(t, readLog(t, server.Address, with(keytab, "nobody/_HOST", least)), "ticket for nobody/localhost")
			require.ErrorContains(t, readLog(t, server.Address, with(keytab, "cache/_HOST", least)), "it refused")
			require.ErrorContains(t, readLog(t, server.Address, with(file("hive.keytab"), "hive/_HOST", least)), "hadoop.proxyuser.")
			require.ErrorContains(t, readLog(t, server.Address, transport.Options{}), "same settings for framing")
		})
	}
}

func TestHiveNamesTheRightThatTheLogNeeds(t *testing.T) {
	lab.Up(t, "metastore3", "metastore4")
	for _, key := range []string{"METASTORE3", "METASTORE4"} {
		err := readLog(t, lab.Setting(t, key), transport.Options{User: "stranger"})
		require.ErrorIs(t, err, ErrRefused)
		require.ErrorContains(t, err, "hadoop.proxyuser.stranger.hosts")
	}
}
