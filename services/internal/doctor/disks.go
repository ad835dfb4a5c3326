package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// checkDisks gives up on a disk that hangs, since no system call heeds the context.
func (d Doctor) checkDisks(ctx context.Context) findings {
	done := make(chan findings, 1)
	go func() { done <- d.measureDisks() }()
	select {
	case found := <-done:
		return found
	case <-ctx.Done():
		return failed("disks", "Look in the kernel's log for a failing disk.", "one does not answer")
	}
}

func (d Doctor) measureDisks() (found findings) {
	promised := map[uint64]int64{} // by device, to the folders before
	for _, disk := range d.Disks {
		name := "disk " + disk.Path
		space, err := measure(disk.Path)
		if err != nil {
			found = append(found, failed(name, "Mount the disk, and let the daemon's user write to the folder.", "%v", err)...)
			continue
		}
		room := max(space.free-promised[space.device], 0) + space.held
		promised[space.device] += max(disk.Capacity-space.held, 0)
		if room < disk.Capacity {
			found = append(found, failed(name, "Free some space, or lower the size in --disk.", "it is too small: there is room for %s of %s", size(room), size(disk.Capacity))...)
		} else {
			found = append(found, ok(name, "there is room for %s, of which %s is asked", size(room), size(disk.Capacity))...)
		}
	}
	return found
}

type space struct {
	device uint64
	// held is what the folder's own files take, which is room for the cache too.
	free, held int64
}

// measure takes, for a folder that the node has yet to make, the nearest one above it.
func measure(folder string) (space, error) {
	existing := filepath.Clean(folder)
	info, err := os.Stat(existing)
	for errors.Is(err, fs.ErrNotExist) && existing != filepath.Dir(existing) {
		existing = filepath.Dir(existing)
		info, err = os.Stat(existing)
	}
	if err != nil {
		return space{}, err
	}
	if !info.IsDir() {
		return space{}, fmt.Errorf("%s is no folder", existing)
	}
	var volume unix.Statfs_t
	if err := errors.Join(unix.Access(existing, unix.W_OK), unix.Statfs(existing, &volume)); err != nil {
		return space{}, fmt.Errorf("%s cannot be written: %w", existing, err)
	}
	measured := space{device: uint64(info.Sys().(*syscall.Stat_t).Dev), free: int64(volume.Bavail) * int64(volume.Bsize)} //nolint:unconvert // the types differ by system
	entries, _ := os.ReadDir(folder)                                                                                      // none before the first start
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			measured.held += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
	}
	return measured, nil
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
