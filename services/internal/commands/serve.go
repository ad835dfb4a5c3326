package commands

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/daemons"
	"github.com/thermocline/thermocline/tagger"
)

var daemonNames = []string{"lineage", "tagger", "invalidator", "cache", "metaproxy"}

// server builds a process from the settings of serve.
type server struct {
	*app
	process config.Serve
	storage config.Storage
	lineage config.Lineage
	tagger  config.Tagger
	cache   config.Cache

	invalidator config.Invalidator
	alluxio     config.Alluxio
	metaproxy   config.Metaproxy
}

func (a *app) serve() *cobra.Command {
	s := &server{app: a}
	command := &cobra.Command{
		Use:   "serve DAEMON…",
		Short: "Run any mix of lineage, tagger, invalidator, cache and metaproxy",
		Long: `Run any mix of the daemons in one process, until SIGTERM or an interrupt.

  lineage      counts query events from Kafka, and from POST /v1/events on the admin address
  tagger       applies the plan on a schedule
  invalidator  follows changes, and tells the caches what to admit, load and evict
  cache        answers S3 reads from local disks
  metaproxy    stands between engines and the metastore, and points tagged partitions at a cache`,
		Example: `  thermocline serve lineage tagger invalidator --catalog thrift://metastore:9083 --admin-listen 127.0.0.1:9200
  thermocline serve cache --disk /ssd1/cache:2TiB --origin lake=s3://lake --invalidator http://127.0.0.1:9200`,
		ValidArgs: daemonNames,
		RunE:      func(command *cobra.Command, names []string) error { return s.run(command.Context(), names) },
	}
	s.process.Flags(command.Flags())
	s.storage.Flags(command.Flags())
	owners := map[string]string{}
	for daemon, define := range map[string]func(*pflag.FlagSet){
		"lineage": s.lineage.Flags, "tagger": s.tagger.Flags, "cache": s.cache.Flags, "metaproxy": s.metaproxy.Flags,
		"invalidator": func(flags *pflag.FlagSet) { s.invalidator.Flags(flags); s.alluxio.Flags(flags) },
	} {
		own := pflag.NewFlagSet(daemon, pflag.ContinueOnError)
		define(own)
		own.VisitAll(func(flag *pflag.Flag) { owners[flag.Name], flag.Usage = daemon, daemon+": "+flag.Usage })
		command.Flags().AddFlagSet(own)
	}
	// This runs before the environment and the file are read, which may also hold other daemons' settings.
	command.Args = func(command *cobra.Command, names []string) (err error) {
		if len(names) == 0 {
			return fmt.Errorf("name a daemon: %s", strings.Join(daemonNames, ", "))
		}
		for _, name := range names {
			if !slices.Contains(daemonNames, name) {
				return fmt.Errorf("%q is no daemon; want one of %s", name, strings.Join(daemonNames, ", "))
			}
		}
		command.Flags().Visit(func(flag *pflag.Flag) {
			if owner := owners[flag.Name]; owner != "" && !slices.Contains(names, owner) {
				err = fmt.Errorf("--%s is a setting of %s, which is not being served", flag.Name, owner)
			}
		})
		return err
	}
	return command
}

func (s *server) run(ctx context.Context, names []string) (err error) {
	process := daemons.Process{Now: s.runningClock(), Log: s.logger("info")}
	if slices.Contains(names, "lineage") {
		if process.Lineage, err = s.lineageConfig(); err != nil {
			return err
		}
	}
	if slices.Contains(names, "tagger") {
		process.Tagger = &tagger.Config{
			Cluster: s.Cluster, Options: &s.tagger.Options, Schedule: s.tagger.Schedule,
			Storage: lakeview.NewStorage(s.storage.Options),
		}
	}
	if slices.Contains(names, "invalidator") {
		if process.Invalidator, err = s.invalidatorConfig(); err != nil {
			return err
		}
	}
	if slices.Contains(names, "metaproxy") {
		if process.Metaproxy, err = s.metaproxyConfig(); err != nil {
			return err
		}
	}
	needsCatalog := process.Tagger != nil || process.Invalidator != nil
	if needsCatalog || process.Lineage != nil || process.Metaproxy != nil && len(s.metaproxy.Readable) > 0 {
		if process.Store, err = s.openStore(); err != nil {
			return err
		}
	}
	if needsCatalog {
		if process.Catalog, err = s.openCatalog(process.Store); err != nil {
			return err
		}
	}
	if process.Admin, err = s.listen("--admin-listen", s.process.AdminListen); err != nil {
		return err
	}
	if slices.Contains(names, "cache") {
		if process.Cache, err = s.cacheConfig(ctx, process); err != nil {
			return err
		}
	}
	return process.Run(ctx)
}

// listen checks the address before it binds, so that a refused one is never open.
func (s *server) listen(setting, address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, usagef("%s: %w", setting, err)
	}
	if !resolved.IP.IsLoopback() && !s.process.AllowUnauthenticated {
		return nil, usagef("%s %s is beyond loopback, and anyone who reaches it would be served; "+
			"if your network keeps others out, add --allow-unauthenticated", setting, address)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	s.opened = append(s.opened, listener)
	return listener, nil
}
