package config

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

// Whatever a file holds, it is taken or refused with its name.
func FuzzConfigFile(f *testing.F) {
	f.Add("min_heat: 2\nbudget: {bi: 1TiB}\nquota: [a.b/c=d=1G]\nschedule: '@every 1m'\n")
	f.Add("disk: &d [/a:1G]\nkafka-topic: *d\n---\n")
	f.Add("schedule: CRON_TZ=UTC\nat: 2026-12-01t00:00:00z\nmax-age: 7d")
	f.Fuzz(func(t *testing.T, text string) {
		flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
		for _, define := range []func(*pflag.FlagSet){new(Common).Flags, new(Tagger).Flags, new(Lineage).Flags, new(Cache).Flags} {
			define(flags)
		}
		var known []string
		flags.VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
		if err := fillFromYAML(flags, known, "file.yaml", strings.NewReader(text)); err != nil {
			require.ErrorContains(t, err, "file.yaml")
		}
	})
}
