//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/services"
)

// The test binary is also the program, so with -race the detector watches the daemons too.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"thermocline": func() { os.Exit(services.Main()) }})
}

// deployment runs the program with some settings in its environment, and the lab's S3 server and keys.
type deployment struct {
	t   *testing.T
	env []string
}

func deploy(t *testing.T, env ...string) deployment {
	for _, key := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_EC2_METADATA_DISABLED"} {
		env = append(env, key+"="+lab.Setting(t, key))
	}
	// The sweep lists tagged locations, and must do so in the lab. A test's own setting comes later, and wins.
	env = append([]string{"THERMOCLINE_S3_ENDPOINT=" + lab.Setting(t, "S3_ENDPOINT")}, env...)
	return deployment{t: t, env: append(env, "HOME="+t.TempDir(), "GORACE=atexit_sleep_ms=0")}
}

func (d deployment) command(args ...string) *exec.Cmd {
	command := exec.Command("thermocline", args...)
	command.Env = d.env
	return command
}

// rows runs a command that prints rows.
func (d deployment) rows(t require.TestingT, args ...string) (rows []map[string]any) {
	var stderr bytes.Buffer
	command := d.command(append(args, "--output", "json")...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	require.NoError(t, err, stderr.String())
	require.NoError(t, json.Unmarshal(stdout, &rows))
	return rows
}

// process is a running "thermocline serve".
type process struct {
	admin string
	log   string
	// stop wants a clean exit after SIGTERM, and kill does not. Only the first of them acts.
	stop, kill func()
	hangUp     func()
}

var adminLine = regexp.MustCompile(`msg=listening admin=(\S+)`)

func (d deployment) serve(args ...string) *process {
	p := d.start(args...)
	await.That(d.t, func(c *assert.CollectT) { assert.Equal(c, "ready\n", get(c, p.admin+"/readyz")) })
	return p
}

// start does not wait until the process is ready.
func (d deployment) start(args ...string) *process {
	t := d.t
	p := &process{log: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(p.log)
	require.NoError(t, err)
	command := d.command(append([]string{"serve"}, args...)...)
	command.Stderr = log
	require.NoError(t, command.Start())
	require.NoError(t, log.Close())
	var once sync.Once
	end := func(signal syscall.Signal) func() {
		return func() {
			once.Do(func() {
				assert.NoError(t, command.Process.Signal(signal))
				if err := command.Wait(); signal == syscall.SIGTERM {
					assert.NoError(t, err)
				}
			})
		}
	}
	p.stop, p.kill = end(syscall.SIGTERM), end(syscall.SIGKILL)
	p.hangUp = func() { assert.NoError(t, command.Process.Signal(syscall.SIGHUP)) }
	t.Cleanup(func() {
		if p.stop(); t.Failed() {
			t.Logf("log of serve %v:\n%s", args, p.logged(t))
		}
	})
	await.That(t, func(c *assert.CollectT) { assert.Regexp(c, adminLine, p.logged(c)) })
	p.admin = adminLine.FindStringSubmatch(p.logged(t))[1]
	return p
}

func (p *process) logged(t require.TestingT) string {
	text, err := os.ReadFile(p.log)
	require.NoError(t, err)
	return string(text)
}

// metric returns one series, or zero before it has first been set.
func (p *process) metric(t require.TestingT, series string) float64 {
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta("thermocline_"+series) + ` (\S+)$`).FindStringSubmatch(get(t, p.admin+"/metrics"))
	if line == nil {
		return 0
	}
	value, err := strconv.ParseFloat(line[1], 64)
	require.NoError(t, err)
	return value
}

func get(t require.TestingT, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}
