package origin_test

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

func openHDFS(t testing.TB, address string, properties ...string) origin.Origin {
	t.Helper()
	opened, err := origin.Open(t.Context(), address, origin.Options{HadoopConf: origintest.HadoopConf(t, properties...)})
	require.NoError(t, err)
	return opened
}

// serveTCP handles each connection to a new loopback port, and closes them all with the test.
func serveTCP(t *testing.T, handle func(net.Conn)) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { _ = conn.Close() })
			go func() {
				handle(conn)
				_ = conn.Close()
			}()
		}
	}()
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func neverAnswer(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// assertFaults checks that every call fails, and that none says anything about the file.
func assertFaults(t *testing.T, o origin.Origin, key, words string) {
	t.Helper()
	var calls sync.WaitGroup
	check := func(err error) {
		assert.ErrorContains(t, err, words)
		assert.NotErrorIs(t, err, origin.ErrNotFound)
		assert.NotErrorIs(t, err, origin.ErrChanged)
	}
	calls.Go(func() { _, err := o.Stat(t.Context(), key); check(err) })
	calls.Go(func() { _, err := o.List(t.Context(), origin.Query{Prefix: key}); check(err) })
	calls.Go(func() { _, err := read(t, o, origin.Object{Key: key, Size: 1, Version: "1-1-1"}, 0, 1); check(err) })
	calls.Wait()
}

func TestHDFSFaultsAreNotAbsence(t *testing.T) {
	for name, handle := range map[string]func(net.Conn){
		"hangs up": func(net.Conn) {},
		"hangs":    neverAnswer,
		"babbles": func(conn net.Conn) {
			_, _ = conn.Write([]byte("\x00\x00\x00\x04\xff\xff\xff\x7f"))
			neverAnswer(conn)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := serveTCP(t, handle)
			assertFaults(t, openHDFS(t, "hdfs://"+address+"/dir", "ipc.client.rpc-timeout.ms=50"), "f", address)
		})
	}
}

func TestHDFSCallEndsWithItsContextAndHangsUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	hungUp := make(chan struct{})
	address := serveTCP(t, func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 1))
		cancel()
		neverAnswer(conn)
		close(hungUp)
	})
	_, err := openHDFS(t, "hdfs://"+address, "ipc.client.rpc-timeout.ms=86400000").Stat(ctx, "f")
	assert.ErrorIs(t, err, context.Canceled)
	<-hungUp
}

func TestHDFSOpensWithoutAServer(t *testing.T) {
	properties := []string{
		"fs.defaultFS=hdfs://127.0.0.1:1", "fs.viewfs.mounttable.default.link./a=hdfs:///b",
		"fs.viewfs.mounttable.default.link./cloud=s3a://bucket",
	}
	for address, root := range map[string]string{
		"hdfs://127.0.0.1:1/dir/": "hdfs://127.0.0.1:1/dir", "hdfs:///dir": "hdfs://127.0.0.1:1/dir", "viewfs:///a/c": "viewfs:///a/c",
	} {
		assert.EqualValues(t, root, openHDFS(t, address, properties...).Root())
	}
}

func TestHDFSOpenNamesWhatIsWrong(t *testing.T) {
	const mount = "fs.viewfs.mounttable.t.link./a="
	for _, c := range [][3]string{
		{"hdfs://127.0.0.1:port", "", "neither a name service nor a host"},
		{"hdfs:///dir", "", "fs.defaultFS is not set"},
		{"hdfs://127.0.0.1:1/a/../b", "", "not a path"},
		{"hdfs://127.0.0.1:1/.reserved/raw", "", "reserves"},
		{"hdfs://ns", "dfs.ha.namenodes.ns=a", "dfs.namenode.rpc-address.ns.a is not set"},
		{"hdfs://127.0.0.1:1", "hadoop.security.authentication=ldap", "not simple or kerberos"},
		{"hdfs://127.0.0.1:1", "dfs.client.socket-timeout=soon", "not a number"},
		{"viewfs://t", "", "fs.viewfs.mounttable.t.link.* is not set"},
		{"viewfs://t/b", mount + "hdfs://127.0.0.1:1", "nothing is mounted"},
		{"viewfs://t", mount + "s3a://bucket", "viewfs://t/a is mounted from s3://bucket"},
		{"viewfs://t", mount + "hdfs://127.0.0.1:1//.reserved/raw", "reserves"},
	} {
		_, err := origin.Open(t.Context(), c[0], origin.Options{HadoopConf: origintest.HadoopConf(t, c[1])})
		assert.ErrorContains(t, err, c[2], c[0])
	}
}

// useKerberos sets every variable that a login reads.
func useKerberos(t *testing.T, config, keytab, tickets string) {
	for name, value := range map[string]string{
		"KRB5_CONFIG": config, "KRB5_CLIENT_KTNAME": keytab, "KRB5CCNAME": tickets, "KRB5KEYTAB": "", "KRB5PRINCIPAL": "",
	} {
		t.Setenv(name, value)
	}
}

func TestKerberosNamesWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	file := func(name, content string) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return filepath.Join(dir, name)
	}
	config, missing := file("krb5.conf", "[libdefaults]\r\n dns_lookup_kdc = false\r\n"), filepath.Join(dir, "missing")
	address, kerberos := "hdfs://"+serveTCP(t, neverAnswer), "hadoop.security.authentication=Kerberos"
	for words, files := range map[string][3]string{
		"KRB5_CONFIG":                     {missing, "", missing},
		"keytab " + missing:               {config, "FILE:" + missing, missing},
		"is not a keytab":                 {config, file("torn", "\x05\x02\x00\x00\x00\x40SECRET"), missing},
		"must be a FILE":                  {config, "", "KEYRING:persistent:1000"},
		"dfs.namenode.kerberos.principal": {missing + ":" + config, "", missing},
	} {
		useKerberos(t, files[0], files[1], files[2])
		_, err := origin.Open(t.Context(), address, origin.Options{HadoopConf: origintest.HadoopConf(t, kerberos)})
		require.ErrorContains(t, err, words)
		assert.NotContains(t, err.Error(), "SECRET")
	}
	for _, tickets := range []string{missing, file("empty", ""), file("cut", "\x05\x04\x00")} {
		useKerberos(t, config, "", tickets)
		assertFaults(t, openHDFS(t, address, kerberos, "dfs.namenode.kerberos.principal=nn/_HOST@LAB.TEST"), "f", tickets)
	}
}
