package origin_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

// conform checks what every origin promises.
func conform(t *testing.T, newStorage func(testing.TB) origintest.Storage) {
	for name, check := range map[string]func(*testing.T, origintest.Storage){
		"stat, list and read agree":       statListAndReadAgree,
		"ranges":                          readsRanges,
		"absence":                         reportsAbsence,
		"a read is pinned to its version": pinsReads,
		"dot segments":                    refusesDotSegments,
		"listings":                        listsLikeTheModel,
		"walk":                            walksWholeFolders,
	} {
		t.Run(name, func(t *testing.T) { check(t, newStorage(t)) })
	}
}

func stat(t *testing.T, o origin.Origin, key string) origin.Object {
	t.Helper()
	object, err := o.Stat(t.Context(), key)
	require.NoError(t, err)
	return object
}

func read(t *testing.T, o origin.Origin, object origin.Object, offset, length int64) (string, error) {
	body, err := o.Read(t.Context(), object, offset, length)
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(body)
	return string(content), errors.Join(err, body.Close())
}

func walked(t *testing.T, o origin.Origin, folder string) (keys []string) {
	t.Helper()
	require.NoError(t, origin.Walk(t.Context(), o, folder, func(object origin.Object) error {
		keys = append(keys, object.Key)
		return nil
	}))
	return keys
}

func statListAndReadAgree(t *testing.T, s origintest.Storage) {
	s.PutKeys(origintest.AwkwardKeys...)
	page, err := s.List(t.Context(), origin.Query{})
	require.NoError(t, err)
	require.Len(t, page.Objects, len(origintest.AwkwardKeys))
	for i, key := range origintest.AwkwardKeys {
		listed, stated := page.Objects[i], stat(t, s, key)
		assert.Equal(t, key, listed.Key)
		assert.EqualValues(t, len(key), listed.Size)
		assert.Equal(t, listed.Size, stated.Size)
		assert.Equal(t, listed.Version, stated.Version)
		assert.NotContains(t, listed.Version, `"`)
		assert.WithinDuration(t, listed.Modified, stated.Modified, time.Second)
		assert.Nil(t, listed.Header)
		assert.NotNil(t, stated.Header)
		content, err := read(t, s, listed, 0, listed.Size)
		require.NoError(t, err)
		assert.Equal(t, key, content)
	}
}

func readsRanges(t *testing.T, s origintest.Storage) {
	const content = "0123456789"
	s.Put("f", []byte(content))
	object := stat(t, s, "f")
	for _, span := range [][2]int64{{0, 1}, {0, 10}, {3, 4}, {9, 1}} {
		got, err := read(t, s, object, span[0], span[1])
		require.NoError(t, err)
		assert.Equal(t, content[span[0]:span[0]+span[1]], got)
	}
	for _, span := range [][2]int64{{-1, 1}, {0, 0}, {0, 11}, {10, 1}} {
		_, err := read(t, s, object, span[0], span[1])
		assert.ErrorContains(t, err, "not within", span)
	}
	s.Put("empty", nil)
	assert.Zero(t, stat(t, s, "empty").Size)
}

func reportsAbsence(t *testing.T, s origintest.Storage) {
	s.PutKeys("dir/file")
	for _, key := range []string{"", "missing", "dir", "dir/", "dir/fil", "dir/file/", "dir/file/below"} {
		_, err := s.Stat(t.Context(), key)
		assert.ErrorIs(t, err, origin.ErrNotFound, key)
	}
}

func pinsReads(t *testing.T, s origintest.Storage) {
	s.Put("f", []byte("old"))
	old := stat(t, s, "f")
	_, err := read(t, s, old, 0, 1)
	require.NoError(t, err)

	s.Put("f", []byte("new"))
	current := stat(t, s, "f")
	assert.NotEqual(t, old.Version, current.Version)
	_, err = read(t, s, old, 1, 2)
	assert.ErrorIs(t, err, origin.ErrChanged)

	s.Put("f", []byte("x"))
	_, err = read(t, s, current, 2, 1)
	assert.ErrorIs(t, err, origin.ErrChanged, "shrunk")

	current = stat(t, s, "f")
	s.Delete("f")
	_, err = read(t, s, current, 0, 1)
	assert.ErrorIs(t, err, origin.ErrChanged, "deleted")
}

