package target_test

import (
	"context"
	"errors"
	"io"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/skipping/internal/target"
)

// store lets a folder stand in for S3.
type store struct {
	origintest.Storage
	// repeats sends each write twice, as a client does that gets no answer.
	repeats bool
	// fault, if set, takes the place of a write.
	fault func() error
}

func (s store) Create(ctx context.Context, key string, content *io.SectionReader) error {
	if s.fault != nil {
		return s.fault()
	}
	if _, err := s.Stat(ctx, key); err == nil {
		return origin.ErrExists
	}
	all, err := io.ReadAll(content)
	if s.Put(key, all); s.repeats {
		return origin.ErrExists
	}
	return err
}

func (s store) Remove(ctx context.Context, key string) error {
	if _, err := s.Stat(ctx, key); err == nil {
		s.Delete(key)
	}
	return nil
}

func (s store) open(t *testing.T) target.Target {
	to, err := target.Remote(t.Context(), s, "copy", t.TempDir(), target.Source{Location: "s3://lake/source"})
	require.NoError(t, err)
	return to
}

func (s store) keys(t *testing.T) (keys []string) {
	require.NoError(t, origin.Walk(t.Context(), s, "", func(object origin.Object) error {
		keys = append(keys, object.Key)
		return nil
	}))
	return keys
}

var markers = []string{"copy/UNFINISHED-REWRITE.parquet", "copy/dt=1/UNFINISHED-REWRITE.parquet"}

func TestAWriteThatMeetsItselfIsNoFailure(t *testing.T) {
	s := store{Storage: origintest.Folder(t), repeats: true}
	to := s.open(t)
	require.NoError(t, to.Begin(t.Context(), []string{"dt=1"}))
	require.NoError(t, add(t, to, "dt=1", "rows"))
	require.NoError(t, to.Commit(t.Context()))
	require.Len(t, s.keys(t), 1)
	assert.Regexp(t, `^part-00000-\w+\.parquet$`, path.Base(s.keys(t)[0]))
}

func TestARunThatWasTakenForDeadLeavesTheNextOnesMarkers(t *testing.T) {
	s := store{Storage: origintest.Folder(t)}
	first := s.open(t)
	require.NoError(t, first.Begin(t.Context(), []string{"dt=1"}))
	require.NoError(t, add(t, first, "dt=1", "rows"))
	for _, key := range s.keys(t) {
		s.Delete(key)
	}
	require.NoError(t, s.open(t).Begin(t.Context(), []string{"dt=1"}))
	assert.ErrorContains(t, first.Commit(t.Context()), "something else removed")
	assert.Equal(t, markers, s.keys(t))
}

func TestARunWhoseClaimFailedLeavesItsRivalsMarkers(t *testing.T) {
	s, slowDown := store{Storage: origintest.Folder(t)}, errors.New("slow down")
	to := store{Storage: s.Storage, fault: func() error {
		require.NoError(t, s.open(t).Begin(t.Context(), []string{"dt=1"}))
		return slowDown
	}}.open(t)
	require.ErrorIs(t, to.Begin(t.Context(), []string{"dt=1"}), slowDown)
	require.NoError(t, to.Abandon(t.Context()))
	assert.Equal(t, markers, s.keys(t))
}
