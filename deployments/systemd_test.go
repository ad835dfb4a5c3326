//go:build e2e

package deployments

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

// mostExposure is in tenths. systemd rates a unit from 0 to 10, and one with no hardening at 9.6.
const mostExposure = "15"

// neededSettings holds, for each unit, what it asks for when it starts as shipped.
var neededSettings = map[string]string{"control": "--catalog", "cache": "--disk", "metaproxy": "--metaproxy-listen", "gateway": "--backend"}

func forEachUnit(t *testing.T, test func(t *testing.T, u *unit)) {
	t.Parallel()
	for name := range neededSettings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, unpackUnit(t, name))
		})
	}
}

// unit stands in for systemd, on the files of the .deb.
type unit struct {
	t                     *testing.T
	name, root, file      string
	address, hosts, trace string
	notices               net.PacketConn
}

func unpackUnit(t *testing.T, name string) *unit {
	u := &unit{t: t, name: name, root: unpackedDeb(t), address: ownAddress(), trace: filepath.Join(t.TempDir(), "trace")}
	u.file = u.root + "/usr/lib/systemd/system/thermocline-" + name + ".service"
	u.configure(func(text string) string { return text })
	return u
}

func (u *unit) settings(key string) []string { return captures(`(?m)^`+key+`=(.*)`, read(u.t, u.file)) }

func (u *unit) configuration() string { return u.root + "/etc/thermocline/" + u.name + ".yaml" }

func (u *unit) configure(edit func(string) string) {
	require.NoError(u.t, os.Chmod(u.configuration(), 0o644))
	own := strings.NewReplacer("127.0.0.1:9", u.address+":9", "127.0.0.1:8080", u.address+":8080")
	write(u.t, u.configuration(), own.Replace(edit(read(u.t, u.configuration()))))
}

func (u *unit) admin() string {
	return "http://" + captures(`(?m)^admin-listen: (.*)`, read(u.t, u.configuration()))[0]
}

