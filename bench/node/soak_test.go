//go:build linux

package node

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/bench/internal/child"
	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

var (
	soakLength = flag.Duration("soak", 20*time.Second, "the length of the soak")
	soakRate   = flag.Int("soak-rate", 200, "its GETs a second, over all connections")
)

const (
	soakConnections = 1000
	soakFiles       = 12
	// soakFileSize makes two chunks, and all files together five times the ring's room.
	soakFileSize = 40 * mib
	soakDisk     = "32MiB"
	soakSamples  = 10
	// settledLength is the least soak in which a heap can be expected to have stopped growing.
	settledLength = 5 * time.Minute
	victim        = 2
)

var errWrong = errors.New("the bytes are not the origin's")

// soak is a ring of three, its origin's files, and what its clients have seen.
type soak struct {
	b        *testing.B
	nodes    []server
	files    [][]byte
	isKilled atomic.Bool

	reads, hits, wrong, failed, cutOff atomic.Int64
}

func soakKey(file int) string { return fmt.Sprintf("t%d/f", file) }

// BenchmarkSoak keeps 1,000 connections reading from a ring that evicts, and kills a node midway.
func BenchmarkSoak(b *testing.B) {
	s := newSoak(b)
	ctx, stop := context.WithCancel(b.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for i := range soakConnections {
		clients.Go(func() { s.client(ctx, i) })
	}

	rows := []string{"seconds\treads\tevictions\tnode 1 MiB\tdescriptors\tnode 2 MiB\tdescriptors"}
	var samples [][2]usage
	var cpu time.Duration
	began := time.Now()
	for i := 1; i <= soakSamples; i++ {
		time.Sleep(time.Until(began.Add(*soakLength * time.Duration(i) / soakSamples)))
		now := [2]usage{s.nodes[0].usage(b), s.nodes[1].usage(b)}
		samples = append(samples, now)
		rows = append(rows, fmt.Sprintf("%.0f\t%d\t%.0f\t%.0f\t%.0f\t%.0f\t%.0f", time.Since(began).Seconds(), s.reads.Load(), s.evictions(),
			now[0].memory/mib, now[0].descriptors, now[1].memory/mib, now[1].descriptors))
		if i == soakSamples/2 {
			cpu = s.nodes[victim].cpu(b)
			s.isKilled.Store(true)
			s.nodes[victim].kill()
		}
	}
	stop()
	clients.Wait()
	cpu += s.nodes[0].cpu(b) + s.nodes[1].cpu(b)
	table(b, rows)
	table(b, []string{
		"reads\thits\twrong\tfailed\tcut off by the kill\tcores for the nodes",
		fmt.Sprintf("%d\t%d\t%d\t%d\t%d\t%.2f", s.reads.Load(), s.hits.Load(), s.wrong.Load(), s.failed.Load(), s.cutOff.Load(), cpu.Seconds()/soakLength.Seconds()),
	})

	assert.Zero(b, s.wrong.Load())
	assert.Zero(b, s.failed.Load())
	assert.Positive(b, s.hits.Load())
	assert.Positive(b, s.evictions())
	if *soakLength >= settledLength {
		// The survivors take on the victim's connections, so the level to hold is the one after the kill.
		for node, last := range samples[soakSamples-1] {
			first, second := samples[soakSamples/2][node], samples[soakSamples/2+1][node]
			assert.Less(b, last.memory, 1.25*max(first.memory, second.memory))
			assert.Less(b, last.descriptors, 1.1*max(first.descriptors, second.descriptors))
		}
	}
}

func newSoak(b *testing.B) *soak {
	program, dir, s := child.Program(b), scratch(b, gib), &soak{b: b}
	for i := range soakFiles {
		s.files = append(s.files, synthetic(i, soakFileSize))
		write(b, filepath.Join(dir, "lake", soakKey(i)), s.files[i])
	}
	peers := []string{lab.UnusedAddress(b), lab.UnusedAddress(b), lab.UnusedAddress(b)}
	for i, address := range peers {
		s.nodes = append(s.nodes, startNode(b, program, address, nil, "--peers", strings.Join(peers, ","), "--node-name", fmt.Sprint("node-", i),
			"--disk", fmt.Sprintf("%s/pages-%d:%s", dir, i, soakDisk), "--admit", "all", "--origin", "lake=file://"+dir+"/lake"))
	}
	await.That(b, func(c *assert.CollectT) {
		for _, node := range s.nodes {
			members, err := nodeapi.Client{URL: node.admin}.Status(b.Context())
			assert.NoError(c, err)
			assert.Len(c, slices.DeleteFunc(members, func(m nodeapi.Status) bool { return m.State != nodeapi.Up }), len(peers))
		}
	})
	return s
}

func (s *soak) evictions() float64 {
	return s.nodes[0].metric(s.b, "page_evictions_total") + s.nodes[1].metric(s.b, "page_evictions_total")
}

// client holds one bare connection, since an http.Client would hide a broken one by retrying.
func (s *soak) client(ctx context.Context, number int) {
	random, node := rand.New(rand.NewPCG(uint64(number), 0)), number%len(s.nodes)
	for ctx.Err() == nil {
		err := s.readFrom(ctx, s.nodes[node], random)
		switch {
		case err == nil:
		case errors.Is(err, errWrong):
			s.complain(&s.wrong, err)
		case node == victim && s.isKilled.Load():
			s.cutOff.Add(1)
			node = number % victim
		default:
			s.complain(&s.failed, err)
		}
	}
}

func (s *soak) complain(count *atomic.Int64, err error) {
	if count.Add(1) <= 5 {
		s.b.Log(err)
	}
}

// readFrom dials only when it has a request, since a node closes a new connection that stays silent.
func (s *soak) readFrom(ctx context.Context, node server, random *rand.Rand) error {
	if !pause(ctx, random) {
		return nil
	}
	connection, err := net.Dial("tcp", node.address)
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }()
	for replies := bufio.NewReader(connection); ; {
		if err := s.read(connection, replies, random); err != nil || !pause(ctx, random) {
			return err
		}
	}
}

