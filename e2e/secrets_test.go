//go:build e2e

package e2e

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestSecretsFromFilesWorkOnMySQL(t *testing.T) {
	t.Parallel()
	const token, nodeURL = "0123456789abcdef", "http://127.0.0.1:1"
	address := storetest.MySQL(t, lab.Setting(t, "STORE"))
	bare, err := url.Parse(address)
	require.NoError(t, err)
	password, _ := bare.User.Password()
	bare.User = url.User(bare.User.Username())
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "secret")
		require.NoError(t, os.WriteFile(path, []byte(content+"\r\n"), 0o600))
		return path
	}
	d := deploy(t, "THERMOCLINE_STORE="+bare.String())

	refusal, err := d.command("heat", "--store-password-file", file("not:the/one@all")).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(refusal), "Access denied")
	assert.NotContains(t, string(refusal), "the/one")

	p := d.serve("invalidator", "--catalog", "file://"+t.TempDir(), "--store-password-file", file(password), "--daemon-token-file", file(token))
	client, report := nodeapi.Client{URL: p.admin}, nodeapi.Report{Node: "n", Boot: "b", URL: nodeURL}
	named, err := url.Parse(nodeURL)
	require.NoError(t, err)
	db := storetest.Open(t, address)
	for _, link := range []*nodeapi.Link{nil, nodeapi.NewLink(token, nil)} {
		client.Link = link
		_, err := client.Report(t.Context(), report)
		assert.Equal(t, link != nil, err == nil, err)
		trusted, err := db.IsAuthenticatedURL(t.Context(), named)
		require.NoError(t, err)
		assert.Equal(t, link != nil, trusted)
	}
}
