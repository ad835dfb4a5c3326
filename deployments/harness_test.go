//go:build e2e

package deployments

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
)

const version = "1.2.3-rc.1"

// scratch outlives each test, and holds what is built once for all of them.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "thermocline-deployments-"); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	m.Run()
}

// Without -trimpath, the build shares what "make build" has compiled.
var makePackage = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("make", "-C", "..", "package", "ARCHES="+runtime.GOARCH, "BUILDFLAGS=", "VERSION=v"+version, "DIST="+scratch).CombinedOutput()
})

// packaged returns the file of "make package" that has the extension.
func packaged(t *testing.T, extension string) string {
	t.Helper()
	printed, err := makePackage()
	require.NoError(t, err, "%s", printed)
	return filepath.Join(scratch, fmt.Sprintf("thermocline_%s_linux_%s.%s", version, runtime.GOARCH, extension))
}

// unpackedDeb returns a new folder with the package's files.
func unpackedDeb(t *testing.T) string {
	root := t.TempDir()
	run(t, "dpkg-deb", "--extract", packaged(t, "deb"), root)
	return root
}

// tool returns the path of a file in a folder that tools/install.sh provides.
func tool(t *testing.T, name, file string) string {
	t.Helper()
	return filepath.Join(strings.TrimSpace(output(t, exec.Command("tools/install.sh", name))), file)
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	return output(t, command(t, program, args...))
}

// command inherits no credentials, and runs in this folder.
func command(t *testing.T, program string, args ...string) *exec.Cmd {
	prepared := lab.Command(t, program, args...)
	prepared.Dir = ""
	return prepared
}

func output(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var complaints bytes.Buffer
	command.Stderr = &complaints
	printed, err := command.Output()
	require.NoError(t, err, "%s\n%s%s", command, printed, &complaints)
	return string(printed)
}

func write(t *testing.T, path, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

// ownAddress is one of loopback's many, so that a process can have the very ports that it is shipped with.
func ownAddress() string {
	var random [3]byte
	_, _ = rand.Read(random[:])
	return fmt.Sprintf("127.%d.%d.%d", 64+random[0]%128, random[1], 1+random[2]%254)
}

func labKeys(t *testing.T) (env []string) {
	for _, key := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"} {
		env = append(env, key+"="+lab.Setting(t, key))
	}
	return env
}

// confine returns the start of a command line that runs the rest with root as its file system, as a user
// without privileges who can write only to the given folders, and knows only the given lines of /etc/hosts.
func confine(t *testing.T, root, hosts string, writable ...string) []string {
	write(t, root+"/etc/hosts", hosts)
	write(t, root+"/etc/nsswitch.conf", "hosts: files\n")
	for _, folder := range writable {
		require.NoError(t, os.MkdirAll(root+folder, 0o755))
	}
	t.Cleanup(func() { run(t, "chmod", "-R", "u+w", root) })
	run(t, "chmod", "-R", "a-w", root)
	for _, folder := range writable {
		require.NoError(t, os.Chmod(root+folder, 0o755))
	}
	return []string{"unshare", "--map-user=65532", "--map-group=65532", "--root=" + root}
}

type process struct {
	*exec.Cmd
	log    string
	exited chan struct{}
}

// start runs a server until the test ends.
func start(t *testing.T, env []string, line ...string) *process {
	p := &process{Cmd: command(t, line[0], line[1:]...), log: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	file, err := os.Create(p.log)
	require.NoError(t, err)
	p.Env, p.Stdout, p.Stderr = append(p.Env, env...), file, file
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, p.Start())
	require.NoError(t, file.Close())
	go func() { _ = p.Wait(); close(p.exited) }()
	t.Cleanup(func() {
		if p.running() {
			_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
		}
		if <-p.exited; t.Failed() {
			t.Logf("%s:\n%s", p.Cmd, read(t, p.log))
		}
	})
	return p
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) exitStatus(t *testing.T) int {
	t.Helper()
	await.That(t, func(c *assert.CollectT) { assert.False(c, p.running()) })
	return p.ProcessState.ExitCode()
}

// await gives up at once if the process ends.
func (p *process) await(t *testing.T, check func(c *assert.CollectT)) {
	t.Helper()
	await.That(t, func(c *assert.CollectT) {
		if p.running() {
			check(c)
		}
	})
	require.True(t, p.running(), "the process has ended")
}

// call is a GET, or a POST if there is a body.
func call(t require.TestingT, client *http.Client, url, token, body string) (status int, reply string) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(context.Background(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func get(t require.TestingT, url string) string {
	status, reply := call(t, http.DefaultClient, url, "", "")
	require.Equal(t, http.StatusOK, status, "%s: %s", url, reply)
	return reply
}
