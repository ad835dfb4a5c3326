package lab

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const engineStartLimit = 10 * time.Minute

// TrinoSetup describes a coordinator that is its own worker, and has the catalog tpch.
type TrinoSetup struct {
	// Program is trino (the default), new-trino or presto.
	Program string
	// Plugins are loaded besides tpch.
	Plugins []string
	// Properties are added to config.properties, and Files go in etc/, such as "catalog/memory.properties".
	Properties string
	Files      map[string]string
	// JVM has further options for Java.
	JVM []string
}

// Trino is an engine of a test's own, which it may kill.
type Trino struct {
	// Dir holds etc/ and the file log.
	URL, Dir string
	Kill     func()
}

var engineCommands = map[string]struct {
	jdk, mainClass, properties string
	options                    []string
}{
	"trino":     {jdk: "jdk", mainClass: "io.trino.server.TrinoServer"},
	"new-trino": {jdk: "new-trino-jdk", mainClass: "io.trino.server.TrinoServer", options: []string{"--add-modules=jdk.incubator.vector", "--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow"}},
	"presto":    {jdk: "presto-jdk", mainClass: "com.facebook.presto.server.PrestoServer", properties: "discovery-server.enabled=true\n"},
}

// StartTrino runs an engine until the test ends. A start takes about 15 s.
func StartTrino(t testing.TB, setup TrinoSetup) Trino {
	t.Helper()
	if setup.Program == "" {
		setup.Program = "trino"
	}
	engine, home, address := engineCommands[setup.Program], Install(t, setup.Program), UnusedAddress(t)
	server := Java(t, engine.jdk, "-Xmx2g", "-XX:+UseG1GC", "-XX:ReservedCodeCacheSize=256m", "-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties")
	server.Args = append(append(append(server.Args, engine.options...), setup.JVM...), "-cp", filepath.Join(home, "lib", "*"), engine.mainClass)
	write := func(name, text string) {
		path := filepath.Join(server.Dir, "etc", name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	_, port, _ := net.SplitHostPort(address)
	write("config.properties", "node.environment=lab\nnode.id=own\nnode.internal-address=127.0.0.1\nhttp-server.log.enabled=false\nhttp-server.http.port="+port+
		"\ndiscovery.uri=http://"+address+"\nplugin.dir="+server.Dir+"/plugin\n"+engine.properties+setup.Properties)
	write("catalog/tpch.properties", "connector.name=tpch\n")
	for name, text := range setup.Files {
		write(name, text)
	}
	require.NoError(t, os.Mkdir(filepath.Join(server.Dir, "plugin"), 0o700))
	for _, plugin := range append(setup.Plugins, "tpch") {
		require.NoError(t, os.Symlink(filepath.Join(home, "plugin", plugin), filepath.Join(server.Dir, "plugin", plugin)))
	}

	return Trino{URL: "http://" + address, Dir: server.Dir, Kill: Serve(t, server, "SERVER STARTED")}
}

// Serve runs a server until the test ends or it is killed, and waits for some words in the file "log" of its folder.
func Serve(t testing.TB, server *exec.Cmd, ready string) (kill func()) {
	t.Helper()
	log, err := os.Create(filepath.Join(server.Dir, "log"))
	require.NoError(t, err)
	server.Stdout, server.Stderr = log, log
	require.NoError(t, server.Start())
	require.NoError(t, log.Close())
	ended := make(chan struct{})
	go func() {
		_ = server.Wait() // it ends only by being killed
		close(ended)
	}()
	kill = func() { _ = server.Process.Kill(); <-ended }
	t.Cleanup(kill)
	for alive, limit := true, time.After(engineStartLimit); ; {
		text, err := os.ReadFile(log.Name())
		if assert.NoError(t, err) && bytes.Contains(text, []byte(ready)) {
			return kill
		}
		require.True(t, alive, "%s did not start. Its log ends:\n%s", server.Path, text[max(0, len(text)-logTailBytes):])
		select {
		case <-ended:
			alive = false
		case <-limit:
			alive = false
		case <-time.After(200 * time.Millisecond):
		}
	}
}
