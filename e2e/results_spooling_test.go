//go:build e2e

package e2e

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
)

func TestResultCacheOnATrinoThatSpools(t *testing.T) {
	needOwnTrino(t)
	s3 := withSettings(t, `s3.endpoint=$S3_ENDPOINT
s3.region=$AWS_REGION
s3.path-style-access=true
s3.aws-access-key=$AWS_ACCESS_KEY_ID
s3.aws-secret-key=$AWS_SECRET_ACCESS_KEY
`)
	trino := lab.StartTrino(t, lab.TrinoSetup{
		Program: "new-trino", Plugins: []string{"hive", "spooling-filesystem"}, JVM: []string{"-XX:TieredStopAtLevel=1"},
		Properties: "protocol.spooling.enabled=true\nprotocol.spooling.shared-secret-key=" + base64.StdEncoding.EncodeToString(make([]byte, 32)),
		Files: map[string]string{
			"spooling-manager.properties": "spooling-manager.name=filesystem\nfs.s3.enabled=true\nfs.location=s3://lake/results-spooled/\nfs.segment.encryption=false\n" + s3,
			"catalog/hive.properties":     withSettings(t, "connector.name=hive\nhive.metastore.uri=$METASTORE\nfs.native-s3.enabled=true\n") + s3,
		},
	})
	g := startCachingGateways(t, 2, trino.URL, lab.StartRedis(t).URL)
	g.direct().must(t, "CREATE TABLE numbers AS SELECT n FROM UNNEST(sequence(1, 10000)) AS t(n)")
	g.direct().must(t, "CREATE VIEW dated AS SELECT current_date AS today FROM numbers LIMIT 1")
	const total = "SELECT sum(n) FROM numbers"
	assert.Equal(t, []string{"[50005000]"}, g.client.awaitHit(t, total).rows)
	g.refuses(t, g.client, "SELECT * FROM dated", "volatile")

	spooling := g.client.with("X-Trino-Query-Data-Encoding", "json+zstd")
	var want fetchedResult
	await.That(t, func(c *assert.CollectT) {
		want = resultClient{[]string{strings.TrimPrefix(trino.URL, "http://")}, spooling.header}.must(c, total)
	})
	require.Contains(t, want.rows[0], `"inline"`)
	got := spooling.awaitHit(t, total)
	assert.Equal(t, want.rows, got.rows)
	assert.Equal(t, "json+zstd", got.replies.Get("X-Trino-Query-Data-Encoding"))
	g.refuses(t, spooling, "SELECT n, m FROM numbers, UNNEST(sequence(1, 30)) AS t(m)", "spooled")
}
