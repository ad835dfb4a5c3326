package config

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/alluxio"
)

func alluxioTargets(args string) ([]alluxio.Target, error) {
	var settings Alluxio
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	settings.Flags(flags)
	if err := flags.Parse(strings.Fields(args)); err != nil {
		return nil, err
	}
	return settings.Targets()
}

func TestAlluxioTargets(t *testing.T) {
	want := []alluxio.Target{{
		Cluster: "bi", Address: "alluxio://a:19998,b:19998", Proxies: []string{"http://p:1", "https://q"},
		Masters: []string{"http://a:19999", "http://b:19999"}, JobMasters: []string{"http://a:20002", "http://b:20002"},
	}}
	for _, args := range []string{
		"--alluxio bi=alluxio://a:19998,b:19998/ --alluxio-proxy bi=http://p:1,https://q/",
		"--alluxio bi=ALLUXIO://a:19998 --alluxio b:19998 --alluxio-proxy bi=http://p:1 --alluxio-proxy bi=https://q",
	} {
		got, err := alluxioTargets(args)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for args, want := range map[string]string{
		"--alluxio alluxio://a:1":                               "want CLUSTER=",
		"--alluxio bi=alluxio://a":                              "RPC port",
		"--alluxio bi=http://a:1":                               "want alluxio://",
		"--alluxio bi=alluxio://a:1/lake":                       "no path",
		"--alluxio bi=alluxio://zk@a:2181":                      "--alluxio-proxy is needed",
		"--alluxio-proxy bi=http://a":                           "--alluxio does not",
		"--alluxio bi=alluxio://a:1 --alluxio bi=alluxio://b:1": "twice",
		"--alluxio bi=alluxio://a:1,etl=alluxio://a:1":          "evict each other",
	} {
		_, err := alluxioTargets(args)
		assert.ErrorContains(t, err, want, args)
	}
}
