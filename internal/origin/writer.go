package origin

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/thermocline/thermocline/internal/lake"
)

// ErrExists refuses to write over a file.
var ErrExists = errors.New("the file exists")

// Writer is S3 or HDFS, for a command whose user named a place to write. No daemon uses it.
type Writer interface {
	Origin
	// Create makes a file and the folders above it. After any error but ErrExists, some of the file may be there.
	Create(ctx context.Context, key string, content *io.SectionReader) error
	// Remove deletes a file or an empty folder. One that is absent is no error.
	Remove(ctx context.Context, key string) error
}

func failedTo(action string, file lake.Location, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", action, file, err)
}
