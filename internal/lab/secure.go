package lab

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
)

// SecureHDFS is a test's own HDFS, with Kerberos, two NameNodes and a key server. See docs/lab.md.
type SecureHDFS struct {
	// Dir holds conf/, krb5.conf, the keytabs, kinit, and each daemon's data.
	Dir string

	script *script
}

// StartSecureHDFS installs what is missing, and runs the cluster until the test ends.
func StartSecureHDFS(t testing.TB) *SecureHDFS {
	t.Helper()
	dir := t.TempDir()
	return &SecureHDFS{Dir: dir, script: startScript(t, dir, "run.sh")}
}

// Run runs one of Hadoop's own tools as the superuser, or a command of SecureHdfs.java.
func (c *SecureHDFS) Run(t testing.TB, words ...string) {
	t.Helper()
	fmt.Fprintln(c.script.commands, strings.Join(words, "\t"))
	c.script.await(t, strings.Join(words, " "))
}

// MetastoreSetup says what a metastore of a test's own demands of its clients.
type MetastoreSetup struct {
	Framed, TLS bool
	// Protection turns Kerberos on. It is authentication, integrity or privacy.
	Protection string
}

// SecureMetastore is a test's own Hive 3 metastore. Its principal is hive/localhost.
type SecureMetastore struct {
	// Address is thrift://localhost:PORT.
	Address string
	// Dir holds metastore.log; with TLS, ca.pem; with Kerberos, krb5.conf, kinit, and hive.keytab,
	// cache.keytab and brief.keytab.
	Dir string
}

// StartSecureMetastore installs what is missing, and runs the metastore until the test ends.
// Several may run at once.
func StartSecureMetastore(t testing.TB, setup MetastoreSetup) SecureMetastore {
	t.Helper()
	_, port, _ := net.SplitHostPort(UnusedAddress(t))
	_, kdcPort, _ := net.SplitHostPort(UnusedAddress(t))
	dir := t.TempDir()
	startScript(t, dir, "metastore.sh", port, kdcPort, strconv.FormatBool(setup.Framed), strconv.FormatBool(setup.TLS), setup.Protection)
	return SecureMetastore{Address: "thrift://localhost:" + port, Dir: dir}
}
