package commands

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/live"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/daemons"
	"github.com/thermocline/thermocline/services/internal/sdnotify"
	"github.com/thermocline/thermocline/tagger"
)

var daemonNames = []string{"lineage", "tagger", "invalidator", "cache", "metaproxy", "gateway"}

// server builds a process from the settings of serve.
type server struct {
	*app
	process config.Serve
	storage config.Storage
	filters config.FilterCache
	lineage config.Lineage
	tagger  config.Tagger
	cache   config.Cache

	invalidator config.Invalidator
	alluxio     config.Alluxio
	metaproxy   config.Metaproxy
	gateway     config.Gateway
	results     config.Results
	guards      config.Guards
	estimate    config.Estimate

	names []string
	flags *pflag.FlagSet
	// owners has the daemon of each setting that only one uses.
	owners map[string]string
	// given is the command line and known every command's settings, from which a reload begins.
	given map[string][]string
	known []string
	steps []reloadStep
}

func (s *server) serves(daemon string) bool { return slices.Contains(s.names, daemon) }

// uses reports whether a setting is one of the daemons that are served.
func (s *server) uses(setting string) bool {
	owner := s.owners[setting]
	return owner == "" || s.serves(owner) || (setting == "listen" || setting == "remote") && s.serves("gateway")
}

func (s *server) define(flags *pflag.FlagSet) {
	s.flags, s.owners = flags, map[string]string{}
	s.process.Flags(flags)
	s.storage.Flags(flags)
	s.filters.Flags(flags)
	for daemon, define := range map[string]func(*pflag.FlagSet){
		"lineage": s.lineage.Flags, "tagger": s.tagger.Flags, "cache": s.cache.Flags, "metaproxy": s.metaproxy.Flags,
		"invalidator": func(flags *pflag.FlagSet) { s.invalidator.Flags(flags); s.alluxio.Flags(flags) },
		"gateway": func(flags *pflag.FlagSet) {
			s.gateway.Flags(flags)
			s.results.Flags(flags)
			s.guards.Flags(flags)
			s.estimate.Flags(flags)
		},
	} {
		own := pflag.NewFlagSet(daemon, pflag.ContinueOnError)
		define(own)
		own.VisitAll(func(flag *pflag.Flag) { s.owners[flag.Name], flag.Usage = daemon, daemon+": "+flag.Usage })
		flags.AddFlagSet(own)
	}
	flags.Lookup("remote").Usage = strings.Replace(flags.Lookup("remote").Usage, "tagger", "tagger and gateway", 1)
	flags.Lookup("listen").Usage += "; in a process with a gateway and no cache, take queries here"
}

func (a *app) serve() *cobra.Command {
	s := &server{app: a}
	command := &cobra.Command{
		Use:   "serve DAEMON…",
		Short: "Run any mix of lineage, tagger, invalidator, cache, metaproxy and gateway",
		Long: `Run any mix of the daemons in one process, until SIGTERM or an interrupt. SIGHUP reloads
rules, budgets, backends, keys, tokens and certificates.

  lineage      counts query events from Kafka, and from POST /v1/events on the admin address
  tagger       applies the plan on a schedule
  invalidator  follows changes, and tells the caches what to admit, load and evict
  cache        answers S3 reads from local disks
  metaproxy    stands between engines and the metastore, and points tagged partitions at a cache
  gateway      takes queries for several clusters, and sends each to its data`,
		Example: `  thermocline serve lineage tagger invalidator --catalog thrift://metastore:9083 --admin-listen 127.0.0.1:9200
  thermocline serve cache --disk /ssd1/cache:2TiB --origin lake=s3://lake --invalidator http://127.0.0.1:9200
  thermocline serve gateway --listen 127.0.0.1:8080 --backend bi=http://trino-bi:8080 --backend etl=http://trino-etl:8080`,
		ValidArgs: daemonNames,
		RunE: func(command *cobra.Command, _ []string) error {
			s.known = settingNames(command.Root())
			err := s.run(command.Context())
			if command.Context().Err() != nil && errors.Is(err, context.Canceled) {
				return nil // a stop during the start is a stop like any other
			}
			return err
		},
	}
	s.define(command.Flags())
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
		s.names, s.given = names, config.Given(command.Flags())
		command.Flags().Visit(func(flag *pflag.Flag) {
			if !s.uses(flag.Name) {
				err = fmt.Errorf("--%s is a setting of %s, which is not being served", flag.Name, s.owners[flag.Name])
			}
		})
		return err
	}
	return command
}

