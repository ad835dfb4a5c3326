package commands

import (
	"cmp"
	"context"
	"net"
	"os"
	"strconv"

	"github.com/thermocline/thermocline/cachenode"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/services/internal/daemons"
)

func (s *server) cacheConfig(ctx context.Context, process daemons.Process) (*cachenode.Config, error) {
	settings := s.cache
	switch {
	case len(settings.Disks) == 0:
		return nil, usagef("--disk is needed, such as --disk /ssd1/cache:2TiB")
	case len(settings.Origins) == 0:
		return nil, usagef("--origin is needed, such as --origin lake=s3://lake")
	case len(settings.NodeName) > store.MaxCacheNameLen:
		return nil, usagef("--node-name is longer than %d bytes", store.MaxCacheNameLen)
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	if settings.Invalidator == "" && process.Invalidator != nil {
		settings.Invalidator = urlOf(process.Admin, "localhost")
	}
	node := &cachenode.Config{
		Disks: settings.Disks, Cluster: s.Cluster, MaxAge: settings.MaxAge,
		AdmitAll: settings.Admit == "all" || settings.Invalidator == "",
		AdminURL: cmp.Or(settings.Advertise, urlOf(process.Admin, host)),
	}
	if settings.Invalidator != "" {
		node.Controller = nodeapi.Client{URL: settings.Invalidator}
	} else if settings.Admit == "tagged" {
		return nil, usagef("--admit tagged needs --invalidator URL, or an invalidator in this process")
	}
	if node.Origins, err = s.openOrigins(ctx); err != nil {
		return nil, err
	}
	if node.Listener, err = s.listen("--listen", settings.Listen); err != nil {
		return nil, err
	}
	node.Name = cmp.Or(settings.NodeName, host+"/"+node.Listener.Addr().String())
	return node, nil
}

func (s *server) openOrigins(ctx context.Context) (origins map[string]origin.Origin, err error) {
	origins = map[string]origin.Origin{}
	for _, setting := range s.cache.Origins {
		if origins[setting.Bucket] != nil {
			return nil, usagef("--origin: the bucket %s is given twice", setting.Bucket)
		}
		origins[setting.Bucket], err = origin.Open(ctx, setting.Address, origin.S3Options{Endpoint: s.cache.S3Endpoint, Region: s.cache.S3Region})
		if err != nil {
			return nil, usagef("--origin %s: %w", setting.Bucket, err)
		}
	}
	return origins, nil
}

// urlOf names a listener, by the given host if it listens on every address.
func urlOf(listener net.Listener, host string) string {
	address := listener.Addr().(*net.TCPAddr)
	if !address.IP.IsUnspecified() {
		host = address.IP.String()
	}
	return "http://" + net.JoinHostPort(host, strconv.Itoa(address.Port))
}
