package daemons_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
)

// namedCoordinator is healthy, does not tell its load, and turns every statement away with its name.
func namedCoordinator(t *testing.T, name string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/info" {
			fmt.Fprint(w, `{"starting":false}`)
		} else {
			http.Error(w, name, http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (s *site) submit(t require.TestingT, gateway string) reply {
	request, err := http.NewRequest(http.MethodPost, gateway+"/v1/statement", strings.NewReader("SELECT 1"))
	require.NoError(t, err)
	request.Header.Set("X-Trino-User", "ada")
	return s.do(t, request)
}

func TestAGatewayReloadsRoutesAndCertificates(t *testing.T) {
	s, address := newSite(t), freeAddress(t)
	s.certify("first", 1)
	s.certify("second", 2)
	bi, etl := namedCoordinator(t, "bi"), namedCoordinator(t, "etl")
	settings := func(certificate, more string) {
		s.write("gateway.yaml", fmt.Sprintf("gateway-tls-cert: %[1]s.crt\ngateway-tls-key: %[1]s.key\n%s", certificate, more))
	}
	inForce := func(cluster string, serial int64) {
		t.Helper()
		await.That(t, func(c *assert.CollectT) {
			answer := s.submit(c, "https://"+address)
			assert.Equal(c, []any{cluster + "\n", serial}, []any{answer.body, answer.serial()})
		})
	}
	settings("first", "backend: {bi: "+bi+"}")
	p := s.serve("gateway --config gateway.yaml --backend-probe-interval 20ms --listen " + address)
	inForce("bi", 1)

	settings("second", "backend: {bi: "+bi+"}\nroute: [etl=user:ada]")
	assert.Contains(t, p.reload(), "no backend is in the cluster etl")
	inForce("bi", 1)

	settings("second", "backend: {bi: "+bi+", etl: "+etl+"}\nroute: [etl=user:ada]")
	assert.Contains(t, p.reload(), "msg=reloaded")
	inForce("etl", 2)
	assert.NotContains(t, p.logged(t), "need a restart")
}

func TestAGatewaySharesAProcessWithACache(t *testing.T) {
	s, cache, gateway := newSite(t), freeAddress(t), freeAddress(t)
	line := "cache gateway --disk pages:16MiB --origin lake=" + s.lake() + " --backend bi=" + namedCoordinator(t, "bi") + " --listen " + cache
	output, err := s.command("serve " + line).CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(output), "give the gateway's address in --gateway-listen")

	s.serve(line + " --gateway-listen " + gateway)
	assert.Equal(t, "rows", s.get(t, "http://"+cache+"/lake/sales.db/orders/dt=1/part", "").body)
	assert.Equal(t, "bi\n", s.submit(t, "http://"+gateway).body)
}

func TestTheDoctorTriesBackendsAndRedis(t *testing.T) {
	s := newSite(t)
	output, err := s.command("doctor --backend bi=" + namedCoordinator(t, "bi") + " --backend etl=http://" + freeAddress(t) +
		" --redis redis://" + freeAddress(t) + " --redis-password-file admin").CombinedOutput()
	assert.Error(t, err)
	assert.Regexp(t, `(?s)warning +backend bi=\S+ it does not tell its load.*failed +backend etl=.*failed +redis: `, string(output))
	assert.NotContains(t, string(output), marker)
}
