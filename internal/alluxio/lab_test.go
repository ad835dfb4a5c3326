//go:build e2e

package alluxio_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/alluxio/alluxiotest"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

func TestRealAlluxiosConform(t *testing.T) {
	for _, name := range []string{"alluxio", "alluxio-oldest"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conform(t, alluxiotest.InLab(t, name))
		})
	}
}

func TestAwkwardNamesOnHDFS(t *testing.T) {
	server, folder := alluxiotest.InLab(t, "alluxio"), origintest.NewHDFSFolder(t)
	client := connect(t, server.Target)
	for _, name := range awkwardNames {
		if name == "h=10:00" { // HDFS allows no colon.
			continue
		}
		location := lake.Location(folder.URL()).Join(name)
		for _, content := range []string{"one", "longer"} {
			folder.Put(t, name+"/f", []byte(content))
			load(t, client, location)
			require.Equal(t, files{name + "/f": cached(len(content))}, server.Files(t, "/hdfs"+folder.Path))
		}
		require.NoError(t, client.Evict(t.Context(), location))
		assert.Empty(t, server.Files(t, "/hdfs"+folder.Path))
		stored, err := folder.Client.ReadFile(folder.Path + "/" + name + "/f")
		assert.NoError(t, err)
		assert.Equal(t, "longer", string(stored))
	}
}
