package cachenode_test

import (
	"bytes"
	"context"
	"io"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
)

// liar is an origin that can give other bytes for the second page of "t/bad", under the same version.
type liar struct {
	*spy
	lies atomic.Bool
}

func (l *liar) Read(ctx context.Context, object origin.Object, offset, length int64) (io.ReadCloser, error) {
	body, err := l.spy.Read(ctx, object, offset, length)
	if err != nil || !l.lies.Load() || object.Key != "t/bad" || offset > page || offset+length <= page {
		return body, err
	}
	defer func() { _ = body.Close() }()
	content, err := io.ReadAll(body)
	content[page-offset] ^= 1
	return io.NopCloser(bytes.NewReader(content)), err
}

// verify returns the sum of the nodes' last reports, and their faults.
func (n *node) verify(location lake.Location) (sum nodeapi.Verified, faults []string) {
	require.NoError(n.t, n.admin.VerifyAll(n.t.Context(), location, func(v nodeapi.Verification) {
		if !v.Done {
			return
		}
		sum.Held, sum.Files, sum.Bytes, sum.ChangedFiles = sum.Held+v.Held, sum.Files+v.Files, sum.Bytes+v.Bytes, sum.ChangedFiles+v.ChangedFiles
		sum.DifferingPages, sum.Differing = sum.DifferingPages+v.DifferingPages, append(sum.Differing, v.Differing...)
		if sum.DamagedPages, sum.UnreadFiles = sum.DamagedPages+v.DamagedPages, sum.UnreadFiles+v.UnreadFiles; v.Fault != "" {
			faults = append(faults, v.Fault)
		}
	}))
	return sum, faults
}

func TestVerifyTellsAChangedFileFromAPageThatDiffers(t *testing.T) {
	o, content := &liar{spy: newSpy(t)}, randomBytes(1, 2*page+9)
	keys := []string{"t/good", "t/bad", "t/replaced", "t/deleted", "other/good"}
	c := newCluster(t, 3, func() nodeConfig { return admitAll(t, o) })
	n := c.nodes[0]
	o.lies.Store(true)
	for _, key := range keys {
		o.Put(key, content)
		require.Equal(t, "miss", n.get(key, "Range", "bytes=0-").cache())
	}
	o.lies.Store(false)
	o.Put("t/replaced", content[:7])
	o.Delete("t/deleted")
	assert.NotEqual(t, content, n.get("t/bad", "Range", "bytes=0-").body)

	size := int64(len(content))
	found, faults := n.verify(o.Root().Join("t"))
	assert.Empty(t, faults)
	assert.Equal(t, nodeapi.Verified{
		Held: 4 * size, Files: 2, Bytes: 2 * size, ChangedFiles: 2, DifferingPages: 1, Differing: []lake.Location{o.Root().Join("t/bad")},
	}, found)
	assert.Equal(t, 1, c.total("differing_pages_total"))
	n.expect("t/bad", content, "miss")
	n.expect("t/good", content, "hit")

	found, _ = n.verify("")
	assert.Equal(t, []int64{3, 0}, []int64{found.Files, found.DifferingPages})
	c.stop(2)
	_, faults = n.verify("")
	assert.Len(t, faults, 1)
}

func TestVerifyReadsOnlyWhatIsHeldAndDropsNothingInDoubt(t *testing.T) {
	s, content := newSpy(t), randomBytes(1, 20*page)
	s.Put("f", content)
	n := start(t, admitAll(t, s))
	for _, wanted := range []string{"bytes=0-9", "bytes=3145728-13631487"} {
		require.Equal(t, "miss", n.get("f", "Range", wanted).cache())
	}
	before := s.bytesRead.Load()
	found, _ := n.verify("")
	assert.Equal(t, nodeapi.Verified{Held: 11 * page, Files: 1, Bytes: 11 * page}, found)
	assert.EqualValues(t, 11*page, s.bytesRead.Load()-before)

	s.onRead(func(int64) error { return errInjected })
	found, faults := n.verify("")
	assert.Equal(t, nodeapi.Verified{Held: 11 * page, UnreadFiles: 1}, found)
	require.Len(t, faults, 1)
	assert.Contains(t, faults[0], errInjected.Error())
	assert.Equal(t, 11, n.metric("pages"))

	for location, want := range map[lake.Location]string{"s3://elsewhere/f": "is in none of the origins", "lake/f": "has no scheme"} {
		assert.ErrorContains(t, n.admin.VerifyAll(t.Context(), location, func(nodeapi.Verification) {}), want)
	}
}
