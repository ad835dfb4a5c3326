//go:build linux

package pagecache

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const (
	blockSize = 4 * kib
	shareSize = lakeSize / threads
)

var errChecksum = errors.New("a block fails its checksum")

// bare is the lake with no cache logic: a plain file for each thread, and checksums in memory.
type bare struct {
	files [threads]*os.File
	views [threads][]byte
	sums  []uint32
}

func barePath(dir string, share int) string { return filepath.Join(dir, fmt.Sprint("bare.", share)) }

// fillBare returns the seconds that writing the files took.
func fillBare(b *testing.B, dir string) float64 {
	require.NoError(b, os.MkdirAll(dir, 0o700))
	return inParallel(b, threads, func(share int) error {
		file, err := os.Create(barePath(dir, share))
		for written := 0; err == nil && written < shareSize; written += pageSize {
			_, err = file.Write(content)
		}
		return errors.Join(err, file.Close())
	})
}

func openBare(b *testing.B, dir string) *bare {
	s := &bare{sums: make([]uint32, lakeSize/blockSize)}
	for i := range s.sums {
		if s.sums[i] = s.sums[i%(pageSize/blockSize)]; i < pageSize/blockSize {
			s.sums[i] = crc32.ChecksumIEEE(content[i*blockSize:][:blockSize])
		}
	}
	for i := range threads {
		var err error
		s.files[i], err = os.Open(barePath(dir, i))
		require.NoError(b, err)
		require.NoError(b, unix.Fadvise(int(s.files[i].Fd()), 0, 0, unix.FADV_RANDOM))
		s.views[i], err = unix.Mmap(int(s.files[i].Fd()), 0, shareSize, unix.PROT_READ, unix.MAP_SHARED)
		require.NoError(b, err)
	}
	return s
}

func (s *bare) close(b *testing.B) {
	for i := range threads {
		require.NoError(b, errors.Join(unix.Munmap(s.views[i]), s.files[i].Close()))
	}
}

func (s *bare) advise(b *testing.B, advice int) {
	for _, view := range s.views {
		require.NoError(b, unix.Madvise(view, advice))
	}
}

// readMapped is the limit: it checks each block of a mapping, and copies it out.
func (s *bare) readMapped(p []byte, offset int64) error {
	for len(p) > 0 {
		skip := offset % blockSize
		block := s.views[offset/shareSize][offset%shareSize-skip:][:blockSize]
		if crc32.ChecksumIEEE(block) != s.sums[offset/blockSize] {
			return errChecksum
		}
		n := copy(p, block[skip:])
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

// pread checks nothing, so it is the most that a design without a mapping could reach.
func (s *bare) pread(p []byte, offset int64) error {
	_, err := s.files[offset/shareSize].ReadAt(p, offset%shareSize)
	return err
}
