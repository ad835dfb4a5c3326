//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
)

var resultsOwnTrino = flag.Bool("results-own-trino", false, "also run the result cache's tests that start a Trino of their own")

func needOwnTrino(t *testing.T) {
	if !*resultsOwnTrino {
		t.Skip("give -results-own-trino")
	}
}

func TestResultCacheUnderAccessControl(t *testing.T) {
	needOwnTrino(t)
	t.Parallel()
	rules := filepath.Join(t.TempDir(), "rules.json")
	// Ann may read the columns that are not listed.
	grant := func(annsColumns string) {
		require.NoError(t, os.WriteFile(rules+".new", fmt.Appendf(nil, `{"impersonation": [{"original_user": "bob", "new_user": "ann"}], "tables": [
			{"user": "filtered", "table": "staff", "privileges": ["SELECT"], "filter": "salary < 100"},
			{"user": "masked", "table": "staff", "privileges": ["SELECT"], "columns": [{"name": "salary", "mask": "0"}]},
			{"user": "ann", "table": "staff", "privileges": ["SELECT"], "columns": [%s]},
			{"privileges": ["SELECT"]}]}`, annsColumns), 0o600))
		require.NoError(t, os.Rename(rules+".new", rules))
	}
	grant("")
	trino := lab.StartTrino(t, lab.TrinoSetup{Plugins: []string{"hive"}, JVM: []string{"-XX:TieredStopAtLevel=1"}, Files: map[string]string{
		"access-control.properties": "access-control.name=file\nsecurity.refresh-period=100ms\nsecurity.config-file=" + rules,
		"catalog/hive.properties": withSettings(t, `connector.name=hive
hive.metastore.uri=$METASTORE
hive.metastore-timeout=2m
hive.s3.endpoint=$S3_ENDPOINT
hive.s3.region=$AWS_REGION
hive.s3.path-style-access=true
hive.s3.aws-access-key=$AWS_ACCESS_KEY_ID
hive.s3.aws-secret-key=$AWS_SECRET_ACCESS_KEY
`),
	}})
	g := startCachingGateways(t, 1, trino.URL, "memory")
	g.direct().must(t, "CREATE TABLE staff AS SELECT * FROM (VALUES 50, 500) AS t(salary)")
	g.direct().must(t, "CREATE VIEW pay SECURITY INVOKER AS SELECT salary FROM staff")
	const total = "SELECT sum(salary) FROM pay"

	ann := g.client
	assert.Equal(t, []string{"[550]"}, ann.awaitHit(t, total).rows)
	for user, want := range map[string]string{"filtered": "[50]", "masked": "[0]"} {
		restricted := g.client.with("X-Trino-User", user)
		g.refuses(t, restricted, total, "restricted")
		result := restricted.must(t, total)
		assert.False(t, result.hit, user)
		assert.Equal(t, []string{want}, result.rows, user)
	}

	ann.awaitHit(t, total)
	assert.False(t, ann.with("Authorization", "Basic Ym9iOg==").must(t, total).hit, "bob, as ann")
	_, err := ann.with("Authorization", "Basic YW5uOndyb25n").run(total, nil)
	require.ErrorContains(t, err, "401", "a password that the cluster does not take")

	const unaccepted = `gateway_result_lookups_total{result="unaccepted"}`
	before := g.processes[0].metric(t, unaccepted)
	grant(`{"name": "salary", "allow": false}`)
	await.That(t, func(c *assert.CollectT) {
		_, err := ann.run(total, nil)
		assert.ErrorContains(c, err, "PERMISSION_DENIED")
		assert.Greater(c, g.processes[0].metric(c, unaccepted), before, "the result is still there")
	})
}
