package daemons_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/services"
)

// The test binary is also the program, so that it gets real signals.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"thermocline": func() { os.Exit(services.Main()) }})
}

// marker is in every secret, and must be in no output.
const marker = "HUSH"

func tokenOf(role string) string { return marker + "-" + role + "-0123456789" }

// site is a folder with a small lake, a file of tokens for each role, and the client of its processes.
type site struct {
	t       *testing.T
	dir     string
	env     []string
	trusted *x509.CertPool
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, dir: t.TempDir(), trusted: x509.NewCertPool()}
	s.env = []string{
		"HOME=" + s.dir, "GORACE=atexit_sleep_ms=0", "THERMOCLINE_S3_ENDPOINT=http://" + freeAddress(t),
		"AWS_EC2_METADATA_DISABLED=true", "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=" + tokenOf("aws"),
	}
	for _, role := range []string{"admin", "read", "daemon", "events"} {
		s.write(role, tokenOf(role)+"\n")
	}
	s.write("lake/sales.db/orders/dt=1/part", "rows")
	return s
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

func (s *site) lake() string { return "file://" + filepath.Join(s.dir, "lake") }

// write replaces a file at once, as Kubernetes does.
func (s *site) write(name, content string) {
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o750))
	require.NoError(s.t, os.WriteFile(path+".new", []byte(content), 0o600))
	require.NoError(s.t, os.Rename(path+".new", path))
}

// certify writes NAME.crt, which is its own authority, and NAME.key.
func (s *site) certify(name string, serial int64) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(s.t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(s.t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(s.t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	s.trusted.AppendCertsFromPEM(text)
	s.write(name+".crt", string(text))
	s.write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}

func (s *site) command(line string) *exec.Cmd {
	command := exec.Command("thermocline", strings.Fields(line)...)
	command.Dir, command.Env = s.dir, s.env
	return command
}

type reply struct {
	*http.Response
	body string
}

func (s *site) do(t require.TestingT, request *http.Request) reply {
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: s.trusted}, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return reply{response, string(body)}
}

func (s *site) call(t require.TestingT, method, url, role, body string) reply {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	require.NoError(t, err)
	if role != "" {
		request.Header.Set("Authorization", "Bearer "+tokenOf(role))
	}
	return s.do(t, request)
}

func (s *site) get(t require.TestingT, url, role string) reply {
	return s.call(t, http.MethodGet, url, role, "")
}

// process is a running "thermocline serve". At the test's end it must stop cleanly, having logged no secret.
type process struct {
	*site
	admin, logPath string
	signal         func(os.Signal)
	wait           func() error
}

var adminLine = regexp.MustCompile(`listening"?[ ,]"?admin"?[=:]"?([^\s"]+)`)

func (s *site) serve(line string) *process {
	p := s.start(line)
	await.That(s.t, func(c *assert.CollectT) { assert.Equal(c, "ready\n", s.get(c, p.admin+"/readyz", "").body) })
	return p
}

func (s *site) start(line string) *process {
	t, command := s.t, s.command("serve "+line)
	log, err := os.CreateTemp(s.dir, "log")
	require.NoError(t, err)
	command.Stdout, command.Stderr = log, log
	require.NoError(t, command.Start())
	require.NoError(t, log.Close())
	p := &process{site: s, logPath: log.Name(), wait: sync.OnceValue(command.Wait), signal: func(signal os.Signal) { _ = command.Process.Signal(signal) }}
	t.Cleanup(func() {
		p.signal(syscall.SIGTERM)
		assert.NoError(t, p.wait())
		if assert.NotContains(t, p.logged(t), marker); t.Failed() {
			t.Logf("log of serve %s:\n%s", line, p.logged(t))
		}
	})
	p.awaitLog(adminLine.String())
	p.admin = adminLine.FindStringSubmatch(p.logged(t))[1]
	return p
}

func (p *process) logged(t require.TestingT) string {
	text, err := os.ReadFile(p.logPath)
	require.NoError(t, err)
	return string(text)
}

func (p *process) awaitLog(pattern string) {
	await.That(p.t, func(c *assert.CollectT) { assert.Regexp(c, pattern, p.logged(c)) })
}

var reloadLine = regexp.MustCompile(`(?m)^.*cause=SIGHUP.*$`)

// reload returns the line that ends it.
func (p *process) reload() string {
	before := len(reloadLine.FindAllString(p.logged(p.t), -1))
	p.signal(syscall.SIGHUP)
	await.That(p.t, func(c *assert.CollectT) { assert.Len(c, reloadLine.FindAllString(p.logged(c), -1), before+1) })
	return reloadLine.FindAllString(p.logged(p.t), -1)[before]
}
