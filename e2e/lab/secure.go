package lab

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const logTailBytes = 6000

// SecureHDFS is a test's own HDFS, with Kerberos, two NameNodes and a key server. See docs/lab.md.
type SecureHDFS struct {
	// Dir holds conf/, krb5.conf, the keytabs, kinit, and each daemon's data.
	Dir string

	commands io.Writer
	replies  *bufio.Scanner
}

// StartSecureHDFS installs what is missing, and runs the cluster until the test ends.
func StartSecureHDFS(t testing.TB) *SecureHDFS {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("start the secure HDFS: %v", err)
		}
	}
	Setting(t, "HDFS") // It needs the tools that make lab builds.
	root, err := moduleRoot()
	check(err)
	cluster := &SecureHDFS{Dir: t.TempDir()}
	log, err := os.Create(cluster.logPath())
	check(err)
	defer func() { check(log.Close()) }()

	script := exec.Command(filepath.Join(root, "e2e", "lab", "secure", "run.sh"))
	script.Dir, script.Stderr = cluster.Dir, log
	commands, err := script.StdinPipe()
	check(err)
	replies, err := script.StdoutPipe()
	check(err)
	check(script.Start())
	t.Cleanup(func() {
		_ = commands.Close()
		if err := script.Wait(); err != nil {
			t.Errorf("the secure HDFS: %v", err)
		}
	})
	cluster.commands, cluster.replies = commands, bufio.NewScanner(replies)
	cluster.await(t, "start")
	return cluster
}

// Run runs one of Hadoop's own tools as the superuser, or a command of SecureHdfs.java.
func (c *SecureHDFS) Run(t testing.TB, words ...string) {
	t.Helper()
	fmt.Fprintln(c.commands, strings.Join(words, "\t"))
	c.await(t, strings.Join(words, " "))
}

func (c *SecureHDFS) await(t testing.TB, step string) {
	t.Helper()
	if !c.replies.Scan() || c.replies.Text() != "ok" {
		log, _ := os.ReadFile(c.logPath())
		t.Fatalf("the secure HDFS failed at %q. Its log ends:\n%s", step, log[max(0, len(log)-logTailBytes):])
	}
}

func (c *SecureHDFS) logPath() string { return filepath.Join(c.Dir, "cluster.log") }
