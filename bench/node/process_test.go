//go:build linux

package node

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
)

// server is a process with its children, which runs until the benchmark ends.
type server struct {
	address, admin string
	pid            int
	kill           func()
}

func start(b *testing.B, command *exec.Cmd, address string) server {
	log, err := os.Create(filepath.Join(command.Dir, "log"))
	require.NoError(b, err)
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(b, command.Start())
	require.NoError(b, log.Close())
	s := server{address: address, pid: command.Process.Pid}
	s.kill = sync.OnceFunc(func() {
		_ = syscall.Kill(-s.pid, syscall.SIGKILL)
		_ = command.Wait()
	})
	b.Cleanup(func() {
		if s.kill(); b.Failed() {
			text, _ := os.ReadFile(log.Name())
			b.Logf("the log of %s ends:\n%s", address, text[max(0, len(text)-2000):])
		}
	})
	await.That(b, func(c *assert.CollectT) {
		if connection, err := net.Dial("tcp", address); assert.NoError(c, err) {
			_ = connection.Close()
		}
	})
	return s
}

func startNode(b *testing.B, program, address string, environment []string, flags ...string) server {
	admin := lab.UnusedAddress(b)
	command := lab.Command(b, program, append([]string{"serve", "cache", "--listen", address, "--admin-listen", admin}, flags...)...)
	command.Env = append(command.Env, environment...)
	s := start(b, command, address)
	s.admin = "http://" + admin
	await.That(b, func(c *assert.CollectT) {
		if response, err := http.Get(s.admin + "/readyz"); assert.NoError(c, err) {
			_ = response.Body.Close()
			assert.Equal(c, http.StatusOK, response.StatusCode)
		}
	})
	return s
}

// cpu is the time that the server and its children have run, in the kernel too.
func (s server) cpu(b *testing.B) time.Duration {
	processes, err := procfs.AllProcs()
	require.NoError(b, err)
	var seconds float64
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil && stat.PGRP == s.pid {
			seconds += stat.CPUTime()
		}
	}
	return time.Duration(seconds * float64(time.Second))
}

func (s server) metric(b *testing.B, name string) float64 {
	response, err := http.Get(s.admin + "/metrics")
	require.NoError(b, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(b, err)
	_, rest, found := strings.Cut(string(text), "\nthermocline_cache_"+name+" ")
	require.True(b, found, name)
	number, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(number, 64)
	require.NoError(b, err)
	return value
}

// skip also prints, since go test shows a skipped benchmark only with -v.
func skip(b *testing.B, reason string) {
	fmt.Printf("%s is skipped: %s\n", b.Name(), reason)
	b.Skip(reason)
}
