package commands

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/internal/switches"
)

func execute(t *testing.T, args ...string) (string, error) {
	var output bytes.Buffer
	a := &app{}
	defer a.close()
	root := a.root()
	root.SetOut(&output)
	root.SetErr(&output)
	root.SetArgs(args)
	err := root.ExecuteContext(t.Context())
	return output.String(), err
}

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestTheDoctorTriesANodesToken(t *testing.T) {
	const token = "the-right-daemon-token"
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	nodeapi.HandleSwitcher(mux, &switches.Herald{Store: storetest.Open(t, storetest.SQLite(t))})
	invalidator := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" && r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	defer invalidator.Close()
	examine := func(token string) (string, error) {
		return execute(t, "doctor", "--disk", t.TempDir()+":64MiB", "--invalidator", invalidator.URL, "--daemon-token-file", fileWith(t, token))
	}

	output, err := examine(token)
	require.NoError(t, err, output)
	assert.Regexp(t, `ok +invalidator`, output)

	output, err = examine("another-daemon-token")
	require.Error(t, err)
	assert.Regexp(t, `failed +invalidator: .*401.*\n.*--daemon-token-file`, output)
}

func TestAServersDoctorDoesNotPassForThatOfTypedSettings(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"items":[{"check":"the server's","state":"ok"}]}`)
	}))
	defer server.Close()
	t.Setenv("THERMOCLINE_SERVER", server.URL)
	disk := t.TempDir() + ":64MiB"
	file := fileWith(t, "disk: "+disk)

	for _, args := range [][]string{{"doctor", "--config", file}, {"doctor", "--disk", disk}, {"doctor", "--disk", disk, "--server", server.URL}} {
		_, err := execute(t, args...)
		assert.ErrorContains(t, err, "would try its own settings, and not "+args[1])
	}
	for want, args := range map[string][]string{
		"ok,":          {"doctor", "--output", "csv"},
		"the server's": {"doctor", "--config", file, "--server", server.URL},
		"64 MiB":       {"doctor", "--config", file, "--server", ""},
	} {
		output, err := execute(t, args...)
		require.NoError(t, err)
		assert.Contains(t, output, want)
	}
}
