// Package doctor tries each configured dependency, and names the remedy for what it finds.
package doctor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/thermocline/thermocline/gateway"
	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/lineage"
	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/operate"
)

// patience bounds each check, so that one dependency that hangs hides no other's result.
const patience = 15 * time.Second

// Doctor holds what is configured. Whatever is left empty is not checked.
type Doctor struct {
	Store   *store.Store
	Catalog metastore.Catalog
	// Lineage gives the Kafka settings.
	Lineage *lineage.Config
	// Storage reaches the tagged locations, as the tagger and the sweep do.
	Storage *origin.Options
	Alluxio []alluxio.Target
	Gateway *gateway.Config

	Origins map[string]origin.Origin
	Disks   []localcache.Disk
	// Invalidator is where a node reports, with the token that it sends there.
	Invalidator nodeapi.Client

	// Do calls other daemons. It must send no token, since any node may have named its own URL.
	Do  func(*http.Request) (*http.Response, error)
	Now func() time.Time
}

type (
	findings = []operate.Finding
	check    func(context.Context) findings
)

// Run changes nothing, except that it brings the store's schema up to date as any command does.
func (d Doctor) Run(ctx context.Context) []operate.Finding {
	found := together(ctx, d.checkStore, d.checkCatalog, d.checkKafka, d.checkAlluxio, d.checkOrigins, d.checkDisks, d.checkInvalidator, d.checkGateway)
	// What stands on a dependency that has failed would only repeat its error.
	if hasFailed(found, catalogCheck) {
		d.Catalog = nil
	}
	if d.Store == nil || hasFailed(found, storeCheck) {
		return found
	}
	return append(found, together(ctx, d.checkEvents, d.checkFeeds, d.checkStorage, d.checkCaches)...)
}

func together(ctx context.Context, checks ...check) findings {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var running sync.WaitGroup
	results := make([]findings, len(checks))
	for i, check := range checks {
		running.Go(func() { results[i] = check(ctx) })
	}
	running.Wait()
	return slices.Concat(results...)
}

func hasFailed(found findings, name string) bool {
	return slices.ContainsFunc(found, func(f operate.Finding) bool { return f.Check == name && f.State == operate.Failed })
}

func ok(name, format string, args ...any) findings {
	return finding(name, operate.OK, "", fmt.Sprintf(format, args...))
}

func warning(name, remedy, format string, args ...any) findings {
	return finding(name, operate.Warning, remedy, fmt.Sprintf(format, args...))
}

func failed(name, remedy, format string, args ...any) findings {
	return finding(name, operate.Failed, remedy, fmt.Sprintf(format, args...))
}

// finding hides the password that a tagged location may have, since a read token can ask.
func finding(name, state, remedy, detail string) findings {
	return findings{{Check: config.Redact(name), State: state, Detail: config.Redact(detail), Remedy: remedy}}
}
