package dashboard

import (
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/store/storetest"
)

const loads = 11

var (
	kept    = flag.String("folder", "", "where to keep the synthetic lake and store between runs")
	program = flag.String("program", "", "a built thermocline")
)

// pages has, for each, something that only the finished page holds.
var pages = []struct{ name, path, holds string }{
	{"overview", "/", "of 1,001"},
	{"overview-30d", "/?period=30d&cluster=c3", "of 143"},
	{"tables", "/ui/tables", "of 901"},
	{"tables-search", "/ui/tables?q=t77", "db17.t777"},
	{"table", "/ui/table?database=db1&table=t1", "of 999"},
	{"wide-table", "/ui/table?database=db0&table=t0&sort=reads&page=1000", "49,951–50,000"},
	{"wide-table-search", "/ui/table?database=db0&table=t0&q=9999", "n=099999"},
	{"partition", "/ui/partition?database=db0&table=t0&partition=n=099999", "Why, for c6"},
	{"plan", "/ui/plan?show=all&page=100", "4,951–5,000"},
	{"plan-search", "/ui/plan?show=all&q=db1.t1/", "db1.t1/n="},
	{"nodes", "/ui/nodes?page=20", "of 1,001"},
	{"jobs", "/ui/jobs", "of 100,100 jobs"},
}

func BenchmarkPages(b *testing.B) {
	folder, path := *kept, *program
	if folder == "" {
		// A disk would take minutes to delete a million folders.
		var err error
		if folder, err = os.MkdirTemp("/dev/shm", "thermocline-bench-"); err != nil {
			b.Skip("this needs the RAM disk /dev/shm:", err)
		}
		b.Cleanup(func() { require.NoError(b, os.RemoveAll(folder)) })
	}
	if path == "" {
		path = filepath.Join(b.TempDir(), "thermocline")
		output, err := exec.Command("go", "build", "-o", path, "../../cmd/thermocline").CombinedOutput()
		require.NoError(b, err, string(output))
	}
	address, warehouse := "sqlite:"+filepath.Join(folder, "store.db"), filepath.Join(folder, "warehouse")
	settings := []string{"--store", address, "--catalog", "file://" + warehouse, "--at", now.Add(-10 * time.Minute).Format(time.RFC3339), "--min-heat", "4"}
	db := storetest.Open(b, address)
	once(b, folder, "warehouse", func() { makeWarehouse(b, warehouse) })
	once(b, folder, "day", func() { makeDay(b, db) })
	for daysAgo := 1; daysAgo < days; daysAgo++ {
		once(b, folder, fmt.Sprint("day", daysAgo), func() { repeatDay(b, filepath.Join(folder, "store.db"), daysAgo) })
	}
	once(b, folder, "traffic", func() { makeTraffic(b, db) })
	once(b, folder, "tags", func() { makeTags(b, db) })
	startRings(b, db)
	once(b, folder, "jobs", func() { makeJobs(b, db) })

	running := sync.OnceValues(func() (string, procfs.Proc) { return serve(b, path, settings) })
	for _, page := range pages {
		b.Run(page.name, func(b *testing.B) {
			url, process := running()
			began := time.Now()
			body, waiting := load(b, url+page.path)
			first := time.Since(began)
			for ; waiting; body, waiting = load(b, url+page.path) {
				time.Sleep(250 * time.Millisecond)
			}
			b.ReportMetric(float64(first.Milliseconds()), "first-ms")
			b.ReportMetric(time.Since(began).Seconds(), "complete-s")
			require.Contains(b, body, page.holds)
			times := make([]time.Duration, loads)
			for i := range times {
				began = time.Now()
				load(b, url+page.path)
				times[i] = time.Since(began)
			}
			slices.Sort(times)
			b.ReportMetric(times[loads/2].Seconds()*1000, "median-ms")
			b.ReportMetric(times[loads-1].Seconds()*1000, "worst-ms")
			b.ReportMetric(float64(len(body))/1000, "kB")
			status, err := process.NewStatus()
			require.NoError(b, err)
			b.ReportMetric(float64(status.VmHWM>>20), "peak-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// serve returns once the tagger has made its first plan. It only observes, so the store stays as it is.
func serve(b *testing.B, path string, settings []string) (string, procfs.Proc) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	require.NoError(b, free.Close())
	tagger := exec.Command(path, append([]string{"serve", "tagger", "--mode", "observe", "--log-level", "error", "--admin-listen", free.Addr().String()}, settings...)...)
	tagger.Stderr, tagger.Env = os.Stderr, append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true")
	require.NoError(b, tagger.Start())
	b.Cleanup(func() {
		require.NoError(b, tagger.Process.Signal(syscall.SIGTERM))
		require.NoError(b, tagger.Wait())
	})
	url := "http://" + free.Addr().String()
	require.Eventually(b, func() bool {
		response, err := http.Get(url + "/metrics")
		if err != nil {
			return false
		}
		defer func() { _ = response.Body.Close() }()
		metrics, _ := io.ReadAll(response.Body)
		return strings.Contains(string(metrics), `thermocline_tagger_runs_total{result="done"} 1`)
	}, 5*time.Minute, 100*time.Millisecond)
	process, err := procfs.NewProc(tagger.Process.Pid)
	require.NoError(b, err)
	return url, process
}

// load also reports whether the page is waiting for work in the background.
func load(b *testing.B, url string) (body string, waiting bool) {
	response, err := http.Get(url)
	require.NoError(b, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(b, err)
	require.Equal(b, http.StatusOK, response.StatusCode, string(text))
	return string(text), response.Header.Get("Refresh") == "2"
}
