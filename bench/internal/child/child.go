//go:build linux

// Package child runs a server beside a benchmark, and watches its log, its metrics and its memory.
package child

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

var prebuilt = flag.String("program", "", "the absolute path of a built thermocline; by default one is built")

// Program returns the path of thermocline, to a benchmark whose folder is directly under bench.
func Program(b *testing.B) string {
	if *prebuilt != "" {
		return *prebuilt
	}
	path := filepath.Join(b.TempDir(), "thermocline")
	command := exec.Command("go", "build", "-o", path, "../../cmd/thermocline")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := command.CombinedOutput()
	require.NoError(b, err, "%s", output)
	return path
}

// Process runs until the benchmark ends at the latest.
type Process struct {
	Started time.Time

	command *exec.Cmd
	log     string
	ended   chan struct{}
}

// Start logs to a new file among the benchmark's artifacts, which go test keeps with -artifacts.
func Start(b *testing.B, name string, command *exec.Cmd) *Process {
	log, err := os.CreateTemp(b.ArtifactDir(), name+time.Now().Format("-150405-*.log"))
	require.NoError(b, err)
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(b, command.Start())
	require.NoError(b, log.Close())
	p := &Process{Started: time.Now(), command: command, log: log.Name(), ended: make(chan struct{})}
	go func() {
		_ = command.Wait()
		close(p.ended)
	}()
	b.Cleanup(func() { p.End(syscall.SIGKILL) })
	return p
}

// Signal does nothing to a process that has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.command.Process.Signal(signal) }

// End signals the process, and returns its exit status, which is -1 for one that was killed.
func (p *Process) End(signal syscall.Signal) int {
	p.Signal(signal)
	<-p.ended
	return p.command.ProcessState.ExitCode()
}

// HasEnded does not wait.
func (p *Process) HasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Logged counts some words in the log.
func (p *Process) Logged(words string) int {
	text, _ := os.ReadFile(p.log)
	return bytes.Count(text, []byte(words))
}

// Tail is the end of the log.
func (p *Process) Tail() string {
	text, _ := os.ReadFile(p.log)
	return string(text[max(0, len(text)-2000):])
}

// Usage is what the kernel says of a process.
type Usage struct {
	CPU time.Duration
	// Memory leaves out mapped files, which are a node's pages.
	Memory, PeakResident float64
}

// Usage fails for a process that has ended.
func (p *Process) Usage() (Usage, error) {
	process, err := procfs.NewProc(p.command.Process.Pid)
	if err != nil {
		return Usage{}, err
	}
	stat, err := process.Stat()
	if err != nil {
		return Usage{}, err
	}
	status, err := process.NewStatus()
	return Usage{CPU: time.Duration(stat.CPUTime() * float64(time.Second)), Memory: float64(status.RssAnon), PeakResident: float64(status.VmHWM)}, err
}

// Metrics has each series by its name and labels, less the prefix "thermocline_".
type Metrics map[string]float64

// Sum adds up the series of a name that have all of some labels, given as `result="hit"`.
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for series, value := range m {
		own, ownLabels, _ := strings.Cut(series, "{")
		matches := own == name
		for _, label := range labels {
			matches = matches && strings.Contains(ownLabels, label)
		}
		if matches {
			sum += value
		}
	}
	return sum
}

// Scrape reads the metrics at an admin host:port.
func Scrape(admin string) (Metrics, error) {
	text, err := Get(admin, "/metrics")
	metrics := Metrics{}
	for line := range strings.Lines(text) {
		if space := strings.LastIndexByte(line, ' '); space > 0 && line[0] != '#' {
			metrics[strings.TrimPrefix(line[:space], "thermocline_")], _ = strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
		}
	}
	return metrics, err
}

// Get wants the status 200 from a host:port, and keeps no connection to it.
func Get(address, path string) (string, error) {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address + path)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}
