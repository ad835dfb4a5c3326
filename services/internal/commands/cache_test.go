package commands

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/cachenode"
	"github.com/thermocline/thermocline/services/internal/daemons"
)

// cacheSettings returns what serve makes of a cache node's flags.
func cacheSettings(t *testing.T, lake string, args ...string) (*cachenode.Config, error) {
	s := &server{app: &app{}}
	t.Cleanup(s.close)
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	s.cache.Flags(flags)
	if err := flags.Parse(append([]string{"--listen=127.0.0.1:0", "--disk", t.TempDir() + ":16MiB", "--origin", "lake=file://" + lake}, args...)); err != nil {
		return nil, usageError{err}
	}
	admin, err := s.listen("--admin-listen", "127.0.0.1:0")
	require.NoError(t, err)
	return s.cacheConfig(t.Context(), daemons.Process{Admin: admin})
}

func cacheFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

const cacheKeys = "- {id: a, secret: hunter2hunter2, read: [lake]}"

func TestAWrongCacheSettingIsAUsageError(t *testing.T) {
	keys := cacheFile(t, cacheKeys)
	for want, args := range map[string][]string{
		"needs --peer-secret-file":          {"--keys-file", keys, "--peers", "127.0.0.1:1"},
		"at least 16 bytes":                 {"--peer-secret-file", cacheFile(t, "hunter2\n")},
		"the file cannot be read":           {"--peer-secret-file", "hunter2hunter2hunter2"},
		"line 1":                            {"--keys-file", cacheFile(t, "hunter2")},
		`key a names the bucket "laek"`:     {"--keys-file", cacheFile(t, "- {id: a, secret: hunter2hunter2, read: [lake], write: [laek/t]}")},
		"both --tls-cert and --tls-key":     {"--tls-ca", keys},
		"--tls-cert and --tls-key: tls":     {"--tls-cert", keys, "--tls-key", keys},
		"--access-log":                      {"--access-log", keys + "/log"},
		"dns:NAME:PORT":                     {"--peers", "127.0.0.1:1,http://127.0.0.1:2"},
		"from 10ms":                         {"--peer-timeout", "0"},
		"no --origin has the bucket other":  {"--origin-bandwidth", "other=1MiB"},
		"BUCKET=N":                          {"--origin-concurrency", "lake=0"},
		"lake is given twice":               {"--origin-concurrency", "lake=1", "--origin-concurrency", "lake=2"},
		"s3://lake/private is in no origin": {"--admit-never", "s3://lake/private"},
		"needs --invalidator":               {"--admit", "tagged"},
	} {
		_, err := cacheSettings(t, t.TempDir(), args...)
		require.ErrorContains(t, err, want)
		assert.ErrorAs(t, err, new(usageError), want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestKeysOpenOnlyTheS3ListenerBeyondLoopback(t *testing.T) {
	s := &server{app: &app{}}
	assert.False(t, s.forClients().process.AllowUnauthenticated)
	s.cache.KeysFile = "keys.yaml"
	assert.True(t, s.forClients().process.AllowUnauthenticated)
	assert.False(t, s.process.AllowUnauthenticated)
}

func TestCacheCommandsWorkOnAWholeRing(t *testing.T) {
	lake := t.TempDir()
	for _, name := range strings.Fields("a b c d e f g h") {
		require.NoError(t, os.WriteFile(filepath.Join(lake, name), []byte("rows"), 0o600))
	}
	var nodes []*cachenode.Config
	var peers []string
	for _, name := range []string{"one", "two"} {
		node, err := cacheSettings(t, lake, "--node-name", name, "--peer-timeout=1m", "--origin-concurrency=lake=2",
			"--admit=tagged", "--admit-always", "file://"+lake, "--admit-never", "file://"+lake+"/h")
		require.NoError(t, err)
		nodes, peers = append(nodes, node), append(peers, node.Listener.Addr().String())
	}
	var running, ready sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer running.Wait()
	defer stop()
	for _, node := range nodes {
		ready.Add(1)
		node.Peers, node.Admin, node.Ready = peers, http.NewServeMux(), ready.Done
		running.Go(func() { assert.NoError(t, cachenode.Run(ctx, *node)) })
	}
	ready.Wait()
	admin := httptest.NewServer(nodes[0].Admin)
	defer admin.Close()

	type row struct {
		Node               string
		Files, Bytes, Used int
	}
	run := func(args ...string) (sum row, err error) {
		var out bytes.Buffer
		root := (&app{}).root()
		root.SetArgs(append([]string{"cache", "--output=json", "--node", admin.Listener.Addr().String()}, args...))
		root.SetOut(&out)
		root.SetErr(io.Discard)
		if err = root.ExecuteContext(ctx); err != nil {
			return sum, err
		}
		var rows []row
		require.NoError(t, json.Unmarshal(out.Bytes(), &rows))
		for _, r := range rows {
			sum = row{sum.Node + r.Node, sum.Files + r.Files, sum.Bytes + r.Bytes, sum.Used + r.Used}
		}
		return sum, nil
	}
	for _, step := range []struct {
		command string
		want    row
	}{
		{"load file://" + lake, row{Node: "onetwo", Files: 7, Bytes: 28}},
		{"status", row{Node: "onetwo", Used: 28}},
		{"evict file://" + lake + "/a", row{Node: "onetwo", Bytes: 4}},
		{"status", row{Node: "onetwo", Used: 24}},
	} {
		got, err := run(strings.SplitN(step.command, " ", 2)...)
		require.NoError(t, err)
		assert.Equal(t, step.want, got, step.command)
	}
	_, err := run("load", "s3://elsewhere/t")
	assert.ErrorContains(t, err, "none of the origins")
	for _, command := range [][]string{{"status"}, {"load", "file://" + lake}, {"evict", "file://" + lake}} {
		_, err = run(append(command, "--node", peers[0])...)
		require.ErrorContains(t, err, "--admin-listen")
		assert.NotContains(t, err.Error(), "<")
	}
	_, err = run("evict", "/no/scheme")
	assert.ErrorAs(t, err, new(usageError))
}
