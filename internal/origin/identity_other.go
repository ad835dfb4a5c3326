//go:build !linux && !darwin

package origin

import (
	"io/fs"
	"time"
)

// fileIdentity has only the modification time here, so a rewrite that keeps it and the size is missed.
func fileIdentity(info fs.FileInfo) (inode uint64, changed time.Time) { return 0, info.ModTime() }
