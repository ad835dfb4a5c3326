//go:build e2e

package deployments

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var keptFiles = []string{"/etc/thermocline/cache.yaml", "/etc/thermocline/control.yaml", "/etc/thermocline/environment", "/etc/thermocline/gateway.yaml", "/etc/thermocline/metaproxy.yaml"}

// rpmCommand runs one of the programs of Debian's rpm, which is not installed.
func rpmCommand(t *testing.T, program string, args ...string) *exec.Cmd {
	usr := tool(t, "rpm", "usr")
	libraries, err := filepath.Glob(usr + "/lib/*-linux-gnu")
	require.NoError(t, err)
	prepared := command(t, usr+"/bin/"+program, args...)
	prepared.Env = append(prepared.Env, "LD_LIBRARY_PATH="+strings.Join(libraries, ":"), "RPM_CONFIGDIR="+usr+"/lib/rpm")
	return prepared
}

func TestPackagesHoldTheSameFiles(t *testing.T) {
	t.Parallel()
	deb, rpm, tar := unpackedDeb(t), t.TempDir(), t.TempDir()
	run(t, "tar", "-xpf", packaged(t, "tar.gz"), "-C", tar, "--strip-components", "1")
	convert := rpmCommand(t, "rpm2archive", "--nocompression", "-")
	convert.Stdin = strings.NewReader(read(t, packaged(t, "rpm")))
	unpack := command(t, "tar", "-xpf", "-", "-C", rpm)
	unpack.Stdin = strings.NewReader(output(t, convert))
	output(t, unpack)
	require.NoError(t, os.Rename(deb+"/usr/share/zsh/vendor-completions", deb+"/usr/share/zsh/site-functions"))

	for _, root := range []string{deb, rpm, tar} {
		run(t, "diff", "--recursive", "--brief", tar, root)
		assert.Equal(t, "755\n644\n600\n644\n", run(t, "stat", "--format=%a", root+"/usr/bin/thermocline", root+keptFiles[0],
			root+"/etc/thermocline/environment", root+"/usr/share/thermocline/alerts.yaml"))
	}
	assert.Contains(t, run(t, deb+"/usr/bin/thermocline", "--version"), version)
	assert.Contains(t, run(t, "bash", "-c", `source "$0" && complete -p thermocline`, deb+"/usr/share/bash-completion/completions/thermocline"), "__start_thermocline")
	sums := command(t, "sha256sum", "--check", "SHA256SUMS")
	sums.Dir = scratch
	assert.Equal(t, 4, strings.Count(output(t, sums), ": OK"))
}

func TestPackagesKeepTheConfigurationOnUpgrade(t *testing.T) {
	t.Parallel()
	deb := packaged(t, "deb")
	assert.ElementsMatch(t, keptFiles, strings.Fields(run(t, "dpkg-deb", "--info", deb, "conffiles")))
	query := func(format string) string {
		return output(t, rpmCommand(t, "rpm", "--dbpath", t.TempDir(), "--query", "--package", "--queryformat", format, packaged(t, "rpm")))
	}
	assert.ElementsMatch(t, keptFiles, captures(`(?m)^cn (.*)`, query(`[%{FILEFLAGS:fflags} %{FILENAMES}\n]`)), "config, noreplace")

	// With a tilde, the release sorts after its candidates.
	assert.Equal(t, "1.2.3~rc.1", query("%{VERSION}"))
	assert.Equal(t, "Version: 1.2.3~rc.1\nArchitecture: "+runtime.GOARCH+"\n", run(t, "dpkg-deb", "--field", deb, "Version", "Architecture"))
}

func TestPackageScriptsStopNothingOnUpgrade(t *testing.T) {
	t.Parallel()
	scripts, mocks := t.TempDir(), t.TempDir()
	run(t, "dpkg-deb", "--control", packaged(t, "deb"), scripts)
	for _, name := range []string{"systemctl", "systemd-sysusers"} {
		require.NoError(t, os.Symlink(strings.TrimSpace(run(t, "realpath", "testdata/echo-call.sh")), mocks+"/"+name))
	}
	calls := func(script, argument string) string {
		prepared := command(t, "/bin/sh", scripts+"/"+script, argument)
		prepared.Env = []string{"PATH=" + mocks}
		return output(t, prepared)
	}
	const units = " thermocline-control.service thermocline-cache.service thermocline-metaproxy.service thermocline-gateway.service\n"
	assert.Equal(t, "systemd-sysusers thermocline.conf\nsystemctl daemon-reload\nsystemctl try-restart --no-block"+units, calls("postinst", "configure"))
	for argument, want := range map[string]string{"upgrade": "", "1": "", "remove": "systemctl disable --now" + units, "0": "systemctl disable --now" + units} {
		assert.Equal(t, want, calls("prerm", argument), argument)
	}
}