func (s *server) run(ctx context.Context) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	log := s.logger("info")
	slog.SetDefault(log) // for the libraries that log by themselves
	systemd := &sdnotify.Notifier{Socket: os.Getenv("NOTIFY_SOCKET"), Log: log}
	reloads := &reloader{started: s, atStart: s.fingerprints(), hangups: hangups, systemd: systemd, log: log}
	process := daemons.Process{
		Now: s.runningClock(), Log: log, Version: buildVersion(), DrainDelay: s.process.DrainDelay, Systemd: systemd, Reloads: reloads.run,
		Storage: lakeview.NewStorage(s.storage.Options),
	}
	if err := s.configure(ctx, &process); err != nil {
		return err
	}
	process.Finder = s.finder(process)
	checks, err := s.doctorOf(process)
	if err != nil {
		return err
	}
	process.Doctor = checks.Run
	return process.Run(ctx)
}

func (s *server) taggerConfig(storage *lakeview.Storage) *tagger.Config {
	reloaded := new(live.Value[*policy.Options])
	s.steps = append(s.steps, func(next *server) (func(), error) {
		return func() {
			if !reflect.DeepEqual(&next.tagger.Options, reloaded.Or(&s.tagger.Options)) {
				reloaded.Set(&next.tagger.Options)
			}
		}, nil
	})
	return &tagger.Config{
		Cluster: s.Cluster, Options: &s.tagger.Options, Reloaded: reloaded, Schedule: s.tagger.Schedule, Storage: storage,
	}
}

func (s *server) configure(ctx context.Context, process *daemons.Process) (err error) {
	if s.serves("lineage") {
		if process.Lineage, err = s.lineageConfig(); err != nil {
			return err
		}
	}
	if s.serves("tagger") {
		process.Tagger = s.taggerConfig(process.Storage)
	}
	if s.serves("invalidator") {
		if process.Invalidator, err = s.invalidatorConfig(); err != nil {
			return err
		}
	}
	if s.serves("metaproxy") {
		if process.Metaproxy, err = s.metaproxyConfig(); err != nil {
			return err
		}
	}
	if s.serves("gateway") {
		if err := s.openGateway(process); err != nil {
			return err
		}
	}
	needsCatalog := process.Tagger != nil || process.Invalidator != nil || process.Gateway != nil && s.Catalog != ""
	// A proxy that rewrites nothing still reads the switches, if it is given a store.
	if needsCatalog || process.Lineage != nil || process.Gateway != nil && s.Store != "" ||
		process.Metaproxy != nil && (len(s.metaproxy.Readable) > 0 || s.Store != "") {
		if process.Store, err = s.openStore(); err != nil {
			return err
		}
	}
	if needsCatalog {
		if process.Catalog, err = s.openCatalog(process.Store); err != nil {
			return err
		}
	}
	if err := s.openAdmin(process); err != nil {
		return err
	}
	if s.serves("cache") {
		process.Cache, err = s.cacheConfig(ctx, *process)
	}
	return err
}

// listen checks the address before it binds, so that a refused one is never open.
func (s *server) listen(setting, address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, usagef("%s: %w", setting, err)
	}
	if !s.mayListen(resolved.IP) {
		remedy := map[string]string{
			"--admin-listen": "set --admin-token-file or, ", "--listen": "set --keys-file or, ",
			gatewayAddress: "set --gateway-tls-cert and let the coordinators ask for a login or, ",
		}[setting]
		return nil, usagef("%s %s is beyond loopback, and anyone who reaches it would be served; "+
			"%sif your network keeps others out, add --allow-unauthenticated", setting, address, remedy)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	s.opened = append(s.opened, listener)
	return listener, nil
}

func (s *server) mayListen(ip net.IP) bool { return ip.IsLoopback() || s.process.AllowUnauthenticated }
