//go:build linux

package node

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/bench/internal/child"
	"github.com/thermocline/thermocline/internal/lab"
)

var (
	rounds       = flag.Int("rounds", 3, "how often each contestant runs; the median counts")
	roundSeconds = flag.Int("round-seconds", 3, "the length of one run of wrk")
)

const (
	hitFiles    = 16
	hitFileSize = 64 * mib
)

// BenchmarkHits runs wrk against a warm node and a warm nginx, in turn.
func BenchmarkHits(b *testing.B) {
	wrk, nginx := tool(b, "wrk"), tool(b, "nginx")
	dir := scratch(b, 4*gib)
	ours := startNode(b, child.Program(b), lab.UnusedAddress(b), nil,
		"--disk", dir+"/pages:2GiB", "--admit", "all", "--origin", "lake=file://"+mkdir(b, dir, "lake"))
	peer, got := startNginx(b, nginx, dir), make([]byte, hitFileSize)
	for i := range hitFiles {
		content := synthetic(i, hitFileSize)
		write(b, filepath.Join(dir, "lake", strconv.Itoa(i), "f"), content)
		for _, s := range []server{ours, peer} {
			url := fmt.Sprintf("http://%s/lake/%d/f", s.address, i)
			require.NoError(b, checkRange(http.DefaultClient, url, content, 0, got))
			for _, length := range []int{4 * kib, 64 * kib, mib} {
				require.NoError(b, checkRange(http.DefaultClient, url, content, mib-1234, got[:length]))
			}
		}
	}
	// nginx would now fail a miss, and the node counts its own.
	fetched := ours.metric(b, "fetched_bytes_total")
	require.NoError(b, os.Remove(filepath.Join(dir, "origin")))

	compareHits(b, wrk, "nginx", []server{ours}, []server{peer})
	require.Equal(b, fetched, ours.metric(b, "fetched_bytes_total"))
}

// compareHits has two sets of servers take turns at each length of range.
func compareHits(b *testing.B, wrk, peerName string, ours, peer []server) {
	rows := []string{fmt.Sprintf("range\tGETs/s\t%[1]s\tratio\tp99 ms\t%[1]s\tCPU s/GiB\t%[1]s", peerName)}
	for _, length := range []int{4 * kib, 64 * kib, mib} {
		var us, them []load
		for round := range *rounds {
			us, them = append(us, runWrk(b, wrk, ours, length, round)), append(them, runWrk(b, wrk, peer, length, round))
		}
		ratio := median(us, load.rate) / median(them, load.rate)
		rows = append(rows, fmt.Sprintf("%d KiB\t%.0f\t%.0f\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f", length/kib,
			median(us, load.rate), median(them, load.rate), ratio,
			median(us, load.p99Millis), median(them, load.p99Millis), median(us, load.cpuPerGiB), median(them, load.cpuPerGiB)))
		b.ReportMetric(ratio, fmt.Sprintf("x-%s-%dKiB", peerName, length/kib))
	}
	table(b, rows)
}

func tool(b *testing.B, name string) string {
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	skip(b, "it needs "+name+", from the Debian package of that name")
	return ""
}

func mkdir(b *testing.B, parent, name string) string {
	path := filepath.Join(parent, name)
	require.NoError(b, os.Mkdir(path, 0o755))
	return path
}

// startNginx caches the files that it finds through the link "origin".
func startNginx(b *testing.B, program, dir string) server {
	template, err := os.ReadFile("testdata/nginx.conf")
	require.NoError(b, err)
	require.NoError(b, os.Symlink(".", filepath.Join(dir, "origin")))
	address, settings := lab.UnusedAddress(b), filepath.Join(dir, "nginx.conf")
	write(b, settings, []byte(strings.NewReplacer(
		"$WORKERS", strconv.Itoa(runtime.NumCPU()), "$DIR", dir, "$ORIGIN", lab.UnusedAddress(b), "$LISTEN", address,
	).Replace(string(template))))
	return start(b, lab.Command(b, program, "-p", dir, "-e", "stderr", "-c", settings), address)
}

// checkRange reads a range into got, and compares it with the file's content.
func checkRange(client *http.Client, url string, content []byte, offset int, got []byte) error {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+len(got)-1))
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if _, err = io.ReadFull(response.Body, got); err == nil && !bytes.Equal(content[offset:][:len(got)], got) {
		err = fmt.Errorf("%s: %w", response.Status, errWrong)
	}
	return err
}

// load is one run of wrk.
type load struct {
	requests, length, micros, p99Micros int
	cpu                                 time.Duration
}

func (l load) rate() float64      { return float64(l.requests) * 1e6 / float64(l.micros) }
func (l load) p99Millis() float64 { return float64(l.p99Micros) / 1e3 }
func (l load) cpuPerGiB() float64 { return l.cpu.Seconds() * gib / float64(l.requests*l.length) }

// runWrk asks the first server, and counts the CPU of all.
func runWrk(b *testing.B, wrk string, servers []server, length, seed int) load {
	cpu := func() (sum time.Duration) {
		for _, s := range servers {
			sum += s.cpu(b)
		}
		return sum
	}
	s, before := servers[0], cpu()
	output, err := exec.Command(wrk, "-t1", "-c16", fmt.Sprintf("-d%ds", *roundSeconds), "-s", "testdata/ranges.lua", "http://"+s.address,
		"--", strconv.Itoa(hitFiles), strconv.Itoa(hitFileSize), strconv.Itoa(length), strconv.Itoa(seed)).CombinedOutput()
	require.NoError(b, err, "%s", output)
	l := load{length: length, cpu: cpu() - before}
	var received, failures int
	_, figures, _ := strings.Cut(string(output), "figures ")
	_, err = fmt.Sscan(figures, &l.requests, &received, &l.micros, &l.p99Micros, &failures)
	require.NoError(b, err, "%s", output)
	require.Zero(b, failures, "%s", output)
	require.InEpsilon(b, length, received/l.requests, 0.15, "a reply is its range and a head")
	return l
}
