//go:build e2e

package origin_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

func create(t *testing.T, o origin.Origin, key string, content []byte) error {
	return o.(origin.Writer).Create(t.Context(), key, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))))
}

func TestAWriterNeverWritesOverAFile(t *testing.T) {
	for name, storage := range map[string]origintest.Storage{"s3": origintest.NewBucket(t).Storage(t, "in side/"), "hdfs": origintest.NewHDFSFolder(t).Storage(t)} {
		t.Run(name, func(t *testing.T) {
			content := noise(1, 17<<20)
			require.NoError(t, create(t, storage.Origin, "large", content))
			assert.ErrorIs(t, create(t, storage.Origin, "large", []byte("other")), origin.ErrExists)
			assertHolds(t, storage, "large", content)
			assert.Error(t, create(t, storage.Origin, "a/../b", []byte("other")))

			for _, key := range origintest.AwkwardKeys {
				require.NoError(t, create(t, storage.Origin, key, []byte(key)))
			}
			for _, key := range []string{"large", "absent"} {
				require.NoError(t, storage.Origin.(origin.Writer).Remove(t.Context(), key))
			}
			assert.Equal(t, origintest.AwkwardKeys, walked(t, storage, ""))
		})
	}
}
