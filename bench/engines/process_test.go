package engines

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
)

// awaitCompiler gives a JVM a few seconds to fall idle. On two cores its compiler lags behind the
// queries, and would otherwise take its time from the ones that are measured.
func awaitCompiler(b *testing.B, pid int) {
	const glance, glances, idleShare = 250 * time.Millisecond, 16, 0.2
	process, err := procfs.NewProc(pid)
	if err != nil {
		return // only Linux tells
	}
	for used, i := 0.0, 0; i < glances; i++ {
		stat, err := process.Stat()
		require.NoError(b, err)
		if stat.CPUTime()-used < idleShare*glance.Seconds() {
			return
		}
		used = stat.CPUTime()
		time.Sleep(glance)
	}
}

func write(b *testing.B, path, text string) {
	require.NoError(b, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(b, os.WriteFile(path, []byte(text), 0o600))
}

// node is the real program, which checks signatures as it would in production.
type node struct{ program, url, admin string }

func startNode(b *testing.B, origin string) node {
	listen, admin := lab.UnusedAddress(b), lab.UnusedAddress(b)
	n := node{program: filepath.Join(b.TempDir(), "thermocline"), url: "http://" + listen, admin: "http://" + admin}
	output, err := exec.Command("go", "build", "-o", n.program, "../../cmd/thermocline").CombinedOutput()
	require.NoError(b, err, "%s", output)

	key, secret := lab.Setting(b, "AWS_ACCESS_KEY_ID"), lab.Setting(b, "AWS_SECRET_ACCESS_KEY")
	server := lab.Command(b, n.program, "serve", "cache", "--listen", listen, "--admin-listen", admin, "--keys-file", "keys.yaml",
		"--disk", b.TempDir()+":2GiB", "--admit", "all", "--origin", "lake=s3://lake", "--s3-endpoint", origin, "--s3-region", "us-east-1")
	server.Env = append(server.Env, "AWS_ACCESS_KEY_ID="+key, "AWS_SECRET_ACCESS_KEY="+secret)
	write(b, filepath.Join(server.Dir, "keys.yaml"), fmt.Sprintf("- {id: %s, secret: %s, read: [lake]}", key, secret))
	lab.Serve(b, server, "msg=listening")
	return n
}

func (n node) empty(b *testing.B) {
	output, err := lab.Command(b, n.program, "cache", "evict", "--node", n.admin, "s3://lake/lab.db").CombinedOutput()
	require.NoError(b, err, "%s", output)
}
