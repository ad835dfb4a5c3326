package alluxio_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/alluxio/alluxiotest"
	"github.com/thermocline/thermocline/internal/lake"
)

type files = map[string]alluxiotest.File

var awkwardNames = []string{"p=1", "p=10", "h=10%3A00", "h=10:00", "a b", "a+b", "a;b", "a", "a%3Fb", "a#b", "a%2Fb", "é=東京", "delete"}

func cached(length int) alluxiotest.File {
	return alluxiotest.File{Length: length, InAlluxioPercentage: 100}
}

func connect(t *testing.T, target alluxio.Target) *alluxio.Client {
	client := alluxio.New(target)
	t.Cleanup(client.Close)
	return client
}

func load(t *testing.T, client *alluxio.Client, location lake.Location) alluxio.Share {
	t.Helper()
	share, err := client.Load(t.Context(), location)
	require.NoError(t, err)
	return share
}

func TestTheFakeConforms(t *testing.T) {
	for _, version := range []string{"2.8.1", "2.9.0", "2.9.3"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			fake := alluxiotest.NewFake(t)
			fake.Change(func(s *alluxiotest.Settings) { s.Version = version })
			conform(t, fake.Server)
		})
	}
}

// conform holds for every Alluxio. Its first part shows the traps, and the second that the client avoids them.
func conform(t *testing.T, server alluxiotest.Server) {
	t.Run("traps", func(t *testing.T) { traps(t, server) })
	t.Run("loads", func(t *testing.T) { loads(t, server) })
	t.Run("evictions", func(t *testing.T) { evictions(t, server) })
	t.Run("probes", func(t *testing.T) { probes(t, server) })
}

func traps(t *testing.T, server alluxiotest.Server) {
	imported := func(t *testing.T, mount string) alluxiotest.Table {
		table := server.NewTable(t, mount)
		table.Put("p=1/f", "one")
		server.Post(t, table.Path, "list-status", `{"recursive":true}`)
		require.Len(t, server.Files(t, table.Path), 1)
		return table
	}
	t.Run("a delete without the flag erases a writable under-store", func(t *testing.T) {
		table := imported(t, "/scratch")
		status, _ := server.Post(t, table.Path+"/p=1", "delete", `{"recursive":true}`)
		assert.Equal(t, http.StatusOK, status)
		assert.NoDirExists(t, table.Folder+"/p=1")
	})
	t.Run("a read-only mount refuses it", func(t *testing.T) {
		table := imported(t, "/lake")
		status, reply := server.Post(t, table.Path+"/p=1", "delete", `{"recursive":true}`)
		assert.Equal(t, http.StatusInternalServerError, status)
		assert.Contains(t, reply, "PERMISSION_DENIED")
		assert.FileExists(t, table.Folder+"/p=1/f")
	})
	t.Run("a misspelt flag is refused", func(t *testing.T) {
		table := imported(t, "/scratch")
		status, _ := server.Post(t, table.Path+"/p=1", "delete", `{"recursive":true,"alluxioonly":true}`)
		assert.Equal(t, http.StatusBadRequest, status)
		assert.FileExists(t, table.Folder+"/p=1/f")
	})
	t.Run("changes are never noticed", func(t *testing.T) {
		table := imported(t, "/lake")
		table.Put("p=1/f", "longer")
		table.Put("p=1/g", "new")
		server.Post(t, table.Path, "list-status", `{"recursive":true}`)
		assert.Equal(t, files{"p=1/f": {Length: 3}}, server.Files(t, table.Path))
	})
	t.Run("a plain delete hides the folder from its parent's listing, until a look imports it", func(t *testing.T) {
		table := imported(t, "/lake")
		server.Post(t, table.Path+"/p=1", "delete", `{"recursive":true,"alluxioOnly":true}`)
		_, reply := server.Post(t, table.Path, "list-status", `{}`)
		assert.JSONEq(t, `[]`, reply)
		_, reply = server.Post(t, table.Path+"/p=1", "exists", `{}`)
		assert.JSONEq(t, `true`, reply)
	})
	t.Run("a question mark cuts a path, and hides a file", func(t *testing.T) {
		table := server.NewTable(t, "/lake")
		table.Put("p/f", "one")
		table.Put("p/g?h", "one")
		_, reply := server.Post(t, table.Path+"/p?q", "list-status", `{}`)
		assert.Contains(t, reply, "/p/f")
		assert.Equal(t, files{"p/f": {Length: 3}}, server.Files(t, table.Path))
	})
}

