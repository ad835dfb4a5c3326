//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	_ "github.com/trinodb/trino-go-client/trino"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
)

// twoFaces makes the lab's Trino look like two coordinators. It fails the test if a poll, a cancel or a
// transaction comes to the one that did not begin it.
func twoFaces(t *testing.T) (urls [2]string) {
	trino, err := url.Parse(lab.Setting(t, "TRINO"))
	require.NoError(t, err)
	var owners sync.Map
	queryID := regexp.MustCompile(`\d{8}_\d{6}_\d+_\w+`)
	for face := range urls {
		claim := func(id string) {
			if owner, _ := owners.LoadOrStore(id, face); id != "" && id != "NONE" {
				assert.Equal(t, owner, face, "%s came to the wrong coordinator", id)
			}
		}
		server := httptest.NewServer(&httputil.ReverseProxy{
			Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(trino) },
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
			ModifyResponse: func(response *http.Response) error {
				claim(queryID.FindString(response.Request.URL.Path))
				claim(response.Header.Get("X-Trino-Started-Transaction-Id"))
				if response.Request.Method != http.MethodPost {
					return nil
				}
				claim(response.Request.Header.Get("X-Trino-Transaction-Id"))
				body, err := io.ReadAll(response.Body)
				claim(gjson.GetBytes(body, "id").Str)
				response.Body = io.NopCloser(strings.NewReader(string(body)))
				return err
			},
		})
		t.Cleanup(server.Close)
		urls[face] = server.URL
	}
	return urls
}

// balanceGateways starts two gateways, and a load balancer that ends TLS and gives them its requests in turn.
func balanceGateways(t *testing.T) (port, certificate string) {
	faces, redis := twoFaces(t), lab.StartRedis(t)
	var gateways []*url.URL
	for range 2 {
		address := lab.UnusedAddress(t)
		deploy(t).serve("gateway", "--listen", address, "--redis", redis.URL, "--gateway-trusted-proxy", "127.0.0.1",
			"--backend", "bi="+faces[0], "--backend", "bi="+faces[1],
			"--backend", "closed="+faces[1], "--backend-drain", "closed", "--route", "closed=source:turned-away")
		gateways = append(gateways, &url.URL{Scheme: "http", Host: address})
	}
	var turn atomic.Int64
	balancer := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(gateways[turn.Add(1)%2])
		r.SetXForwarded()
	}})
	certificate, key := loopbackCertificate(t)
	pair, err := tls.LoadX509KeyPair(certificate, key)
	require.NoError(t, err)
	balancer.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	balancer.StartTLS()
	t.Cleanup(balancer.Close)
	_, port, _ = net.SplitHostPort(balancer.Listener.Addr().String())
	return port, certificate
}

func awaitCancelled(t *testing.T, condition string) {
	await.That(t, func(c *assert.CollectT) {
		assert.Equal(c, [][]any{{"USER_CANCELED"}}, lab.Query(t, "SELECT error_code FROM system.runtime.queries WHERE "+condition))
	})
}

func TestStockClientsThroughTwoGateways(t *testing.T) {
	t.Parallel()
	port, certificate := balanceGateways(t)
	play := func(t *testing.T, script *exec.Cmd) {
		script.Args = append(script.Args, port, certificate)
		output, err := script.CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Regexp(t, "refused .*closed is draining", string(output))
		awaitCancelled(t, fmt.Sprintf("query_id = '%s'", regexp.MustCompile(`cancelled (\w+)`).FindSubmatch(output)[1]))
	}
	t.Run("Python", func(t *testing.T) {
		play(t, lab.Command(t, filepath.Join(lab.Install(t, "trino-python"), "bin", "python"), "-B", clientFile(t, "with_trino.py")))
	})
	t.Run("JDBC", func(t *testing.T) {
		play(t, lab.Java(t, "jdk", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
			"-cp", filepath.Join(lab.Install(t, "trino-jdbc"), "*"), clientFile(t, "WithJdbc.java")))
	})
	t.Run("Go", func(t *testing.T) {
		open := func(source string) *sql.DB {
			db, err := sql.Open("trino", "https://go@127.0.0.1:"+port+"?catalog=tpch&schema=tiny&source="+source+"&SSLCertPath="+url.QueryEscape(certificate))
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, db.Close()) })
			return db
		}
		session, err := open("go").Conn(t.Context())
		require.NoError(t, err)
		defer func() { assert.NoError(t, session.Close()) }()
		_, err = session.ExecContext(t.Context(), "USE tpch.sf1")
		require.NoError(t, err)
		var (
			schema string
			large  int64
		)
		require.NoError(t, session.QueryRowContext(t.Context(), "SELECT current_schema, ? + 1", int64(1<<53)).Scan(&schema, &large))
		assert.Equal(t, []any{"sf1", int64(1<<53 + 1)}, []any{schema, large})

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		source := "go-" + port
		rows, err := open(source).QueryContext(ctx, "SELECT orderkey FROM tpch.sf100.lineitem")
		require.NoError(t, err)
		require.True(t, rows.Next(), rows.Err())
		require.NoError(t, rows.Close())
		awaitCancelled(t, "source = '"+source+"'")

		assert.ErrorContains(t, open("turned-away").QueryRowContext(t.Context(), "SELECT 2").Scan(&large), "closed is draining")
	})
}