func pause(ctx context.Context, random *rand.Rand) (goOn bool) {
	mean := soakConnections * time.Second / time.Duration(*soakRate)
	select {
	case <-ctx.Done():
		return false
	case <-time.After(time.Duration(random.Int64N(int64(2 * mean)))):
		return true
	}
}

func (s *soak) read(connection net.Conn, replies *bufio.Reader, random *rand.Rand) error {
	file, length := random.IntN(soakFiles), []int{4 * kib, 4 * kib, 4 * kib, 4 * kib, 64 * kib, 64 * kib, 64 * kib, mib}[random.IntN(8)]
	offset := random.IntN(soakFileSize - length)
	if random.IntN(4) > 0 { // Most reads go to a hot stretch, which spans two chunks.
		offset = 31*mib + random.IntN(2*mib-length)
	}
	_ = connection.SetDeadline(time.Now().Add(time.Minute))
	if _, err := fmt.Fprintf(connection, "GET /lake/%s HTTP/1.1\r\nHost: soak\r\nRange: bytes=%d-%d\r\n\r\n", soakKey(file), offset, offset+length-1); err != nil {
		return err
	}
	response, err := http.ReadResponse(replies, nil)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusPartialContent {
		return errors.New(response.Status)
	}
	got := make([]byte, length)
	n, err := io.ReadFull(response.Body, got)
	if response.ContentLength != int64(length) || !bytes.Equal(got[:n], s.files[file][offset:][:n]) {
		return fmt.Errorf("%s, %d bytes at %d: %w", soakKey(file), length, offset, errWrong)
	}
	if err != nil {
		return err
	}
	if s.reads.Add(1); response.Header.Get("X-Cache") == "hit" {
		s.hits.Add(1)
	}
	return nil
}

// usage leaves out mapped files, which are the cache itself.
type usage struct{ memory, descriptors float64 }

func (s server) usage(b *testing.B) usage {
	process, err := procfs.NewProc(s.pid)
	require.NoError(b, err)
	status, err := process.NewStatus()
	require.NoError(b, err)
	descriptors, err := process.FileDescriptorsLen()
	require.NoError(b, err)
	return usage{memory: float64(status.RssAnon), descriptors: float64(descriptors)}
}
