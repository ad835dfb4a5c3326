// Package progress shows how far a long command has come, on a terminal only.
package progress

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Shows reports whether a bar can be seen.
func Shows(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// Bar counts up to a total, or without an end if that is negative. Finish erases it.
func Bar(out io.Writer, label string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, append([]progressbar.Option{
		progressbar.OptionSetVisibility(Shows(out)), progressbar.OptionSetWriter(out),
		progressbar.OptionSetDescription(label), progressbar.OptionShowCount(), progressbar.OptionThrottle(100 * time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish(),
	}, options...)...)
}
