package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
)

// site is the program as processes: the control plane, and a node of the cluster bi that admits everything.
type site struct {
	*testing.T
	dir                      string
	control, node, nodeAdmin string
}

func newSite(t *testing.T) *site {
	s := &site{T: t, dir: t.TempDir()}
	for _, address := range []*string{&s.control, &s.node, &s.nodeAdmin} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer func() { _ = listener.Close() }()
		*address = listener.Addr().String()
	}
	return s
}

func (s *site) command(args ...string) *exec.Cmd {
	command := exec.Command("thermocline", args...)
	command.Env = []string{
		"HOME=" + s.dir, "AWS_EC2_METADATA_DISABLED=true", "GORACE=atexit_sleep_ms=0",
		"THERMOCLINE_STORE=sqlite:" + filepath.Join(s.dir, "store.db"), "THERMOCLINE_CATALOG=file://" + filepath.Join(s.dir, "lake"),
	}
	return command
}

// serve returns once the process is ready.
func (s *site) serve(admin string, args ...string) (stop func()) {
	var log bytes.Buffer
	process := s.command(append([]string{"serve", "--admin-listen", admin, "--s3-endpoint", "http://" + s.node}, args...)...)
	process.Stderr = &log
	require.NoError(s, process.Start())
	stop = sync.OnceFunc(func() {
		_ = process.Process.Signal(syscall.SIGTERM)
		_ = process.Wait()
		s.Log(log.String())
	})
	s.Cleanup(stop)
	await.That(s, func(c *assert.CollectT) { fetch(c, "http://"+admin+"/readyz") })
	return stop
}

func (s *site) serveControl() (stop func()) {
	return s.serve(s.control, "tagger", "invalidator", "--mode", "bi=publish")
}

func (s *site) serveNode() (stop func()) {
	return s.serve(s.nodeAdmin, "cache", "--cluster", "bi", "--node-name", "node-1", "--listen", s.node, "--admit", "all",
		"--invalidator", "http://"+s.control, "--disk", filepath.Join(s.dir, "disk")+":64MiB", "--origin", "lake=file://"+filepath.Join(s.dir, "lake"))
}

func fetch(t require.TestingT, url string) (body string, header http.Header) {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode)
	return string(content), response.Header
}

// run wants the command to succeed, and returns its rows.
func (s *site) run(t require.TestingT, line string) (rows []map[string]any) {
	var log bytes.Buffer
	command := s.command(append(strings.Fields(line), "--output", "json")...)
	command.Stderr = &log
	output, err := command.Output()
	require.NoError(t, err, "%s: %s", line, &log)
	require.NoError(t, json.Unmarshal(output, &rows))
	return rows
}

// turn repeats a command that a slow machine has kept from hearing the node, and then wants its effect at once.
func (s *site) turn(line string) {
	await.That(s, func(c *assert.CollectT) { s.run(c, line) })
}

// add makes a partition in one step. Its file holds its name.
func (s *site) add(partition string) {
	draft, folder := filepath.Join(s.dir, "draft"), filepath.Join(s.dir, "lake", "sales.db", partition)
	require.NoError(s, os.MkdirAll(draft, 0o750))
	require.NoError(s, os.MkdirAll(filepath.Dir(folder), 0o750))
	require.NoError(s, os.WriteFile(filepath.Join(draft, "f"), []byte(partition), 0o600))
	require.NoError(s, os.Rename(draft, folder))
}

// read returns where a partition's file came from.
func (s *site) read(t require.TestingT, partition string) string {
	body, header := fetch(t, "http://"+s.node+"/lake/sales.db/"+partition+"/f")
	assert.Equal(t, partition, body)
	return header.Get("X-Cache")
}

func (s *site) awaitMetric(admin, sample string) {
	s.Helper()
	await.That(s, func(c *assert.CollectT) {
		metrics, _ := fetch(c, "http://"+admin+"/metrics")
		assert.True(c, strings.Contains(metrics, "\n"+sample+"\n"), sample)
	})
}

func (s *site) awaitTags(want ...string) {
	s.Helper()
	await.That(s, func(c *assert.CollectT) {
		var tags []string
		for _, row := range s.run(c, "tag list") {
			tags = append(tags, row["cluster"].(string)+" "+row["partition"].(string))
		}
		assert.ElementsMatch(c, want, tags)
	})
}

