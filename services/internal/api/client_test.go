package api_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/services/internal/api"
	"github.com/thermocline/thermocline/services/internal/operate"
)

func clientOf(t testing.TB, handler http.Handler) api.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return api.Client{URL: server.URL, Do: server.Client().Do}
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

func mounted(backends operate.Backends) http.Handler {
	mux := http.NewServeMux()
	api.Mount(mux, backends)
	return mux
}

// doctorRoute has checks of its own, so that the contract's test depends on no real one's timing.
func doctorRoute(t *testing.T) []string {
	finding := operate.Finding{Check: "store", State: operate.Failed, Detail: "it is down", Remedy: "start it"}
	client := clientOf(t, conforming(t, mounted(operate.Backends{Doctor: func(context.Context) []operate.Finding { return []operate.Finding{finding} }})))
	findings, err := client.Doctor(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []operate.Finding{finding}, findings)
	return []string{"GET /v1/doctor"}
}

// manyPartitions is a catalog whose every table has the same partitions.
type manyPartitions struct {
	metastore.Catalog
	names []string
}

func (c manyPartitions) PartitionNames(context.Context, lake.Table) ([]string, error) {
	return c.names, nil
}

func (c manyPartitions) Partitions(_ context.Context, _ lake.Table, names []string) (map[string]metastore.Partition, error) {
	found := map[string]metastore.Partition{}
	for _, name := range names {
		found[name] = metastore.Partition{Location: lake.Location("file:///lake/" + name), Bytes: 1}
	}
	return found, nil
}

func TestTheClientFollowsPagesToTheSameLists(t *testing.T) {
	t.Parallel()
	ctx, backends := t.Context(), manyRead(t, 1, api.MaxLimit+1)
	local, remote, all := operate.New(backends), clientOf(t, mounted(backends)), operate.Paging{Limit: operate.All}

	wantHeat, err := local.Heat(ctx, operate.ListRequest{Paging: all})
	require.NoError(t, err)
	heat, err := remote.Heat(ctx, operate.ListRequest{Paging: all})
	require.NoError(t, err)
	assert.Len(t, heat.Items, api.MaxLimit+1)
	assert.True(t, assert.ObjectsAreEqual(wantHeat, heat))

	request := operate.PlanRequest{Paging: all}
	request.MinHeat, request.Mode = "0", []string{"observe"}
	wantPlan, err := local.Apply(ctx, request)
	require.NoError(t, err)
	plan, err := remote.Apply(ctx, request)
	require.NoError(t, err)
	assert.Len(t, plan.Items, api.MaxLimit+1)
	assert.True(t, assert.ObjectsAreEqual(wantPlan.Page, plan.Page))
}

func TestTheClientNamesWhatIsWrongWithAServer(t *testing.T) {
	for want, reply := range map[string]func(http.ResponseWriter){
		"THERMOCLINE_TOKEN":         func(w http.ResponseWriter) { http.Error(w, "no", http.StatusUnauthorized) },
		`403 Forbidden: "a\x1b[2J"`: func(w http.ResponseWriter) { http.Error(w, "a\x1b[2J", http.StatusForbidden) },
		"--admin-listen":            func(w http.ResponseWriter) { fmt.Fprint(w, "<html>") },
		"stopped before the work was done": func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", "application/x-ndjson")
			fmt.Fprintln(w, `{"report":{}}`)
		},
	} {
		client := clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { reply(w) }))
		assert.ErrorContains(t, client.Load(t.Context(), operate.LoadRequest{}, func(nodeapi.Progress) {}), want)
	}
}

func TestAFileTooLargeToSendIsRefusedUnsent(t *testing.T) {
	_, err := api.Client{}.Ingest(t.Context(), operate.IngestRequest{Name: "log"}, io.LimitReader(rand.Reader, 17<<20), nil)
	assert.ErrorContains(t, err, "log: the file is larger than 16 MiB")
}

func TestAStoreThatIsDownGivesAwayNoPassword(t *testing.T) {
	db, err := store.Open("mysql://user:hunter2@" + freeAddress(t) + "/db")
	require.NoError(t, err)
	defer func() { _ = db.Close() }()
	_, err = clientOf(t, conforming(t, mounted(operate.Backends{Store: db}))).Status(t.Context(), operate.Scope{})
	require.ErrorContains(t, err, "refused")
	assert.Equal(t, operate.Unavailable, operate.AsError(err).Code)
	assert.NotContains(t, err.Error(), "hunter2")
}

func FuzzDecodeQuery(f *testing.F) {
	f.Add("cluster=bi&at=2026-12-01T00:00:00Z&limit=3&budget=a%3D1&budget=2&defaults=true")
	f.Fuzz(func(t *testing.T, query string) {
		if err := api.DecodeQuery(query, new(operate.PlanRequest)); err != nil {
			assert.Equal(t, operate.Invalid, operate.AsError(err).Code)
		}
	})
}

func TestAnUnknownAuthorityNamesTheSetting(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	_, err := api.Client{URL: server.URL, Do: http.DefaultClient.Do}.Status(t.Context(), operate.Scope{})
	require.ErrorContains(t, err, "--server-ca")
}
