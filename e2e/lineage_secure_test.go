//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
)

const brokerPassword = "right-Passw0rd"

func TestKafkaWithSASLAndTLS(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	listeners := startSecureBroker(t, dir)
	k := newEventTopic(t, listeners["PLAINTEXT"])
	k.create()
	k.produce(0, kafka.Zstd, syntheticEvent(1))
	k.env = append(k.env, "THERMOCLINE_KAFKA_PASSWORD="+brokerPassword)
	for name, text := range map[string]string{"right": brokerPassword + "\n", "wrong": "wrong-Passw0rd"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}

	const trust, login = " --kafka-ca-file DIR/certificate.pem", " --kafka-user lineage --kafka-sasl "
	for i, c := range []struct{ listener, flags, refusal string }{
		{"SSL", trust, ""},
		{"SASL_SSL", trust + login + "plain", ""},
		{"SASL_SSL", trust + login + "SCRAM-SHA-512 --kafka-password-file DIR/right", ""},
		{"SASL_PLAINTEXT", login + "scram-sha-256", ""},
		{"SASL_SSL", trust + login + "plain --kafka-password-file DIR/wrong", "SASL Authentication Failed"},
		{"SASL_SSL", trust + login + "scram-sha-512 --kafka-password-file DIR/wrong", "SASL Authentication Failed"},
		{"SASL_SSL", "--kafka-tls" + login + "plain", "certificate signed by unknown authority"},
	} {
		// Each group reads the one event anew.
		consumer := k.consumer(strings.Fields(fmt.Sprintf("--kafka %s --kafka-group g%d --log-level debug %s",
			listeners[c.listener], i, strings.ReplaceAll(c.flags, "DIR", dir)))...)
		await.That(t, func(check *assert.CollectT) {
			if c.refusal != "" {
				assert.Contains(check, consumer.logged(check), c.refusal, c.flags)
			} else {
				assert.Equal(check, 1.0, consumer.metric(check, `lineage_events_total{result="counted"}`)+consumer.metric(check, duplicateEvents), c.flags)
			}
		})
		consumer.stop()
		assert.NotContains(t, consumer.logged(t), "Passw0rd")
	}
	k.awaitCount(1)
}

// startSecureBroker runs a broker from the lab's jars until the test ends, and returns its address
// for each security protocol.
func startSecureBroker(t *testing.T, dir string) map[string]string {
	addresses := map[string]string{}
	var listeners []string
	for _, name := range []string{"PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT", "CONTROLLER"} {
		addresses[name] = freeLoopbackAddress(t)
		listeners = append(listeners, name+"://"+addresses[name])
	}
	writeBrokerCertificate(t, dir)
	const security = "org.apache.kafka.common.security."
	require.NoError(t, os.WriteFile(filepath.Join(dir, "server.properties"), []byte(strings.Join([]string{
		"process.roles=broker,controller", "node.id=1", "log.dirs=data", "listeners=" + strings.Join(listeners, ","),
		"listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
		"controller.listener.names=CONTROLLER", "controller.quorum.voters=1@" + addresses["CONTROLLER"],
		"offsets.topic.num.partitions=1", "offsets.topic.replication.factor=1", "group.initial.rebalance.delay.ms=0",
		"log.cleaner.dedupe.buffer.size=8388608", "ssl.keystore.type=PEM", "ssl.keystore.location=keystore.pem",
		"listener.name.sasl_ssl.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512", "listener.name.sasl_plaintext.sasl.enabled.mechanisms=SCRAM-SHA-256",
		"listener.name.sasl_ssl.plain.sasl.jaas.config=" + security + `plain.PlainLoginModule required user_lineage="` + brokerPassword + `";`,
		"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=" + security + "scram.ScramLoginModule required;",
		"listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config=" + security + "scram.ScramLoginModule required;",
	}, "\n")), 0o600))

	java := func(args ...string) *exec.Cmd {
		command := exec.Command(filepath.Join(labProgram(t, "openjdk"), "lib/jvm/bin/java"), slices.Concat([]string{
			"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m", "-Djava.net.preferIPv4Stack=true", "-cp", labProgram(t, "kafka") + "/*",
		}, args)...)
		command.Dir, command.SysProcAttr = dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		return command
	}
	user := "=[name=lineage,password=" + brokerPassword + "]"
	output, err := java("kafka.tools.StorageTool", "format", "--config", "server.properties", "--cluster-id", "thermocline-secure-001",
		"--add-scram", "SCRAM-SHA-256"+user, "--add-scram", "SCRAM-SHA-512"+user).CombinedOutput()
	require.NoError(t, err, string(output))

	var log strings.Builder
	broker := java("kafka.Kafka", "server.properties")
	broker.Stdout, broker.Stderr = &log, &log
	require.NoError(t, broker.Start())
	t.Cleanup(func() {
		if _, _ = broker.Process.Kill(), broker.Wait(); t.Failed() {
			t.Log("end of the broker's log:\n", log.String()[max(0, log.Len()-4000):])
		}
	})
	return addresses
}

// labProgram returns the folder where the lab has installed a program.
func labProgram(t *testing.T, name string) string {
	settings, err := os.ReadFile("lab/lib/settings.sh")
	require.NoError(t, err)
	_, rest, found := strings.Cut(string(settings), "\n"+strings.ToUpper(strings.TrimPrefix(name, "open"))+"_VERSION=")
	require.True(t, found, name)
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	return filepath.Join(cache, "thermocline", "lab", name+"-"+strings.Fields(rest)[0])
}

func writeBrokerCertificate(t *testing.T, dir string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test broker"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	require.NoError(t, os.WriteFile(filepath.Join(dir, "certificate.pem"), certificate, 0o600))
	keystore := append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), certificate...)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "keystore.pem"), keystore, 0o600))
}