func loads(t *testing.T, server alluxiotest.Server) {
	client := connect(t, server.Target)
	t.Run("every data file is cached", func(t *testing.T) {
		const big = 2<<20 + 1 // three blocks in the lab
		table := server.NewTable(t, "/scratch/inner")
		for path, content := range map[string]string{"p=1/big": strings.Repeat("x", big), "p=1/sub/f": "one", "p=1/empty": "", "p=1/_tmp/f": "no", "p=10/f": "ten"} {
			table.Put(path, content)
		}
		want := alluxio.Share{Files: 3, Bytes: big + 3, CachedBytes: big + 3}
		assert.Equal(t, want, load(t, client, table.Location("p=1")))
		assert.Equal(t, files{"p=1/big": cached(big), "p=1/sub/f": cached(3), "p=1/empty": cached(0), "p=1/_tmp/f": {Length: 2}}, server.Files(t, table.Path))
		share, err := client.Cached(t.Context(), table.Location("p=1"))
		assert.NoError(t, err)
		assert.Equal(t, want, share)
	})
	t.Run("metadata imported earlier is not trusted", func(t *testing.T) {
		table := server.NewTable(t, "/lake")
		assert.Zero(t, load(t, client, table.Location("p=1")), "and Alluxio remembers the absence")
		table.Put("p=1/changed", "one")
		table.Put("p=1/sub/removed", "one")
		load(t, client, table.Location("p=1"))
		table.Put("p=1/changed", "longer")
		table.Put("p=1/sub/added", "new")
		require.NoError(t, os.Remove(table.Folder+"/p=1/sub/removed"))
		load(t, client, table.Location("p=1"))
		assert.Equal(t, files{"p=1/changed": cached(6), "p=1/sub/added": cached(3)}, server.Files(t, table.Path))
	})
	t.Run("measuring imports nothing", func(t *testing.T) {
		table := server.NewTable(t, "/lake")
		table.Put("f", "one")
		share, err := client.Cached(t.Context(), table.Location(""))
		assert.NoError(t, err)
		assert.Zero(t, share)
		assert.Empty(t, server.Files(t, table.Path))
	})
}

