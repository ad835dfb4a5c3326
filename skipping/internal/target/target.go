// Package target takes the files of a new table, so that no reader mistakes a part of them for the whole.
package target

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Target is a place that held no files. Its calls are made in this order, and only files are written side by side.
type Target interface {
	// SpillFolder is on this machine.
	SpillFolder() string
	// Begin takes the path of every partition, which is empty for a table that has none.
	Begin(ctx context.Context, folders []string) error
	// Create returns an empty file on this machine, for the caller to fill, to keep and then to close.
	Create(folder string, number int) (_ *os.File, keep func(context.Context) error, _ error)
	// Commit makes the table complete. If it fails, its error says what is left.
	Commit(ctx context.Context) error
	// Abandon takes the place of Commit, at any point, and removes what was written. It works on after the context's end.
	Abandon(ctx context.Context) error
}

func checkFolders(folders []string) error {
	for _, folder := range folders {
		if folder != "" && !filepath.IsLocal(folder) {
			return fmt.Errorf("the partition %q would lie outside the target", folder)
		}
	}
	return nil
}

func errInSource[Path ~string](path Path) error {
	return fmt.Errorf("%s lies in the source, which is never written to", path)
}

func errNotEmpty[Path ~string](path Path) error {
	return fmt.Errorf("%s is not empty, and nothing is ever overwritten", path)
}

func errNoFolder[Path ~string](path Path) error {
	return fmt.Errorf("%s exists, and is no folder", path)
}