func TestMakePackageRefusesAnOddVersion(t *testing.T) {
	t.Parallel()
	printed, err := command(t, "make", "-C", "..", "package", "VERSION=latest", "DIST="+t.TempDir()).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(printed), `VERSION is "latest"; want one such as 1.2.3`)
}

type image struct {
	root       string
	User       string
	Entrypoint []string
}

// unpackedImage reads the OCI archive by the specification alone.
func unpackedImage(t *testing.T) image {
	layout := t.TempDir()
	run(t, "tar", "-xf", packaged(t, "oci.tar"), "-C", layout)
	type descriptor struct{ Digest string }
	blob := func(d descriptor) string { return layout + "/blobs/" + strings.Replace(d.Digest, ":", "/", 1) }
	var index struct{ Manifests []descriptor }
	require.NoError(t, json.Unmarshal([]byte(read(t, layout+"/index.json")), &index))
	var manifest struct {
		Config descriptor
		Layers []descriptor
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, blob(index.Manifests[0]))), &manifest))
	var config struct{ Config image }
	require.NoError(t, json.Unmarshal([]byte(read(t, blob(manifest.Config))), &config))
	config.Config.root = t.TempDir()
	for _, layer := range manifest.Layers {
		run(t, "tar", "-xpf", blob(layer), "-C", config.Config.root)
	}
	return config.Config
}

func TestImageIsTheProgramAndLittleElse(t *testing.T) {
	t.Parallel()
	built := unpackedImage(t)
	assert.ElementsMatch(t, []string{"etc/passwd", "etc/ssl/certs/ca-certificates.crt", "usr/bin/thermocline"},
		strings.Fields(run(t, "find", built.root, "-type", "f", "-printf", `%P\n`)))
	assert.True(t, x509.NewCertPool().AppendCertsFromPEM([]byte(read(t, built.root+"/etc/ssl/certs/ca-certificates.crt"))))
	assert.Equal(t, "65532:65532", built.User)
	assert.Contains(t, read(t, built.root+"/etc/passwd"), ":x:"+built.User+":")
	assert.Contains(t, read(t, "container/Containerfile"), fmt.Sprintf("USER %s\nENTRYPOINT %q\n", built.User, built.Entrypoint))

	line := append(confine(t, built.root, ""), built.Entrypoint[0], "--version")
	assert.Contains(t, run(t, line[0], line[1:]...), version)
}

// The proxy holds the last commit, so this does not see changes that are not committed.
func TestGoInstallAtACommit(t *testing.T) {
	packaged(t, "deb") // compiles the dependencies once
	t.Parallel()
	const module = "github.com/thermocline/thermocline"
	git := func(args ...string) string {
		prepared := exec.Command("git", append([]string{"-C", ".."}, args...)...)
		prepared.Env = append(os.Environ(), "TZ=UTC")
		return strings.TrimSpace(output(t, prepared))
	}
	commit := git("rev-parse", "HEAD")
	pseudo := git("log", "-1", "--date=format-local:%Y%m%d%H%M%S", "--format=v0.0.0-%cd-") + commit[:12]
	proxy := t.TempDir()
	versions := filepath.Join(proxy, module, "@v")
	for _, name := range []string{commit + ".info", pseudo + ".info", "../@latest"} {
		write(t, filepath.Join(versions, name), fmt.Sprintf(`{"Version": %q}`, pseudo))
	}
	write(t, versions+"/list", "")
	write(t, versions+"/"+pseudo+".mod", git("show", "HEAD:go.mod")+"\n")
	git("archive", "--prefix", module+"@"+pseudo+"/", "--output", versions+"/"+pseudo+".zip", "HEAD", "--", ".", ":!deployments/tools")

	// A module cache of its own would compile every dependency again, so the test tidies the shared one.
	modules := strings.TrimSpace(output(t, exec.Command("go", "env", "GOMODCACHE")))
	t.Cleanup(func() {
		unpacked := filepath.Join(modules, module+"@"+pseudo)
		_ = exec.Command("chmod", "-R", "u+w", unpacked).Run() // absent after a failure
		assert.NoError(t, os.RemoveAll(unpacked))
		assert.NoError(t, os.RemoveAll(filepath.Join(modules, "cache/download", module)))
	})
	bin := t.TempDir()
	install := exec.Command("go", "install", module+"/cmd/thermocline@"+commit)
	install.Env = append(os.Environ(), "CGO_ENABLED=0", "GOBIN="+bin, "GOSUMDB=off", "GONOPROXY=none",
		"GOPROXY=file://"+proxy+",file://"+modules+"/cache/download")
	output(t, install)
	assert.Contains(t, run(t, bin+"/thermocline", "--version"), pseudo)
}
