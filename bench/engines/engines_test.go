package engines

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
)

// The catalogs, which differ in their S3 endpoint and in the engine's own cache.
const (
	direct = "direct"
	ours   = "ours"
	peer   = "peer"
)

// engine says how to run one. Its settings may name the variables in engine.start.
type engine struct {
	name, program, jdk, mainClass, plugin string
	jvm                                   []string
	config, catalog, oursCatalog          string
	// peerName and peerCatalog are empty unless the engine's own cache takes part.
	peerName, peerCatalog string
	// mend changes the copy of the plugin's folder.
	mend func(b *testing.B, plugin string)
}

const (
	commonConfig = `node.environment=bench
node.id=bench
node.internal-address=127.0.0.1
http-server.http.port=$PORT
http-server.log.enabled=false
discovery.uri=http://127.0.0.1:$PORT
plugin.dir=$DIR/plugin
`
	legacyS3 = `hive.s3.endpoint=$ENDPOINT
hive.s3.path-style-access=true
hive.s3.aws-access-key=$AWS_ACCESS_KEY_ID
hive.s3.aws-secret-key=$AWS_SECRET_ACCESS_KEY
`
)

var engines = []engine{{
	name: "Trino-434", program: "trino", jdk: "jdk", mainClass: "io.trino.server.TrinoServer", plugin: "hive",
	catalog: "connector.name=hive\nhive.s3.region=us-east-1\n" + legacyS3,
}, {
	name: "Trino-476", program: "new-trino", jdk: "new-trino-jdk", mainClass: "io.trino.server.TrinoServer", plugin: "hive",
	jvm: []string{"--add-modules=jdk.incubator.vector", "--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow"},
	catalog: `connector.name=hive
fs.native-s3.enabled=true
s3.endpoint=$ENDPOINT
s3.region=us-east-1
s3.path-style-access=true
s3.aws-access-key=$AWS_ACCESS_KEY_ID
s3.aws-secret-key=$AWS_SECRET_ACCESS_KEY
`,
	peerName: "fs.cache",
	peerCatalog: `fs.cache.enabled=true
fs.cache.directories=$DIR/cache
fs.cache.max-sizes=2GB
`,
}, {
	name: "Presto-0.284", program: "presto", jdk: "presto-jdk", mainClass: "com.facebook.presto.server.PrestoServer", plugin: "hive-hadoop2",
	config:  "discovery-server.enabled=true\n",
	catalog: "connector.name=hive-hadoop2\nhive.s3.use-instance-credentials=false\n" + legacyS3,
	// Presto keeps one S3 client for each bucket and user, whatever the catalog's endpoint.
	oursCatalog: "hive.hdfs.impersonation.enabled=true\n",
	peerName:    "RaptorX",
	peerCatalog: `hive.node-selection-strategy=SOFT_AFFINITY
cache.enabled=true
cache.type=ALLUXIO
cache.base-directory=file://$DIR/cache
cache.alluxio.max-cache-size=2GB
`,
	// The Alluxio client that comes with Presto refuses s3:// locations.
	mend: func(b *testing.B, plugin string) {
		require.NoError(b, os.Remove(filepath.Join(plugin, "alluxio-shaded-client-2.8.1.jar")))
		linkAll(b, filepath.Join(lab.Install(b, "trino"), "plugin", "hive", "alluxio-shaded-client-*.jar"), plugin)
	},
}}

// start runs the engine as coordinator and worker in one, and returns its URL and its process.
func (e engine) start(b *testing.B, store, cache, table string) (url string, pid int) {
	home, address := lab.Install(b, e.program), lab.UnusedAddress(b)
	server := lab.Java(b, e.jdk, e.jvm...)
	server.Args = append(server.Args, "-Xms4g", "-Xmx4g", "-XX:+UseG1GC", "-XX:G1HeapRegionSize=32m", "-XX:ReservedCodeCacheSize=512m",
		"-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties", "-cp", filepath.Join(home, "lib", "*"), e.mainClass)

	plugin := filepath.Join(server.Dir, "plugin", e.plugin)
	linkAll(b, filepath.Join(home, "plugin", e.plugin, "*"), plugin)
	if e.mend != nil {
		e.mend(b, plugin)
	}
	_, port, err := net.SplitHostPort(address)
	require.NoError(b, err)
	configure := func(name, settings, endpoint string) {
		variables := map[string]string{"PORT": port, "DIR": server.Dir, "ENDPOINT": endpoint}
		write(b, filepath.Join(server.Dir, "etc", name+".properties"), os.Expand(settings, func(name string) string {
			if value, ok := variables[name]; ok {
				return value
			}
			return lab.Setting(b, name)
		}))
	}
	catalog := "hive.metastore.uri=$METASTORE\n" + e.catalog
	configure("config", commonConfig+e.config, "")
	configure("catalog/"+direct, catalog, store)
	configure("catalog/"+ours, catalog+e.oursCatalog, cache)
	if e.peerName != "" {
		require.NoError(b, os.Mkdir(filepath.Join(server.Dir, "cache"), 0o700))
		configure("catalog/"+peer, catalog+e.peerCatalog, store)
	}

	lab.Serve(b, server, "SERVER STARTED")
	url = "http://" + address
	await.That(b, func(c *assert.CollectT) { // The worker announces itself a little later.
		_, err := lab.Execute(b.Context(), url, "SELECT max(linenumber) FROM "+direct+"."+table)
		assert.NoError(c, err)
	})
	return url, server.Process.Pid
}

func linkAll(b *testing.B, pattern, folder string) {
	require.NoError(b, os.MkdirAll(folder, 0o700))
	paths, err := filepath.Glob(pattern)
	require.NoError(b, err)
	require.NotEmpty(b, paths, pattern)
	for _, path := range paths {
		require.NoError(b, os.Symlink(path, filepath.Join(folder, filepath.Base(path))))
	}
}
