package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
	"github.com/thermocline/thermocline/services/internal/operate"
)

const (
	// A cache's row is renewed every 15 s.
	silence = time.Minute
	// faultsShown keeps an outage of 1,000 nodes readable.
	faultsShown = 10
)

func (d Doctor) checkInvalidator(ctx context.Context) findings {
	const name = "invalidator"
	if d.Invalidator.URL == "" {
		return nil
	}
	if found := d.tryDaemon(ctx, name, d.Invalidator.URL, "Check --invalidator and --admin-tls-ca, and that it runs."); found != nil {
		return found
	}
	// With a negative revision this call is no receipt, and stores nothing.
	if _, err := d.Invalidator.Switches(ctx, nodeapi.Receipt{Node: "doctor", Revision: -1}); err != nil {
		return failed(name, "See that an invalidator runs there, and accepts the first token of the node's --daemon-token-file. Until then no tag or switch reaches the node.", "%v", err)
	}
	return ok(name, "%s takes the node's calls", d.Invalidator.URL)
}

// tryDaemon returns nothing if all is well.
func (d Doctor) tryDaemon(ctx context.Context, name, address, remedy string) findings {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(address, "/")+"/healthz", nil)
	if err != nil {
		return failed(name, remedy, "%v", err)
	}
	start := time.Now()
	response, err := d.Do(request)
	if err != nil {
		return failed(name, remedy, "%v", err)
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return failed(name, remedy, "%s answered %s", request.URL.Redacted(), response.Status)
	}
	return compareDate(name, response, start, daemonSkew)
}

func (d Doctor) checkCaches(ctx context.Context) findings {
	const name = "caches"
	caches, err := d.Store.Caches(ctx)
	applied, appliedErr := tags.ReadApplied(ctx, d.Store.Reader)
	if err := cmp.Or(err, appliedErr); err != nil {
		return storeFailed(name, err)
	}
	if len(caches) == 0 {
		return warning(name, "Run \"thermocline serve cache --invalidator URL\", or give the invalidator --alluxio.", "none has reported, so tags load nothing")
	}
	var checks []check
	for _, cache := range caches {
		checks = append(checks, func(ctx context.Context) findings { return d.tryCache(ctx, cache) })
	}
	found := together(ctx, checks...)
	if len(found) == 0 {
		found = ok(name, "all %d report and answer", len(caches))
	} else if len(found) > faultsShown {
		slices.SortStableFunc(found, func(a, b operate.Finding) int { return strings.Compare(a.State, b.State) }) // failures first
		found = append(found[:faultsShown], warning(name, "\"thermocline cache status\" lists them.", "%d more have a fault", len(found)-faultsShown)...)
	}
	return append(found, checkBudgets(applied.Clusters, caches)...)
}

func (d Doctor) tryCache(ctx context.Context, cache store.Cache) findings {
	name := "cache " + cache.Name
	if quiet := time.Since(cache.Seen); quiet > silence {
		return warning(name, "Start it, or read its log. One that is gone for good is forgotten after a day.", "it last reported %s ago", quiet.Round(time.Second))
	}
	if cache.Kind != store.NodeCache {
		return nil
	}
	return d.tryDaemon(ctx, name, cache.URL, "The invalidator must reach this URL: check the node's --admin-listen and --advertise, and --admin-tls-ca here.")
}

func checkBudgets(clusters map[string]policy.Settings, caches []store.Cache) (found findings) {
	for _, cluster := range slices.Sorted(maps.Keys(clusters)) {
		var capacity int64
		for _, cache := range caches {
			if cache.Cluster == cluster || cache.Cluster == "" {
				capacity += cache.CapacityBytes
			}
		}
		if budget := clusters[cluster].Budget; budget != policy.NoBudget && capacity > 0 && budget > capacity {
			found = append(found, warning("budget of "+cluster, "Lower --budget, or add disks.",
				"the disks are too small: %s is planned for, and its caches hold %s in all", size(budget), size(capacity))...)
		}
	}
	return found
}

func (d Doctor) checkAlluxio(ctx context.Context) findings {
	var checks []check
	for _, target := range d.Alluxio {
		checks = append(checks, func(ctx context.Context) findings { return tryAlluxio(ctx, target) })
	}
	return together(ctx, checks...)
}

func tryAlluxio(ctx context.Context, target alluxio.Target) findings {
	const remedy = "It needs a master, a worker, a job master, a read-only mount, and a REST proxy with alluxio.proxy.s3.v2.version.enabled=false."
	name, client := fmt.Sprint("alluxio of ", target.Cluster), alluxio.New(target)
	defer client.Close()
	state, err := client.Probe(ctx)
	if err != nil {
		return failed(name, remedy, "%v", err)
	}
	found := ok(name, "version %s answers; read-only mounts: %d", state.Version, len(state.Mounts))
	for _, text := range state.Warnings {
		found = append(found, warning(name, remedy, "%s", text)...)
	}
	return found
}
