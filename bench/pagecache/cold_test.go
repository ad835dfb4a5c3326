//go:build linux

package pagecache

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

var realDisk = flag.String("disk", "/var/tmp", "a folder on the real disk that cold hits are read from")

const (
	coldReaders = 32
	shareOfFio  = 0.8
)

// BenchmarkColdHits reads pages that are on a real disk and not in memory.
func BenchmarkColdHits(b *testing.B) {
	if _, err := exec.LookPath("fio"); err != nil {
		skip(b, "it needs fio: install it with `apt-get install fio`")
	}
	dir, files := scratch(b, *realDisk, 3*lakeSize), newLake(lakeSize/fileSize, fileSize)
	files.fill(b, dir, byLoading)
	fillBare(b, dir)

	report := newTable(b, "cold hits a second\tours\tfio, buffered\tfio, direct\tbare pread\tbare mapping\tours/buffered\tours/direct")
	for _, kind := range hitKinds[:3] {
		bareRate := func(read func(*bare, []byte, int64) error) func() float64 {
			return func() float64 {
				plain := openBare(b, dir)
				defer plain.close(b)
				plain.advise(b, unix.MADV_RANDOM)
				return coldRate(b, dir, kind.length, func(p []byte, offset int64) error { return read(plain, p, offset) })
			}
		}
		rates := alternate(*rounds,
			func() float64 {
				cache := openCache(b, dir, capacity) // anew, because mapped pages cannot be dropped
				defer func() { require.NoError(b, cache.Close()) }()
				return coldRate(b, dir, kind.length, files.reader(cache))
			},
			func() float64 { return fioRate(b, dir, kind.length, "--direct=0") },
			func() float64 { return fioRate(b, dir, kind.length, "--direct=1") },
			bareRate((*bare).pread), bareRate((*bare).readMapped))
		report.row("%s\t%.0f\t%.0f\t%.0f\t%.0f\t%.0f\t%s\t%s", kind.name, rates[0], rates[1], rates[2], rates[3], rates[4],
			against(rates[0]/rates[1], shareOfFio), against(rates[0]/rates[2], shareOfFio))
		report.metric(rates[0], kind.name, "hits/s")
		report.metric(rates[0]/rates[1], kind.name, "x-fio-buffered")
		report.metric(rates[0]/rates[2], kind.name, "x-fio-direct")
	}
}

// coldRate reads no block twice, and fails unless the disk delivered at least the bytes read.
func coldRate(b *testing.B, dir string, length int, read readFunc) float64 {
	slot := min(length+4*blockSize, pageSize)
	perPage := pageSize / slot
	order := rand.Perm(lakeSize / pageSize * perPage)
	var taken atomic.Int64
	next := func(random *rand.Rand) (int64, bool) {
		i := int(taken.Add(1)) - 1
		if i >= len(order) {
			return 0, false
		}
		return int64(order[i]/perPage*pageSize + order[i]%perPage*slot + random.IntN(min(blockSize, slot-length+1))), true
	}
	dropFromMemory(b, dir)
	before := bytesFromDisk(b)
	rate := readRate(b, coldReaders, length, next, read)
	require.GreaterOrEqual(b, bytesFromDisk(b)-before, min(taken.Load(), int64(len(order)))*int64(length),
		"the reads were not cold: give -disk a folder on a real disk")
	return rate
}

func bytesFromDisk(b *testing.B) int64 {
	var usage unix.Rusage
	require.NoError(b, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return usage.Inblock * 512
}

func dropFromMemory(b *testing.B, dir string) {
	entries, err := os.ReadDir(dir)
	require.NoError(b, err)
	for _, entry := range entries {
		file, err := os.Open(filepath.Join(dir, entry.Name()))
		require.NoError(b, err)
		require.NoError(b, errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close()))
	}
}

// fioRate has fio read our own data files, at aligned offsets. Each job has a part to itself, so
// that none finds what another has read.
func fioRate(b *testing.B, dir string, length int, mode string) float64 {
	paths, err := filepath.Glob(filepath.Join(dir, "localcache.data.*"))
	require.NoError(b, err)
	args := []string{
		"--output-format=json", "--readonly", "--rw=randread", "--ioengine=psync", "--thread", "--group_reporting",
		"--invalidate=0", "--randrepeat=0", "--gtod_reduce=1", mode, fmt.Sprint("--bs=", length),
		fmt.Sprintf("--runtime=%dms", roundTime.Milliseconds()), fmt.Sprint("--numjobs=", coldReaders/len(paths)),
		fmt.Sprint("--size=", lakeSize/coldReaders), fmt.Sprint("--offset_increment=", lakeSize/coldReaders),
	}
	for _, path := range paths {
		args = append(args, "--name="+filepath.Base(path), "--filename="+strings.ReplaceAll(path, ":", `\:`))
	}
	dropFromMemory(b, dir)
	fio := exec.CommandContext(b.Context(), "fio", args...)
	fio.Stderr = os.Stderr
	out, err := fio.Output()
	require.NoError(b, err, "%s", out)
	var result struct {
		Jobs []struct{ Read struct{ IOPS float64 } }
	}
	require.NoError(b, json.Unmarshal(out, &result), "%s", out)
	require.Len(b, result.Jobs, 1)
	return result.Jobs[0].Read.IOPS
}
