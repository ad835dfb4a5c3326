//go:build linux

package pagecache

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"
)

// restoreRounds is fewer than for reads, because the peer takes seconds over each.
const restoreRounds = 3

// restore returns the seconds that Open takes, and the heap that the cache then holds.
func restore(b *testing.B, dir string, capacity int64, pages int) (seconds, heap float64) {
	before, began := liveHeap(), time.Now()
	cache := openCache(b, dir, capacity)
	seconds, heap = time.Since(began).Seconds(), liveHeap()-before
	require.Equal(b, int64(pages), cache.Stats().Pages)
	require.NoError(b, cache.Close())
	return seconds, heap
}

// BenchmarkRestore opens a cache of 200,000 files of 4 KiB on a RAM disk.
func BenchmarkRestore(b *testing.B) {
	const count = 200_000
	dir := scratch(b, ramDisk, 2*gib)
	ourDir, peerDir := filepath.Join(dir, "ours"), filepath.Join(dir, "alluxio")
	peer, files := startAlluxio(b), newLake(count, 4*kib)
	files.fill(b, ourDir, byLoading)
	peer.ask("files", count, 4*kib)
	// The peer's metrics keep the first cache that it opens alive, so that one is left empty.
	peer.ask("open", peerDir)
	peer.ask("close")
	peer.fill(peerDir, files, false)
	peer.ask("close")

	var ourHeap, peerHeap float64
	seconds := alternate(min(*rounds, restoreRounds),
		func() (seconds float64) {
			seconds, ourHeap = restore(b, ourDir, capacity, count)
			return seconds
		},
		func() float64 {
			defer peer.ask("close")
			before, seconds := peer.ask("heap"), peer.ask("open", peerDir)
			peerHeap = peer.ask("heap") - before
			require.EqualValues(b, count, peer.ask("held"))
			return seconds
		})

	report := newTable(b, "200,000 small files\tours\tAlluxio\tAlluxio/ours")
	report.row("restore, seconds\t%.3f\t%.3f\t%s", seconds[0], seconds[1], against(seconds[1]/seconds[0], 25))
	report.row("heap for each, bytes\t%.0f\t%.0f\t%s", ourHeap/count, peerHeap/count, against(peerHeap/ourHeap, 1))
	report.metric(seconds[0], "restore", "s")
	report.metric(seconds[1]/seconds[0], "restore", "x-alluxio")
	report.metric(ourHeap/count, "heap", "B/file")
}

// BenchmarkRestoreAtScale opens a disk of 1 MiB pages that has an index, and no data behind it.
func BenchmarkRestoreAtScale(b *testing.B) {
	const capacity = 12 << 40
	report := newTable(b, "pages\trestore, seconds\tns for each\theap, MiB\tbytes for each")
	for _, pages := range []int{1_000_000, 10_000_000} {
		dir := scratch(b, ramDisk, gib)
		require.NoError(b, openCache(b, dir, capacity).Close())
		writeIndex(b, dir, newLake(pages/(fileSize/pageSize), fileSize))
		var heap float64
		seconds := alternate(min(*rounds, restoreRounds), func() (seconds float64) {
			seconds, heap = restore(b, dir, capacity, pages)
			return seconds
		})[0]
		report.row("%d\t%.2f\t%.0f\t%.0f\t%.0f", pages, seconds, seconds*1e9/float64(pages), heap/mib, heap/float64(pages))
		report.metric(seconds, fmt.Sprint(pages), "pages-s")
		report.metric(heap/float64(pages), fmt.Sprint(pages), "pages-B/page")
	}
}

// writeIndex follows the format in docs/page-cache.md, since really storing 10 TB would take hours.
// A block holds two files.
func writeIndex(b *testing.B, dir string, files lake) {
	const saltOffset, cellsPerPage = 32, pageSize / blockSize
	header, err := os.ReadFile(filepath.Join(dir, "localcache.header"))
	require.NoError(b, err)
	salt := binary.LittleEndian.Uint64(header[saltOffset:])
	var index, records []byte
	var cell uint64
	for i, file := range files {
		records = binary.LittleEndian.AppendUint64(append(records, 1), uint64(i))
		records = binary.AppendUvarint(records, uint64(file.Size))
		for _, text := range []string{file.Path, file.Version} {
			records = append(binary.AppendUvarint(records, uint64(len(text))), text...)
		}
		for page := range uint64(file.Size / pageSize) {
			if page > 0 {
				records = append(records, 0)
			}
			for _, field := range []uint64{page, 1, cell, cellsPerPage} {
				records = binary.AppendUvarint(records, field)
			}
			cell += cellsPerPage
		}
		if i%2 == 1 || i == len(files)-1 {
			index, records = append(index, indexBlock(records, salt, len(index)/blockSize)...), records[:0]
		}
	}
	require.NoError(b, os.WriteFile(filepath.Join(dir, "localcache.index"), index, 0o600))
}

func indexBlock(records []byte, salt uint64, number int) []byte {
	block := make([]byte, blockSize)
	binary.LittleEndian.PutUint16(block[8:], uint16(len(records)))
	copy(block[10:], records)
	bound := salt + uint64(number)*0x9e3779b97f4a7c15
	bound = (bound ^ bound>>32) * 0xd6e8feb86659fd93
	binary.LittleEndian.PutUint64(block, xxh3.Hash(block[8:])^bound^bound>>32)
	return block
}
