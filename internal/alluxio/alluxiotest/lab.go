//go:build e2e

package alluxiotest

import (
	"strings"
	"testing"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
)

// InLab starts the lab's server "alluxio" or "alluxio-oldest", unless it is up.
func InLab(t testing.TB, name string) Server {
	lab.Up(t, name)
	setting := func(suffix string) string {
		return lab.Setting(t, strings.ReplaceAll(strings.ToUpper(name), "-", "_")+suffix)
	}
	server := Server{Folder: setting("_FOLDER"), Target: alluxio.Target{
		Cluster: "bi", Address: lake.Location(setting("")),
		Masters: []string{setting("_MASTER")}, JobMasters: []string{setting("_JOB_MASTER")}, Proxies: []string{setting("_PROXY")},
	}}
	if name == "alluxio" {
		server.MuteProxy = setting("_MUTE_PROXY")
	}
	return server
}
