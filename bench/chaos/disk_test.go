//go:build e2e && linux

package chaos

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	// lastRoom is what a filled disk has left: enough for a node to start, and not for its share.
	lastRoom = 256 << 10
	// damageStride is under a cell's length, so every cell is hit.
	damageStride = 4000
)

// smallDisk is a file system of 48 MiB that only this run can see.
type smallDisk struct {
	b              *testing.B
	pages, ballast string
}

// newSmallDisk mounts it in the namespace of a process that ends when its input does.
func newSmallDisk(b *testing.B) smallDisk {
	dir := b.TempDir()
	holder := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=48m chaos "$0" && echo mounted && exec cat`, dir)
	holder.Stderr = os.Stderr
	input, err := holder.StdinPipe()
	require.NoError(b, err)
	output, err := holder.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, holder.Start())
	b.Cleanup(func() { _, _ = input.Close(), holder.Wait() })
	require.True(b, bufio.NewScanner(output).Scan(), "the run needs user namespaces, to mount a small file system")
	root := fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, dir)
	return smallDisk{b: b, pages: root + "/pages", ballast: root + "/ballast"}
}

// crowd removes the pages, since a cache that has its files needs no more room, and takes their place.
func (d smallDisk) crowd() {
	require.NoError(d.b, os.RemoveAll(d.pages))
	var state syscall.Statfs_t
	require.NoError(d.b, syscall.Statfs(filepath.Dir(d.pages), &state))
	room := int64(state.Bavail) * state.Bsize
	require.LessOrEqual(d.b, room, int64(48<<20), "this is not the small file system")
	require.NoError(d.b, os.WriteFile(d.ballast, make([]byte, room-lastRoom), 0o600))
}

func (d smallDisk) free() { require.NoError(d.b, os.Remove(d.ballast)) }

// damage flips a bit every few KiB of the files that match, in place.
func (d smallDisk) damage(random *rand.Rand, pattern string) {
	paths, err := filepath.Glob(filepath.Join(d.pages, pattern))
	require.NoError(d.b, err)
	require.NotEmpty(d.b, paths)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(d.b, err)
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		require.NoError(d.b, err)
		for at := random.IntN(min(damageStride, len(text)) + 1); at < len(text) && err == nil; at += damageStride {
			_, err = file.WriteAt([]byte{text[at] ^ 1}, int64(at))
		}
		require.NoError(d.b, errors.Join(err, file.Close()))
	}
}
