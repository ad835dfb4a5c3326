//go:build linux

package node

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30

	ramDisk = "/dev/shm"
)

// scratch returns a folder in memory that is removed at the end. nginx's workers may enter it.
func scratch(b *testing.B, room uint64) string {
	var stat unix.Statfs_t
	if err := unix.Statfs(ramDisk, &stat); err != nil || stat.Bavail*uint64(stat.Bsize) < room {
		skip(b, fmt.Sprintf("it needs %d GiB free in %s", room/gib, ramDisk))
	}
	dir, err := os.MkdirTemp(ramDisk, "node")
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, os.RemoveAll(dir)) })
	require.NoError(b, os.Chmod(dir, 0o755))
	return dir
}

func synthetic(seed, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(content)
	return content
}

func write(b *testing.B, path string, content []byte) {
	require.NoError(b, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(b, os.WriteFile(path, content, 0o644))
}

func median[Round any, Figure cmp.Ordered](rounds []Round, of func(Round) Figure) Figure {
	var figures []Figure
	for _, round := range rounds {
		figures = append(figures, of(round))
	}
	slices.Sort(figures)
	return figures[len(figures)/2]
}

// table prints rows whose cells are parted by tabs, in place of a time that would sum the contestants.
func table(b *testing.B, rows []string) {
	b.ReportMetric(0, "ns/op")
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(out, "\n", strings.Join(rows, "\t\n"), "\t\n")
	require.NoError(b, out.Flush())
}
