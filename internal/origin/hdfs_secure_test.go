//go:build e2e

package origin_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/origin"
)

// secureHDFS is written to by Hadoop's own client, and read as a user without privileges.
type secureHDFS struct{ *lab.SecureHDFS }

func TestSecureHDFS(t *testing.T) {
	c := secureHDFS{lab.StartSecureHDFS(t)}
	useKerberos(t, c.file("krb5.conf"), c.file("cache.keytab"), c.file("no.tickets"))
	t.Run("keytab", c.readsWithAKeytab)
	t.Run("tickets that expire", c.outlivesItsTickets)
	t.Run("no Kerberos", c.needsKerberos)
	t.Run("permissions", c.tellsRefusalFromAbsence)
	t.Run("viewfs", c.followsTheMountTable)
	t.Run("erasure coding", c.refusesErasureCoding)
	t.Run("encryption zones", c.neverServesCiphertext)
	t.Run("writes", c.writesWhatHadoopReads)
	t.Run("an open file", c.readsAnOpenFile)
	t.Run("snapshots", c.readsASnapshot)
	t.Run("bit rot", c.checksReplicas)
	t.Run("failover and restart", c.followsTheActiveNameNode)
}

func (c secureHDFS) file(name string) string { return filepath.Join(c.Dir, name) }

func (c secureHDFS) open(t *testing.T, address string) origin.Origin {
	opened, err := origin.Open(t.Context(), address, origin.Options{HadoopConf: c.file("conf")})
	require.NoError(t, err)
	return opened
}

func (c secureHDFS) local(t *testing.T, content []byte) string {
	require.NoError(t, os.WriteFile(c.file("upload"), content, 0o600))
	return c.file("upload")
}

func (c secureHDFS) put(t *testing.T, name string, content []byte) {
	c.Run(t, "dfs", "-mkdir", "-p", name[:strings.LastIndexByte(name, '/')])
	c.Run(t, "dfs", "-put", "-d", c.local(t, content), name)
}

func (c secureHDFS) readsWithAKeytab(t *testing.T) {
	content := noise(1, 2*block+500)
	c.put(t, "/plain/f", content)
	o := c.open(t, "hdfs://secure/plain")
	assertHolds(t, o, "f", content)
	assert.False(t, stat(t, o, "f").Encrypted)
	assert.Equal(t, []string{"f"}, walked(t, o, ""))

	t.Setenv("KRB5PRINCIPAL", "nobody")
	_, err := origin.Open(t.Context(), "hdfs://secure", origin.Options{HadoopConf: c.file("conf")})
	assert.ErrorContains(t, err, "no key for nobody")
}

