package nodeapi

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
)

// namedSets answers with a set that is made of the report's cluster and boot.
type namedSets struct{ Controller }

func (namedSets) Report(_ context.Context, report Report) (HotSet, error) {
	location := lake.Location("s3://lake").Join(report.Cluster).Join(report.Boot + report.HotSetVersion)
	return HotSet{Version: report.Boot, Since: report.HotSetVersion, Locations: []HotLocation{{Location: location}}}, nil
}

func TestAnEncodedSetServesOnlyItsClusterAndVersion(t *testing.T) {
	mux := http.NewServeMux()
	HandleController(mux, namedSets{})
	server := httptest.NewServer(mux)
	defer server.Close()
	for _, report := range []Report{
		{Cluster: "a", Boot: "1"}, {Cluster: "a", Boot: "1"}, {Cluster: "b", Boot: "1"}, {Cluster: "a", Boot: "2", HotSetVersion: "1"}, {Cluster: "a", Boot: "2"},
	} {
		want, _ := namedSets{}.Report(t.Context(), report)
		got, err := Client{URL: server.URL}.Report(t.Context(), report)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
