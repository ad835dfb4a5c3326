//go:build linux

package node

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/bench/internal/child"
	"github.com/thermocline/thermocline/internal/lab"
)

const ringNodes = 3

// BenchmarkRing runs wrk against one node of a warm ring, and against a warm node that is alone.
// Each file has a folder of its own, so that homes and owners are both spread over the ring.
func BenchmarkRing(b *testing.B) {
	wrk, program, dir := tool(b, "wrk"), child.Program(b), scratch(b, 4*gib)
	origin, secret := mkdir(b, dir, "lake"), filepath.Join(dir, "secret")
	write(b, secret, []byte("the secret of a benchmark"))
	node := func(name, address string, flags ...string) server {
		return startNode(b, program, address, nil,
			append(flags, "--disk", dir+"/"+name+":2GiB", "--admit", "all", "--origin", "lake=file://"+origin)...)
	}
	addresses := make([]string, ringNodes)
	for i := range addresses {
		addresses[i] = lab.UnusedAddress(b)
	}
	var ring []server
	for i, address := range addresses {
		ring = append(ring, node(strconv.Itoa(i), address, "--peers", strings.Join(addresses, ","), "--peer-secret-file", secret))
	}
	for _, s := range ring {
		require.Eventually(b, func() bool {
			return s.metric(b, "ring_members") == ringNodes && s.metric(b, "ring_peers_down") == 0 && s.metric(b, "ring_settled") == 1
		}, time.Minute, 20*time.Millisecond)
	}
	alone, got := node("alone", lab.UnusedAddress(b)), make([]byte, hitFileSize)
	for i := range hitFiles {
		content := synthetic(i, hitFileSize)
		write(b, filepath.Join(origin, strconv.Itoa(i), "f"), content)
		for _, s := range []server{alone, ring[0]} {
			require.NoError(b, checkRange(http.DefaultClient, fmt.Sprintf("http://%s/lake/%d/f", s.address, i), content, 0, got))
		}
	}
	fetched := func() (sum float64) {
		for _, s := range ring {
			sum += s.metric(b, "fetched_bytes_total")
		}
		return sum
	}
	before := fetched()
	b.Logf("the node that is asked holds %.0f%% of the bytes", 100*ring[0].metric(b, "fetched_bytes_total")/before)
	compareHits(b, wrk, "alone", ring, []server{alone})
	require.Equal(b, before, fetched())
}