// An open stream keeps its connection, so the next call has to make one, and needs a ticket.
func (c secureHDFS) outlivesItsTickets(t *testing.T) {
	const briefLife = 4 * time.Second
	c.put(t, "/tickets/f", noise(2, 2*block))
	kinit := func(keytab, principal string) {
		output, err := exec.Command(c.file("kinit"), "-k", "-t", c.file(keytab), principal).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	useKerberos(t, c.file("krb5.conf"), c.file("brief.keytab"), c.file("no.tickets"))
	withKeytab := c.open(t, "hdfs://secure/tickets")
	object := stat(t, withKeytab, "f")
	body, err := withKeytab.Read(t.Context(), object, 0, object.Size)
	require.NoError(t, err)
	defer func() { require.NoError(t, body.Close()) }()

	useKerberos(t, c.file("krb5.conf"), "", "FILE:"+c.file("tickets"))
	withCache := c.open(t, "hdfs://secure/tickets")
	kinit("brief.keytab", "brief")
	time.Sleep(briefLife + time.Second)
	stat(t, withKeytab, "f")
	assertFaults(t, withCache, "f", "expired")
	kinit("cache.keytab", "cache/localhost")
	assertHolds(t, withCache, "f", noise(2, 2*block))
}

func (c secureHDFS) needsKerberos(t *testing.T) {
	settings, err := os.ReadFile(c.file("conf/hdfs-site.xml"))
	require.NoError(t, err)
	_, rest, _ := strings.Cut(string(settings), "rpc-address.secure.nn1</name><value>")
	address, _, _ := strings.Cut(rest, "<")
	assertFaults(t, openHDFS(t, "hdfs://"+address), "f", "hadoop.security.authentication")
}

func (c secureHDFS) tellsRefusalFromAbsence(t *testing.T) {
	for _, key := range []string{"open/f", "shut/dir/f", "secret"} {
		c.put(t, "/guarded/"+key, []byte(key))
	}
	c.Run(t, "dfs", "-chmod", "700", "/guarded/shut", "/guarded/secret")
	o := c.open(t, "hdfs://secure/guarded")
	assertFaults(t, o, "shut/dir/f", "permission denied")
	_, err := read(t, o, stat(t, o, "secret"), 0, 1)
	assert.ErrorContains(t, err, "Permission denied")
	_, err = o.List(t.Context(), origin.Query{})
	assert.ErrorIs(t, err, fs.ErrPermission)

	for _, key := range []string{"open/g", "open/f/below", "open/f/far/below", "open/a:b", "open/.snapshot", "open/.snapshot/s/f"} {
		_, err := o.Stat(t.Context(), key)
		assert.ErrorIs(t, err, origin.ErrNotFound, key)
		assert.Empty(t, walked(t, o, key))
	}
}

func (c secureHDFS) followsTheMountTable(t *testing.T) {
	keys := []string{"archive/sales/f", "logs/app/f", "logs/web/f", "logs/website/f", "sales/f", "sales2/f"}
	c.Run(t, "dfs", "-mkdir", "-p", "/mounted/one", "/mounted/two", "/mounted/three", "/mounted/rest/logs")
	for _, key := range keys {
		c.put(t, "viewfs://lake/"+key, []byte(key))
	}
	o := c.open(t, "viewfs://lake/")
	assert.Equal(t, keys, walked(t, o, ""))
	assert.Equal(t, []string{"archive/", "logs/", "sales/", "sales2/"}, listAll(t, o, origin.Query{Delimiter: "/"}, true))
	for _, key := range keys {
		assertHolds(t, o, key, []byte(key))
	}
	assert.Equal(t, []string{"app/f", "web/f", "website/f"}, walked(t, c.open(t, "viewfs://lake/logs"), ""))
}

func (c secureHDFS) refusesErasureCoding(t *testing.T) {
	const policy = "XOR-2-1-1024k"
	c.put(t, "/striped/replicated", []byte("older than the policy"))
	c.Run(t, "ec", "-enablePolicy", "-policy", policy)
	c.Run(t, "ec", "-setPolicy", "-path", "/striped", "-policy", policy)
	c.put(t, "/striped/f", noise(3, 3*block))
	o := c.open(t, "hdfs://secure/striped")
	assert.Equal(t, []string{"f", "replicated"}, walked(t, o, ""))
	_, err := read(t, o, stat(t, o, "f"), 0, 10)
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	assert.ErrorContains(t, err, "hdfs://secure/striped/f: it is erasure-coded")
	assertHolds(t, o, "replicated", []byte("older than the policy"))
}

func (c secureHDFS) neverServesCiphertext(t *testing.T) {
	content := noise(4, 2*block+500)
	for key, bits := range map[string]string{"granted": "128", "withheld": "128", "long": "256"} {
		c.Run(t, "key", "create", key, "-size", bits)
		c.Run(t, "dfs", "-mkdir", "-p", "/zones/"+key)
		c.Run(t, "crypto", "-createZone", "-keyName", key, "-path", "/zones/"+key)
		c.put(t, "/zones/"+key+"/f", content)
	}
	o := c.open(t, "hdfs://secure")
	page, err := o.List(t.Context(), origin.Query{Prefix: "zones/"})
	require.NoError(t, err)
	require.Len(t, page.Objects, 3)
	for _, listed := range page.Objects {
		assert.True(t, listed.Encrypted)
		assert.True(t, stat(t, o, listed.Key).Encrypted)
	}
	assertHolds(t, o, "zones/granted/f", content)
	for key, words := range map[string]string{"zones/withheld/f": "not authorized", "zones/long/f": "key size"} {
		_, err = read(t, o, stat(t, o, key), 0, 1)
		assert.ErrorContains(t, err, key+": it is in an encryption zone")
		assert.ErrorContains(t, err, words)
		assert.Empty(t, walked(t, o, key))
	}
	_, err = o.Stat(t.Context(), ".reserved/raw/zones/granted/f")
	assert.ErrorIs(t, err, origin.ErrNotFound)
	assert.Empty(t, walked(t, o, ".reserved/raw"))
}

// It writes into the zones and the striped folder that the tests before it made.
func (c secureHDFS) writesWhatHadoopReads(t *testing.T) {
	c.Run(t, "dfs", "-chmod", "777", "/plain", "/zones/granted", "/striped", "/mounted/rest/logs")
	content := noise(7, 2*block+500)
	for _, folder := range []string{"hdfs://secure/plain", "hdfs://secure/zones/granted", "viewfs://lake/logs"} {
		require.NoError(t, create(t, c.open(t, folder), "new/f", content))
		c.Run(t, "dfs", "-get", "-f", folder+"/new/f", c.file("download"))
		got, err := os.ReadFile(c.file("download"))
		require.NoError(t, err)
		assert.True(t, bytes.Equal(content, got), folder)
	}
	assert.ErrorContains(t, create(t, c.open(t, "hdfs://secure/striped"), "new", content), "its folder is erasure-coded")
	assert.ErrorContains(t, create(t, c.open(t, "hdfs://secure/guarded"), "new", content), "ermission denied")
}

func (c secureHDFS) readsAnOpenFile(t *testing.T) {
	content := noise(5, block+700)
	c.Run(t, "leave-open", c.local(t, content), "/open/f")
	assertHolds(t, c.open(t, "hdfs://secure/open"), "f", content)
}

func (c secureHDFS) readsASnapshot(t *testing.T) {
	c.put(t, "/kept/f", []byte("the old content"))
	c.Run(t, "dfsadmin", "-allowSnapshot", "/kept")
	c.Run(t, "dfs", "-createSnapshot", "/kept", "s")
	c.Run(t, "dfs", "-rm", "/kept/f")
	assertHolds(t, c.open(t, "hdfs://secure/kept/.snapshot/s"), "f", []byte("the old content"))
}

func (c secureHDFS) checksReplicas(t *testing.T) {
	content := noise(6, 100_000)
	c.put(t, "/rotten/f", content)
	c.Run(t, "dfs", "-setrep", "-w", "3", "/rotten/f")
	var replicas []string
	require.NoError(t, fs.WalkDir(os.DirFS(c.Dir), ".", func(name string, entry fs.DirEntry, _ error) error {
		if stored, _ := os.ReadFile(c.file(name)); strings.HasPrefix(entry.Name(), "blk_") && bytes.Equal(stored, content) {
			replicas = append(replicas, c.file(name))
		}
		return nil
	}))
	require.Len(t, replicas, 3)
	rotten := bytes.Clone(content)
	rotten[50_000]++
	o := c.open(t, "hdfs://secure/rotten")
	for _, replica := range replicas {
		assertHolds(t, o, "f", content)
		require.NoError(t, os.WriteFile(replica, rotten, 0o600))
	}
	_, err := read(t, o, stat(t, o, "f"), 0, int64(len(content)))
	assert.ErrorContains(t, err, "checksum")
}

func (c secureHDFS) followsTheActiveNameNode(t *testing.T) {
	content := noise(7, 3*block)
	c.put(t, "/moving/f", content)
	o := c.open(t, "hdfs://secure/moving")
	// Each change comes in the middle of a stream, with an idle connection in the pool.
	across := func(change func()) {
		body, err := o.Read(t.Context(), stat(t, o, "f"), 0, 3*block)
		require.NoError(t, err)
		stat(t, o, "f")
		change()
		got, err := io.ReadAll(body)
		require.NoError(t, errors.Join(err, body.Close()))
		assert.True(t, bytes.Equal(content, got))
		assert.Equal(t, []string{"f"}, walked(t, o, ""))
	}
	across(func() {
		c.Run(t, "haadmin", "-transitionToStandby", "nn1")
		var call sync.WaitGroup
		call.Go(func() {
			_, err := o.Stat(t.Context(), "f")
			assert.NoError(t, err, "a call made while neither is active waits")
		})
		c.Run(t, "haadmin", "-transitionToActive", "nn2")
		call.Wait()
	})
	across(func() {
		c.Run(t, "stop", "nn2")
		c.Run(t, "haadmin", "-transitionToActive", "--forceactive", "nn1")
	})
	across(func() {
		c.Run(t, "stop", "nn1")
		c.Run(t, "start", "nn1")
		c.Run(t, "await", "nn1")
		c.Run(t, "haadmin", "-transitionToActive", "--forceactive", "nn1")
	})
}
