package metaproxy_test

import (
	"testing"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/metaproxy"
)

func TestReloadedPrefixesDecideWhatIsRewritten(t *testing.T) {
	t.Parallel()
	readable := new(live.Value[map[string][]lake.Location])
	p := startProxy(t, newScripted(t, false).address, func(c *metaproxy.Config) { c.ReloadedReadable = readable })
	p.addCache("node", store.NodeCache, nodeMount)
	p.invalidate()
	p.awaitLocations(rewritten...)

	readable.Set(map[string][]lake.Location{"adhoc": {warehouse}})
	p.awaitOutcome("not_readable")
	readable.Set(map[string][]lake.Location{"bi": {warehouse}})
	p.awaitLocations(rewritten...)
}
