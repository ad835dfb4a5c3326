//go:build e2e

package e2e

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
)

// MinIO does not know this key, so nothing signed with it can have gone past the node.
const clientKey, clientSecret = "client", "the-secret/of+the-client"

func TestPythonClients(t *testing.T) {
	t.Parallel()
	python := filepath.Join(lab.Install(t, "python"), "bin", "python")
	certificate, key := loopbackCertificate(t)
	for _, client := range []string{"boto3", "pyarrow"} {
		// Both frame their uploads differently over TLS.
		for scheme, args := range map[string][]string{"http": nil, "https": {"--tls-cert", certificate, "--tls-key", key}} {
			t.Run(client+" over "+scheme, func(t *testing.T) {
				script := lab.Command(t, python, "-B", clientFile(t, "with_"+client+".py"))
				script.Env = append(script.Env, "SSL_CERT_FILE="+certificate)
				compareWithMinIO(t, script, scheme, args...)
			})
		}
	}
}

func TestSpark(t *testing.T) {
	t.Parallel()
	compareWithMinIO(t, lab.Spark(t, []string{"spark"}, clientFile(t, "WithSpark.java")), "http")
}

func clientFile(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("clients", name))
	require.NoError(t, err)
	return path
}

// compareWithMinIO has a script play its scenario on MinIO, and again through a node. It must see the
// same on both, and leave the same files.
//
// A script takes a file of awkward names, and then each target as ENDPOINT,KEY,SECRET,FOLDER. It checks
// the bytes that it reads, and prints what else it sees on lines that start with the folder.
func compareWithMinIO(t *testing.T, script *exec.Cmd, scheme string, nodeArgs ...string) {
	direct, cached, address := scratchFolder(t), scratchFolder(t), lab.UnusedAddress(t)
	node := serveGuarded(t, address, clientKey, clientSecret, nodeArgs...)
	script.Args = append(script.Args, clientFile(t, "names.txt"),
		strings.Join([]string{lab.Setting(t, "S3_ENDPOINT"), lab.Setting(t, "AWS_ACCESS_KEY_ID"), lab.Setting(t, "AWS_SECRET_ACCESS_KEY"), direct}, ","),
		strings.Join([]string{scheme + "://" + address, clientKey, clientSecret, cached}, ","))
	var complaints bytes.Buffer
	script.Stderr = &complaints
	output, err := script.Output()
	require.NoError(t, err, "%s\n%s", output, &complaints)

	seen := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		folder, observation, _ := strings.Cut(line, " ")
		seen[folder] = append(seen[folder], observation)
	}
	require.NotEmpty(t, seen[direct])
	assert.Equal(t, seen[direct], seen[cached])
	assert.Equal(t, filesLeft(t, direct), filesLeft(t, cached))
	node.stopAndAudit(t)
}

var randomInName = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// filesLeft leaves out the markers of folders, of which pyarrow writes fewer on MinIO itself.
func filesLeft(t *testing.T, folder string) map[string]string {
	etags := map[string]string{}
	for key, etag := range watchMinIO(t, folder+"/").files() {
		if !strings.HasSuffix(key, "/") {
			etags[randomInName.ReplaceAllString(strings.TrimPrefix(key, folder), "UUID")] = etag
		}
	}
	require.NotEmpty(t, etags)
	return etags
}
