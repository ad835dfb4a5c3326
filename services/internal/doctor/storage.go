package doctor

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
)

const (
	reachStorage = "Check the credentials, --s3-endpoint and --s3-region, or --hadoop-conf and the Kerberos ticket."
	// emptyPayload is the SHA-256 of nothing.
	emptyPayload = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
)

func (d Doctor) checkOrigins(ctx context.Context) findings {
	var checks []check
	for _, bucket := range slices.Sorted(maps.Keys(d.Origins)) {
		checks = append(checks, func(ctx context.Context) findings { return tryOrigin(ctx, "origin "+bucket, d.Origins[bucket]) })
	}
	return together(ctx, checks...)
}

// checkStorage tries one tagged location in each bucket or name service.
func (d Doctor) checkStorage(ctx context.Context) findings {
	if d.Storage == nil {
		return nil
	}
	tags, err := d.Store.Tags(ctx, "")
	if err != nil {
		return storeFailed("storage", err)
	}
	samples := map[string]lake.Location{}
	for _, tag := range tags {
		if scheme, authority, _ := tag.Location.Split(); tag.Location != "" {
			samples["storage "+scheme+"://"+authority] = tag.Location
		}
	}
	var checks []check
	for _, name := range slices.Sorted(maps.Keys(samples)) {
		checks = append(checks, func(ctx context.Context) findings {
			opened, err := origin.Open(ctx, string(samples[name]), *d.Storage)
			if err != nil {
				return failed(name, reachStorage, "%v", err)
			}
			return tryOrigin(ctx, name, opened)
		})
	}
	return together(ctx, checks...)
}

func tryOrigin(ctx context.Context, name string, o origin.Origin) findings {
	found := ok(name, "%s can be listed", o.Root())
	page, err := o.List(ctx, origin.Query{Delimiter: "/", Limit: 2})
	if err != nil {
		found = failed(name, reachStorage, "%v", err)
	} else if page.Len() == 0 {
		found = warning(name, "Check its spelling, and that this user may see its files.", "%s is empty", o.Root())
	}
	// A refusal bears the server's time too, which may be its cause.
	if forwarder, isS3 := o.(origin.Forwarder); isS3 {
		start := time.Now()
		if response, err := forwarder.Forward(ctx, origin.Request{Method: http.MethodHead, Header: http.Header{}, PayloadHash: emptyPayload}); err == nil {
			_ = response.Body.Close()
			found = append(found, compareDate(name, response, start, serverSkew)...)
		}
	}
	return found
}