func (u *unit) start(env ...string) *process {
	t, socket := u.t, "@thermocline-test-"+rand.Text()
	var err error
	u.notices, err = net.ListenPacket("unixgram", socket)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, u.notices.Close()) })
	var writable []string
	for key, parent := range map[string]string{"StateDirectory": "/var/lib/", "CacheDirectory": "/var/cache/"} {
		for _, folder := range u.settings(key) {
			writable = append(writable, parent+folder)
		}
	}
	libraries, err := filepath.Glob(tool(t, "strace", "usr/lib/*-linux-gnu"))
	require.NoError(t, err)
	return start(t, slices.Concat(env, u.settings("Environment"), []string{"NOTIFY_SOCKET=" + socket, "LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}),
		slices.Concat([]string{tool(t, "strace", "usr/bin/strace"), "--follow-forks", "--output", u.trace},
			confine(t, u.root, u.hosts, writable...), strings.Fields(u.settings("ExecStart")[0]))...)
}

// signal goes to the program, and not to strace.
func (u *unit) signal(signal syscall.Signal) {
	pid, err := strconv.Atoi(strings.Fields(read(u.t, u.trace))[0])
	require.NoError(u.t, err)
	require.NoError(u.t, syscall.Kill(pid, signal))
}

func (u *unit) awaitNotice(want string) {
	u.t.Helper()
	require.NoError(u.t, u.notices.SetReadDeadline(time.Now().Add(90*time.Second)))
	notice := make([]byte, 4096)
	n, _, err := u.notices.ReadFrom(notice)
	require.NoError(u.t, err, "no %s", want)
	require.Contains(u.t, strings.Split(string(notice[:n]), "\n"), want)
}

// allowedCalls applies the unit's SystemCallFilter lines in order, as systemd does.
func (u *unit) allowedCalls() map[string]bool {
	groups := map[string][]string{}
	for group := range strings.SplitSeq(run(u.t, "systemd-analyze", "syscall-filter"), "\n\n") {
		if names := captures(`(?m)^\s*([@\w-]+)$`, group); len(names) > 0 {
			groups[names[0]] = names[1:]
		}
	}
	allowed := map[string]bool{}
	var set func(names []string, allow bool)
	set = func(names []string, allow bool) {
		for _, name := range names {
			allowed[name] = allow
			set(groups[name], allow)
		}
	}
	for _, line := range u.settings("SystemCallFilter") {
		names, deny := strings.CutPrefix(line, "~")
		set(strings.Fields(names), !deny)
	}
	return allowed
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// checkTrace holds what the program did to what the unit allows, and returns the names of its system calls.
func (u *unit) checkTrace() []string {
	_, trace, _ := strings.Cut(read(u.t, u.trace), `execve("/usr/bin/thermocline"`)
	calls, allowed := distinct(captures(`(?m)^\d+ +(\w+)\(`, trace)), u.allowedCalls()
	require.Contains(u.t, calls, "listen")
	for _, name := range calls {
		assert.True(u.t, allowed[name], "SystemCallFilter lacks %s", name)
	}
	assert.Subset(u.t, strings.Fields(u.settings("RestrictAddressFamilies")[0]), distinct(captures(`socket\((AF_\w+)`, trace)))
	assert.Empty(u.t, captures(`(mmap|mprotect)\(.*PROT_EXEC`, trace), "MemoryDenyWriteExecute")
	return calls
}

func TestUnitsPassSystemdAnalyze(t *testing.T) {
	forEachUnit(t, func(t *testing.T, u *unit) {
		// What the host would provide.
		write(t, u.root+"/usr/lib/systemd/system/sysinit.target", "[Unit]\n")
		run(t, "install", "-D", "testdata/echo-call.sh", u.root+"/bin/kill")
		complaints, err := command(t, "systemd-analyze", "verify", "--root", u.root, filepath.Base(u.file)).CombinedOutput()
		assert.NoError(t, err)
		assert.Empty(t, string(complaints))
		t.Log(captures(`(Overall exposure.*)`, run(t, "systemd-analyze", "security", "--offline=true", "--threshold="+mostExposure, u.file)))

		assert.Equal(t, []string{"notify"}, u.settings("Type"))
		users := run(t, "systemd-sysusers", "--dry-run", "--root", u.root, "--cat-config")
		assert.Equal(t, u.settings("User"), captures(`(?m)^u (\S+)`, users))
	})
}

func TestUnitsAsShippedNameWhatTheyNeed(t *testing.T) {
	forEachUnit(t, func(t *testing.T, u *unit) {
		p := u.start()
		assert.Equal(t, u.settings("RestartPreventExitStatus"), []string{strconv.Itoa(p.exitStatus(t))})
		assert.Regexp(t, neededSettings[u.name]+".* is needed", read(t, p.log))
	})
}

// The examples' servers are all at the test's own address, where nothing answers.
func TestUnitsStartWithEveryExampleUncommented(t *testing.T) {
	forEachUnit(t, func(t *testing.T, u *unit) {
		uncomment := func(text string) string { return regexp.MustCompile(`(?m)^#(\w|  \w)`).ReplaceAllString(text, "$1") }
		u.configure(uncomment)
		text := read(t, u.configuration())
		u.hosts = ownAddress() + " " + strings.Join(captures(`([\w-]+\.example\.com)`, text), " ")
		for _, path := range captures(`-file: (.*)`, text) {
			write(t, u.root+path, rand.Text()+rand.Text())
		}
		write(t, u.root+"/etc/thermocline/keys.yaml", `[{id: trino, secret: long-enough, read: ["*"]}]`)
		p := u.start(captures(`(?m)^(\w+=.*)`, uncomment(read(t, u.root+"/etc/thermocline/environment")))...)
		p.await(t, func(c *assert.CollectT) { get(c, u.admin()+"/healthz") })
		u.signal(syscall.SIGTERM)
		assert.Zero(t, p.exitStatus(t))
		u.checkTrace()
	})
}

func TestUnitsWorkWithinTheirSandbox(t *testing.T) {
	bucket := origintest.NewBucket(t) // its client sets a variable, which a parallel test may not
	content := strings.Repeat(rand.Text(), 200_000)
	put(t, bucket, "file", content)
	for name := range neededSettings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := unpackUnit(t, name)
			u.configure(func(text string) string {
				return text + fmt.Sprintf("catalog: %s\ns3-endpoint: %s\ndisk: /var/cache/thermocline/pages:64MiB\norigin: lake=s3://%s\n", lab.Setting(t, "METASTORE"), bucket.Endpoint, bucket.Name) +
					"metaproxy-listen: bi=127.0.0.1:9084\nmetaproxy-mount: s3://hot=s3://lake\nmetaproxy-readable: bi=s3://lake\n" +
					"result-cache: memory\nresult-catalog: hive\nbackend: bi=" + lab.Setting(t, "TRINO") + "\n"
			})
			p := u.start(labKeys(t)...)
			u.awaitNotice("READY=1")
			get(t, u.admin()+"/readyz")
			switch name {
			case "control":
				status, reply := call(t, http.DefaultClient, u.admin()+"/v1/events", "", event("sales", "orders"))
				assert.Equal(t, http.StatusOK, status, reply)
				assert.FileExists(t, u.root+"/var/lib/thermocline/store.db")
			case "cache":
				// Until a page has been written out, and is read from the disk.
				p.await(t, func(c *assert.CollectT) {
					assert.True(c, content == get(c, "http://"+u.address+":9100/lake/file"))
					assert.True(c, strings.Contains(read(c, u.trace), "mincore("))
				})
			case "metaproxy":
				databases, err := openCatalog(t, "thrift://"+u.address+":9084").Databases(t.Context())
				require.NoError(t, err)
				assert.Contains(t, databases, "default")
			case "gateway":
				p.await(t, func(c *assert.CollectT) {
					queryThrough(c, "http://"+u.address+":8080")
					assert.Contains(c, get(c, u.admin()+"/metrics"), "\nthermocline_gateway_result_cache_up 1\n")
				})
			}
			get(t, u.admin()+"/metrics")

			assert.Equal(t, []string{"/bin/kill -HUP $MAINPID"}, u.settings("ExecReload"))
			u.signal(syscall.SIGHUP)
			u.awaitNotice("RELOADING=1")
			u.awaitNotice("READY=1")
			u.signal(syscall.SIGTERM)
			u.awaitNotice("STOPPING=1")
			assert.Zero(t, p.exitStatus(t))
			t.Log(u.checkTrace())
		})
	}
}