// startSite returns once the node holds two tables.
func startSite(t *testing.T) (s *site, stopControl, stopNode func()) {
	t.Parallel()
	s = newSite(t)
	s.add("orders/dt=1")
	s.add("items/dt=1")
	stopControl, stopNode = s.serveControl(), s.serveNode()
	await.That(t, func(c *assert.CollectT) { s.run(c, "tag pin sales.orders --cluster bi") })
	await.That(t, func(c *assert.CollectT) {
		metrics, _ := fetch(c, "http://"+s.nodeAdmin+"/metrics")
		require.NotContains(c, metrics, "thermocline_cache_loads_total 0")
		assert.Equal(c, []string{"hit", "hit"}, []string{s.read(c, "orders/dt=1"), s.read(c, "items/dt=1")})
	})
	return s, stopControl, stopNode
}

func TestBypass(t *testing.T) {
	s, stopControl, stopNode := startSite(t)
	verified := s.run(t, "cache verify --node http://"+s.nodeAdmin+" file://"+filepath.Join(s.dir, "lake", "sales.db", "items"))[0]
	assert.Equal(t, []any{1.0, 0.0}, []any{verified["files"], verified["differing_pages"]})
	s.turn("bypass on --cluster bi sales.items --author ann")
	assert.Equal(t, "bypass", s.read(t, "items/dt=1"))
	assert.NotEqual(t, "bypass", s.read(t, "orders/dt=1"))
	s.turn("bypass on --cluster bi --server http://" + s.control)
	assert.Equal(t, "bypass", s.read(t, "orders/dt=1"))
	s.awaitMetric(s.control, `thermocline_bypassed{daemon="invalidator"} 1`)

	stopControl()
	stopNode()
	s.serveNode()
	assert.Equal(t, "bypass", s.read(t, "orders/dt=1"))
	s.awaitMetric(s.nodeAdmin, `thermocline_bypassed{daemon="cache"} 1`)
	assert.Len(t, s.run(t, "bypass list"), 2)

	s.serveControl()
	s.turn("bypass off --cluster bi")
	assert.Equal(t, "bypass", s.read(t, "items/dt=1"))
	s.turn("bypass off --cluster bi sales.items")
	assert.Equal(t, "hit", s.read(t, "items/dt=1"))
	s.awaitMetric(s.nodeAdmin, `thermocline_bypassed{daemon="cache"} 0`)
}

func TestPauseAndLeave(t *testing.T) {
	s, _, _ := startSite(t)
	s.run(t, "tag pin sales.items --cluster adhoc")
	s.run(t, "pause --cluster bi")
	s.awaitMetric(s.control, `thermocline_paused{daemon="tagger"} 1`)
	refusal, err := s.command("tag", "apply", "--cluster", "bi").CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(refusal), "cluster bi is paused")
	// Once the later partition has its tag, the earlier one has had its chance.
	s.add("orders/dt=2")
	s.add("items/dt=2")
	s.awaitTags("bi dt=1", "adhoc dt=1", "adhoc dt=2")
	s.run(t, "resume --cluster bi")
	s.awaitTags("bi dt=1", "bi dt=2", "adhoc dt=1", "adhoc dt=2")

	preview := s.run(t, "leave --cluster bi")[0]
	assert.Equal(t, []any{2.0, float64(2 * len("orders/dt=1")), 1.0, 1.0}, []any{preview["tags"], preview["bytes"], preview["own_caches"], preview["pins"]})
	s.turn("leave --cluster bi --yes")
	assert.Equal(t, "bypass", s.read(t, "items/dt=1"))
	s.awaitMetric(s.nodeAdmin, "thermocline_cache_pages 0")
	s.add("orders/dt=3")
	s.add("items/dt=3")
	s.run(t, "tag apply")
	s.awaitTags("adhoc dt=1", "adhoc dt=2", "adhoc dt=3")

	s.turn("rejoin --cluster bi")
	s.awaitTags("bi dt=1", "bi dt=2", "bi dt=3", "adhoc dt=1", "adhoc dt=2", "adhoc dt=3")
}
