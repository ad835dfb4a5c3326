//go:build e2e

package metaproxy_test

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/kerberos"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/metastore/transport"
	"github.com/thermocline/thermocline/metaproxy"
)

func TestKerberosPassesThrough(t *testing.T) {
	for _, protection := range []string{"authentication", "privacy"} {
		t.Run(protection, func(t *testing.T) {
			server := lab.StartSecureMetastore(t, lab.MetastoreSetup{Protection: protection})
			t.Setenv("KRB5_CONFIG", filepath.Join(server.Dir, "krb5.conf"))
			as := func(keytab string) transport.Options {
				login, err := kerberos.NewLogin(filepath.Join(server.Dir, keytab), "")
				require.NoError(t, err)
				return transport.Options{ConnectTimeout: time.Minute, Kerberos: &transport.Kerberos{Login: login, Service: "hive/localhost"}}
			}
			l := startRealLake(t, server.Address, func(c *metaproxy.Config) { c.Options.Transport = as("hive.keytab") })
			dialer, err := transport.NewDialer(l.bi, as("cache.keytab"))
			require.NoError(t, err)
			conn, err := dialer.Dial(t.Context())
			require.NoError(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			engine := func(t require.TestingT, method string, args ...any) any {
				result, err := conn.Call(context.Background(), method, fields(args...))
				return resultOf(t, result, err)
			}
			l.create(engine, l.folder+"/t/p=1")
			want := onNodes
			if protection == "privacy" {
				want = l.folder
				assert.Equal(t, 1.0, l.metric("sealed_connections_total"))
			}
			await.That(t, func(c *assert.CollectT) { assert.Equal(c, want+"/t/p=1", locationIn(l.partition(c, engine), 6)) })
			assert.Zero(t, l.hits())

			stranger := connect(t, l.bi)
			_, err = stranger.try("get_all_databases")
			assert.ErrorContains(t, err, "no reply from the metastore", "a client with no ticket must not borrow the proxy's")
		})
	}
}
