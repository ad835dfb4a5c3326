package daemons_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
)

func keyFile(id string) string {
	return fmt.Sprintf("- {id: %s, secret: %s, read: [lake]}", id, tokenOf(id))
}

func (s *site) readAs(id, endpoint string) reply {
	request, err := http.NewRequest(http.MethodGet, endpoint+"/lake/sales.db/orders/part", nil)
	require.NoError(s.t, err)
	request.Header.Set("X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD")
	keys := aws.Credentials{AccessKeyID: id, SecretAccessKey: tokenOf(id)}
	require.NoError(s.t, v4.NewSigner().SignHTTP(s.t.Context(), keys, request, "UNSIGNED-PAYLOAD", "s3", "us-east-1", time.Now()))
	return s.do(s.t, request)
}

func (r reply) serial() int64 { return r.TLS.PeerCertificates[0].SerialNumber.Int64() }

func TestANodeReloadsAllOrNothing(t *testing.T) {
	s, address := newSite(t), freeAddress(t)
	s.write("lake/sales.db/orders/part", "rows")
	s.certify("first", 1)
	s.certify("second", 2)
	s.write("old.keys", keyFile("old"))
	s.write("new.keys", keyFile("new"))
	s.write("next", tokenOf("next"))
	settings := func(tokens, certificate, keys, more string) {
		s.write("node.yaml", fmt.Sprintf("admin-token-file: %s\nadmin-tls-cert: %[2]s.crt\nadmin-tls-key: %[2]s.key\ntls-cert: %[2]s.crt\ntls-key: %[2]s.key\nkeys-file: %s\n%s",
			tokens, certificate, keys, more))
	}
	settings("admin", "first", "old.keys", "")
	node, endpoint := s.serve("cache --config node.yaml --disk pages:16MiB --listen "+address+" --origin lake="+s.lake()), "https://"+address
	inForce := func(role, otherRole, key, otherKey string, serial int64, stores bool) {
		t.Helper()
		metrics, read := s.get(t, node.admin+"/metrics", role), s.readAs(key, endpoint)
		assert.Equal(t, []int{200, 401, 200, 403}, []int{metrics.StatusCode, s.get(t, node.admin+"/metrics", otherRole).StatusCode, read.StatusCode, s.readAs(otherKey, endpoint).StatusCode})
		assert.Equal(t, []int64{serial, serial}, []int64{metrics.serial(), read.serial()})
		assert.Equal(t, stores, read.Header.Get("X-Cache") != "bypass")
	}
	inForce("admin", "next", "old", "new", 1, true)

	never := "admit-never: " + s.lake() + "/sales.db\n"
	for fault, spoil := range map[string]func(){
		`node.yaml:8: \"max-aeg\" is no setting`: func() { settings("next", "second", "new.keys", never+"max-aeg: 1s") },
		"--keys-file admin: line 1":              func() { settings("next", "second", "admin", never) },
		"is in no origin":                        func() { settings("next", "second", "new.keys", "admit-never: s3://other") },
		"--admin-tls-cert: the file cannot":      func() { settings("next", "third", "new.keys", never) },
		"--keys-file needs a restart":            func() { settings("next", "second", `""`, never) },
		"last token file needs a restart":        func() { settings(`""`, "second", "new.keys", never) },
	} {
		spoil()
		assert.Contains(t, node.reload(), fault)
		inForce("admin", "next", "old", "new", 1, true)
	}

	settings("next", "second", "new.keys", never+"max-age: 1s\nlisten: 127.0.0.1:1\nschedule: '@every 1m'")
	assert.Contains(t, node.reload(), "msg=reloaded")
	inForce("next", "admin", "new", "old", 2, false)
	assert.Contains(t, node.logged(t), `need a restart" settings=max-age`+"\n", "a flag still overrules the file, and no tagger runs")
	metrics := s.get(t, node.admin+"/metrics", "next").body
	assert.Contains(t, metrics, `thermocline_config_reloads_total{result="failed"} 6`)
	assert.Contains(t, metrics, `thermocline_config_reloads_total{result="done"} 1`)
}

func TestAChangedSecretFileIsNoticed(t *testing.T) {
	s := newSite(t)
	s.write("settings.yaml", "admin-token-file: admin\nstore-password-file: read")
	p := s.serve("lineage --config settings.yaml")
	s.write("settings.yaml", "half: [edited")
	s.write("read", tokenOf("changed"))
	s.write("admin", tokenOf("next"))
	await.That(t, func(c *assert.CollectT) {
		assert.Equal(c, http.StatusOK, s.get(c, p.admin+"/metrics", "next").StatusCode)
	})
	assert.Equal(t, http.StatusUnauthorized, s.get(t, p.admin+"/metrics", "admin").StatusCode)
	p.awaitLog("settings=store-password-file\n")
}

func event(id int) string {
	return fmt.Sprintf(`{"id":"q%d","time":%q,"cluster":"bi","reads":[{"database":"sales","table":"orders","partitions":["dt=1"]}]}`,
		id, time.Now().Add(-time.Hour).Format(time.RFC3339))
}

func (s *site) ingest() {
	s.write("events.jsonl", event(1))
	require.NoError(s.t, s.command("ingest events.jsonl").Run())
}

func (s *site) awaitTags(want int) {
	s.t.Helper()
	await.That(s.t, func(c *assert.CollectT) {
		output, err := s.command("tag list --output csv --catalog " + s.lake()).Output()
		require.NoError(c, err)
		assert.Regexp(c, fmt.Sprintf(`\Acluster.*\n(.*\n){%d}\z`, want), string(output))
	})
}

func TestATaggerPlansAtOnceByReloadedRules(t *testing.T) {
	s := newSite(t)
	s.ingest()
	s.write("rules.yaml", "min-heat: 100\nschedule: '@every 1d'")
	p := s.serve("tagger --config rules.yaml --catalog " + s.lake())
	await.That(t, func(c *assert.CollectT) {
		assert.Contains(c, s.get(c, p.admin+"/metrics", "").body, `thermocline_tagger_runs_total{result="done"} 1`)
	})
	s.awaitTags(0)
	s.write("rules.yaml", "min-heat: 0.1\nschedule: '@every 1d'")
	p.reload()
	s.awaitTags(1)
	s.write("rules.yaml", "min-heat: 0.1\nbudget: {bi: 1B}\nschedule: '@every 1d'")
	p.reload()
	s.awaitTags(0)
}

func TestAProxyChecksReloadedPrefixes(t *testing.T) {
	s := newSite(t)
	const base = "metaproxy-listen: [bi=127.0.0.1:0, etl=127.0.0.1:0]\nmetaproxy-mount: s3://hot=hdfs://nn/lake\nmetaproxy-readable: "
	s.write("proxy.yaml", base+"bi=hdfs://nn/lake/a")
	p := s.serve("metaproxy --config proxy.yaml --catalog thrift://" + freeAddress(t))
	for readable, want := range map[string]string{
		"bi=hdfs://nn/lake/b": "msg=reloaded", "bi=hdfs://nn/other": "in no mount's origin", "etl=hdfs://nn/lake": "of the cluster etl needs a restart",
	} {
		s.write("proxy.yaml", base+readable)
		assert.Contains(t, p.reload(), want)
	}
}
