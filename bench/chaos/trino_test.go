//go:build e2e && linux

package chaos

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/bench/internal/child"
	"github.com/thermocline/thermocline/internal/lab"
)

// The catalogs, which have the same tables. None remembers a listing or any metadata.
const (
	// uncached reaches the metastore and MinIO past every link and daemon.
	uncached = "hive"
	// cached has the nodes as its S3 endpoint.
	cached = "cached"
	// proxied has the proxy as its metastore, and finds the bucket "hot" at the nodes.
	proxied = "proxied"

	queryLimit = 3 * time.Minute
)

const (
	trinoConfig = `node.environment=chaos
node.id=chaos
node.internal-address=127.0.0.1
http-server.http.port=$PORT
http-server.log.enabled=false
discovery.uri=http://127.0.0.1:$PORT
plugin.dir=$DIR/plugin
query.min-expire-age=30s
query.max-history=20
`
	trinoListener = `event-listener.name=http
http-event-listener.connect-ingest-uri=$EVENTS
http-event-listener.log-completed=true
http-event-listener.connect-retry-count=20
http-event-listener.connect-retry-delay=1s
`
	hiveCatalog = `connector.name=hive
hive.metastore.uri=thrift://%s
hive.metastore-timeout=2m
hive.metastore.thrift.client.max-retries=2
hive.metastore-cache-ttl=0s
hive.metastore-stats-cache-ttl=0s
hive.file-status-cache-expire-time=0s
hive.collect-column-statistics-on-write=false
hive.security=allow-all
hive.storage-format=PARQUET
hive.temporary-staging-directory-path=$DIR/staging
hive.s3.endpoint=http://%s
hive.s3.region=$AWS_REGION
hive.s3.path-style-access=true
hive.s3.ssl.enabled=false
hive.s3.aws-access-key=$AWS_ACCESS_KEY_ID
hive.s3.aws-secret-key=$AWS_SECRET_ACCESS_KEY
hive.s3.socket-timeout=30s
hive.s3.max-client-retries=1
hive.s3.max-error-retries=2
`
	aliases = `{"mappings": [
  {"prefix": "s3://hot/", "endpoint": "http://$NODES", "accessKey": "$AWS_ACCESS_KEY_ID", "secretKey": "$AWS_SECRET_ACCESS_KEY"},
  {"accessKey": "$AWS_ACCESS_KEY_ID", "secretKey": "$AWS_SECRET_ACCESS_KEY"}]}`
)

// trino is the run's own, so that its events and its endpoints are nobody else's.
type trino struct {
	url        string
	statements atomic.Int64
}

func (r *run) startTrino() {
	b, home, address := r.b, lab.Install(r.b, "trino"), r.nextAddress()
	// The optimising compiler would take both cores for minutes, and speed is not measured here.
	server := lab.Java(b, "jdk", "-Xmx2g", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m",
		"-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties", "-cp", filepath.Join(home, "lib", "*"), "io.trino.server.TrinoServer")
	require.NoError(b, os.MkdirAll(filepath.Join(server.Dir, "etc", "catalog"), 0o700))
	require.NoError(b, os.Mkdir(filepath.Join(server.Dir, "plugin"), 0o700))
	for _, plugin := range []string{"hive", "tpch", "http-event-listener"} {
		require.NoError(b, os.Symlink(filepath.Join(home, "plugin", plugin), filepath.Join(server.Dir, "plugin", plugin)))
	}
	_, port, err := net.SplitHostPort(address)
	require.NoError(b, err)
	variables := map[string]string{"PORT": port, "DIR": server.Dir, "EVENTS": r.events.url, "NODES": r.nodeBalancer}
	metastore, minio := r.labAddress("METASTORE"), r.labAddress("S3_ENDPOINT")
	for name, text := range map[string]string{
		"config.properties": trinoConfig, "event-listener.properties": trinoListener, "aliases.json": aliases,
		"catalog/tpch.properties":             "connector.name=tpch\ntpch.splits-per-node=1\n",
		"catalog/" + uncached + ".properties": fmt.Sprintf(hiveCatalog, metastore, minio),
		"catalog/" + cached + ".properties":   fmt.Sprintf(hiveCatalog, metastore, r.nodeBalancer),
		"catalog/" + proxied + ".properties":  fmt.Sprintf(hiveCatalog, r.proxyBalancer, minio) + "hive.s3.security-mapping.config-file=$DIR/etc/aliases.json\n",
	} {
		require.NoError(b, os.WriteFile(filepath.Join(server.Dir, "etc", name), []byte(os.Expand(text, func(name string) string {
			if value, ok := variables[name]; ok {
				return value
			}
			return lab.Setting(b, name)
		})), 0o600))
	}
	process := child.Start(b, "trino", server)
	r.await("Trino's start", func() bool {
		require.False(b, process.HasEnded(), process.Tail())
		return process.Logged("SERVER STARTED") > 0
	})
	r.trino.url = "http://" + address
	r.await("Trino's worker", func() bool {
		_, err := r.trino.execute("SELECT max(name) FROM tpch.tiny.region")
		return err == nil
	})
}

// execute lets a statement finish even at the end of the run, since each must have its event.
func (t *trino) execute(sql string, session ...string) ([][]any, error) {
	ctx, cancel := context.WithTimeout(context.Background(), queryLimit)
	defer cancel()
	t.statements.Add(1)
	return lab.Execute(ctx, t.url, sql, session...)
}
