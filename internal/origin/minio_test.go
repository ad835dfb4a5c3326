//go:build e2e

package origin_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

func TestMinIOConforms(t *testing.T) {
	conform(t, func(t testing.TB) origintest.Storage { return origintest.NewBucket(t).Storage(t, "") })
}

func TestMinIOConformsUnderAPrefix(t *testing.T) {
	conform(t, func(t testing.TB) origintest.Storage {
		bucket := origintest.NewBucket(t)
		bucket.Storage(t, "").PutKeys("f", "in side2/f")
		return bucket.Storage(t, "in side/")
	})
}

func TestMinIOFolderMarkersAreNotWalked(t *testing.T) {
	s := origintest.NewBucket(t).Storage(t, "root/")
	s.Put("", nil)
	s.Put("dir/", nil)
	s.PutKeys("dir/f")
	assert.Equal(t, []string{"dir/f"}, walked(t, s, ""))
	assert.Equal(t, []string{"dir/", "dir/f"}, listAll(t, s, origin.Query{Limit: 1}, true))
}

func TestMinIORefusalIsNotAbsence(t *testing.T) {
	bucket := origintest.NewBucket(t)
	refused := origintest.OpenS3(t, "s3://"+bucket.Name, bucket.Endpoint, origintest.AnyKeys)
	_, err := refused.Stat(t.Context(), "f")
	require.ErrorContains(t, err, "403")
	assert.NotErrorIs(t, err, origin.ErrNotFound)
}