func refusesDotSegments(t *testing.T, s origintest.Storage) {
	s.PutKeys("a/f", "..f")
	object := stat(t, s, "..f")
	for _, key := range []string{"../f", "a/../a/f", "./a/f", "a/.."} {
		_, err := s.Stat(t.Context(), key)
		assert.ErrorIs(t, err, origin.ErrInvalidKey, key)
		object.Key = key
		_, err = read(t, s, object, 0, 1)
		assert.ErrorIs(t, err, origin.ErrInvalidKey, key)
		_, err = s.List(t.Context(), origin.Query{Prefix: key + "/"})
		assert.ErrorIs(t, err, origin.ErrInvalidKey, key)
	}
}

func listsLikeTheModel(t *testing.T, s origintest.Storage) {
	s.PutKeys(origintest.AwkwardKeys...)
	for _, prefix := range []string{"", "a", "a/", "a/b", "a/b/", "t/k=a", "t/k=a b/", "t/p=1", "none/"} {
		for _, delimiter := range []string{"", "/"} {
			for _, after := range []string{"", "a/", "a/c/d", "t/k=a+b/", "zz"} {
				for _, limit := range []int{0, 1, 3} {
					query := origin.Query{Prefix: prefix, Delimiter: delimiter, Cursor: origin.Cursor{After: after}, Limit: limit}
					want := modelListing(origintest.AwkwardKeys, query)
					assert.Equal(t, want, listAll(t, s, query, true), "%+v", query)
					assert.Equal(t, want, listAll(t, s, query, false), "%+v without tokens", query)
				}
			}
		}
	}
}

// modelListing returns the files and folders of a whole listing, in order.
func modelListing(keys []string, query origin.Query) (names []string) {
	for _, key := range keys {
		rest, ok := strings.CutPrefix(key, query.Prefix)
		if head, _, rolledUp := strings.Cut(rest, query.Delimiter); rolledUp && query.Delimiter != "" {
			key = query.Prefix + head + query.Delimiter
		}
		if ok && key > query.After {
			names = append(names, key)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func listAll(t *testing.T, o origin.Origin, query origin.Query, useTokens bool) (names []string) {
	t.Helper()
	for {
		page, err := o.List(t.Context(), query)
		require.NoError(t, err)
		if query.Limit > 0 {
			require.LessOrEqual(t, page.Len(), query.Limit)
		}
		onPage := slices.Clone(page.Folders)
		for _, object := range page.Objects {
			onPage = append(onPage, object.Key)
		}
		slices.Sort(onPage)
		if names = append(names, onPage...); page.Next == nil {
			return names
		}
		require.Greater(t, page.Next.After, query.After, "a page must make progress")
		if query.Cursor = *page.Next; !useTokens {
			query.Token = ""
		}
	}
}

func walksWholeFolders(t *testing.T, s origintest.Storage) {
	var inside []string
	for i := range origin.MaxPageEntries + 3 {
		inside = append(inside, fmt.Sprintf("p=1/%d/%04d", i/500, i))
	}
	s.PutKeys(inside...)
	s.PutKeys("p=10/f", "p=1.txt")
	assert.Equal(t, inside, walked(t, s, "p=1"))
	assert.Len(t, walked(t, s, ""), len(inside)+2)
	assert.Empty(t, walked(t, s, "p=2"))

	enough := errors.New("enough")
	assert.ErrorIs(t, origin.Walk(t.Context(), s, "", func(origin.Object) error { return enough }), enough)
}