func evictions(t *testing.T, server alluxiotest.Server) {
	client := connect(t, server.Target)
	t.Run("each awkward name goes alone, and the under-store stays", func(t *testing.T) {
		table, want := server.NewTable(t, "/lake"), files{}
		for _, name := range awkwardNames {
			table.Put(name+"/"+name, name)
			want[name+"/"+name] = cached(len(name))
		}
		table.Put("a?b/f", "beside a")
		stored := table.Stored()
		for _, name := range awkwardNames {
			assert.EqualValues(t, len(name), load(t, client, table.Location(name)).CachedBytes, name)
		}
		assert.ErrorIs(t, client.Evict(t.Context(), table.Location("a?b")), alluxio.ErrNotServed)
		for _, name := range awkwardNames {
			require.Equal(t, want, server.Files(t, table.Path))
			require.NoError(t, client.Evict(t.Context(), table.Location(name)))
			delete(want, name+"/"+name)
		}
		assert.Empty(t, server.Files(t, table.Path))
		assert.NoError(t, client.Evict(t.Context(), table.Location("never-seen")))
		assert.Equal(t, stored, table.Stored())
	})
	t.Run("a reader of the parent still finds the folder, with its new files", func(t *testing.T) {
		table := server.NewTable(t, "/lake")
		table.Put("p=1/f", "one")
		server.Post(t, table.Path, "list-status", `{"recursive":true}`)
		table.Put("p=1/f", "longer")
		require.NoError(t, client.Evict(t.Context(), table.Location("p=1")))
		server.Post(t, table.Path, "list-status", `{"recursive":true}`)
		assert.Equal(t, files{"p=1/f": {Length: 6}}, server.Files(t, table.Path))
	})
	t.Run("a writable mount is left alone", func(t *testing.T) {
		table := server.NewTable(t, "/scratch")
		table.Put("f", "one")
		server.Post(t, table.Path, "list-status", `{}`)
		assert.ErrorIs(t, client.Evict(t.Context(), table.Location("")), alluxio.ErrNotServed)
		_, err := client.Load(t.Context(), table.Location(""))
		assert.ErrorIs(t, err, alluxio.ErrNotServed)
		assert.Equal(t, files{"f": {Length: 3}}, server.Files(t, table.Path))
	})
	t.Run("a mount's root is emptied, and stays mounted", func(t *testing.T) {
		table := server.NewTable(t, "/scratch/inner")
		table.Put("f", "one")
		root := lake.Location("file://" + filepath.Dir(table.Folder))
		_, err := client.Load(t.Context(), root)
		assert.ErrorIs(t, err, alluxio.ErrNotServed)
		load(t, client, table.Location(""))
		require.NoError(t, client.Evict(t.Context(), root))
		assert.Empty(t, server.Files(t, table.Path))
		assert.EqualValues(t, 3, load(t, client, table.Location("")).CachedBytes)
	})
}

func probes(t *testing.T, server alluxiotest.Server) {
	t.Run("only read-only mounts are offered", func(t *testing.T) {
		state, err := connect(t, server.Target).Probe(t.Context())
		require.NoError(t, err)
		origin, root := lake.Location("file://"+server.Folder), server.Target.Address
		assert.Subset(t, state.Mounts, []lake.Mount{{Origin: origin + "/lake", Address: root + "/lake"}, {Origin: origin + "/inner", Address: root + "/scratch/inner"}})
		assert.NotContains(t, state.Mounts, lake.Mount{Origin: origin + "/scratch", Address: root + "/scratch"})
		assert.Contains(t, strings.Join(state.Warnings, "\n"), "/scratch is not used, since it is writable")
		assert.EqualValues(t, 1<<30, state.CapacityBytes)
		assert.True(t, state.CanLoad)
	})
	t.Run("servers that do not answer are passed over", func(t *testing.T) {
		standby := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
		defer standby.Close()
		target := server.Target
		for _, servers := range []*[]string{&target.Masters, &target.JobMasters, &target.Proxies} {
			*servers = []string{standby.URL, (*servers)[0]}
		}
		table, client := server.NewTable(t, "/lake"), connect(t, target)
		table.Put("f", "one")
		assert.EqualValues(t, 3, load(t, client, table.Location("")).CachedBytes)
		require.NoError(t, client.Evict(t.Context(), table.Location("")))
		assert.Empty(t, server.Files(t, table.Path))
	})
	t.Run("a wrong port is named", func(t *testing.T) {
		target := server.Target
		target.Masters = target.Proxies
		_, err := connect(t, target).Probe(t.Context())
		assert.ErrorContains(t, err, "is that the right port?")
	})
	if server.MuteProxy == "" {
		return
	}
	t.Run("the proxy that does nothing is found out", func(t *testing.T) {
		target := server.Target
		target.Proxies = []string{server.MuteProxy}
		assert.ErrorContains(t, connect(t, target).Evict(t.Context(), "s3://lake/t"), "set alluxio.proxy.s3.v2.version.enabled=false")
		target.Proxies = append(target.Proxies, server.Target.Proxies...)
		state, err := connect(t, target).Probe(t.Context())
		require.NoError(t, err)
		assert.Equal(t, server.Target.Proxies, state.Proxies)
		assert.Contains(t, state.Warnings[0], "answers 200 and does nothing")
	})
}
