package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/cachenode"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/services/internal/daemons"
	"github.com/thermocline/thermocline/services/internal/doctor"
	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/render"
)

func (a *app) doctor() *cobra.Command {
	s, remote := &server{app: a}, &session{app: a}
	var setAside string
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Try each configured dependency, and name the remedy for each fault",
		Long: `Try each configured dependency, and name the remedy for each fault.

It takes the settings of serve, so give it the daemon's file and run it as the daemon's user. With
--server, that process tries its own. The exit status is 1 if a check has failed, and 0 for warnings.`,
		Example: `  thermocline doctor --config /etc/thermocline/control.yaml
  thermocline doctor --server http://127.0.0.1:9200`,
		// This runs before the environment and the file are read, where a server may stand beside a daemon's settings.
		Args: func(command *cobra.Command, args []string) error {
			setAside = typedForDaemon(command.Flags())
			return cobra.NoArgs(command, args)
		},
		RunE: func(command *cobra.Command, _ []string) error {
			examine := s.examine
			if remote.remote.Server != "" {
				if setAside != "" {
					return usagef(`%s would try its own settings, and not --%s; add --server "" to set that server aside`, remote.remote.Server, setAside)
				}
				client, err := remote.client()
				if err != nil {
					return err
				}
				examine = client.Doctor
			}
			findings, err := examine(command.Context())
			if err != nil {
				return err
			}
			return a.printFindings(findings)
		},
	}
	s.define(command.Flags())
	remote.remote.Flags(command.Flags())
	return command
}

// typedForDaemon names a typed flag that a server's doctor would pass over. Beside a typed --server, a
// file is taken to hold the way to that server.
func typedForDaemon(flags *pflag.FlagSet) (name string) {
	forClient := []string{"server", "server-ca", "token-file", "output", "log-level", "log-format"}
	if flags.Changed("server") {
		forClient = append(forClient, "config")
	}
	flags.Visit(func(flag *pflag.Flag) {
		if !slices.Contains(forClient, flag.Name) {
			name = flag.Name
		}
	})
	return name
}

// examine opens what the settings name, and listens nowhere.
func (s *server) examine(ctx context.Context) (_ []operate.Finding, err error) {
	process := daemons.Process{Now: s.now, Cache: &cachenode.Config{Disks: s.cache.Disks}}
	if process.Lineage, err = s.lineageConfig(); err != nil {
		return nil, err
	}
	if process.Invalidator, err = s.invalidatorConfig(); err != nil {
		return nil, err
	}
	if err := s.openOrigins(ctx, process.Cache); err != nil {
		return nil, err
	}
	if len(s.gateway.Routes.Backends) > 0 {
		if process.Gateway, err = s.gatewayConfig(); err != nil {
			return nil, err
		}
	}
	// A node's or a gateway's settings may name no store, and the default one is not theirs.
	if s.Store != "" || s.Catalog != "" || len(s.cache.Disks) == 0 && process.Gateway == nil {
		if process.Store, err = s.openStore(); err != nil {
			return nil, err
		}
	}
	if s.Catalog != "" {
		if process.Catalog, err = s.openCatalog(process.Store); err != nil {
			return nil, err
		}
	}
	if s.cache.Invalidator != "" {
		read, err := readCredentials(s.process, nil)
		if err != nil {
			return nil, err
		}
		process.Link = nodeapi.NewLink(read.sent, read.authorities)
	}
	checks, err := s.doctorOf(process)
	if err != nil {
		return nil, err
	}
	return checks.Run(ctx), nil
}

func (s *server) doctorOf(process daemons.Process) (doctor.Doctor, error) {
	authorities, err := readAuthorities("--admin-tls-ca", s.process.TLSCA)
	checks := doctor.Doctor{
		Store: process.Store, Catalog: process.Catalog, Lineage: process.Lineage, Gateway: process.Gateway,
		Now: process.Now, Do: nodeapi.NewLink("", authorities).Do,
	}
	if process.Tagger != nil || process.Invalidator != nil {
		checks.Storage = &s.storage.Options
	}
	if process.Invalidator != nil {
		checks.Alluxio = process.Invalidator.Alluxio
	}
	if process.Cache != nil {
		checks.Origins, checks.Disks = process.Cache.Origins, process.Cache.Disks
		checks.Invalidator = nodeapi.Client{URL: s.cache.Invalidator, Link: process.Link}
	}
	return checks, err
}

func (a *app) printFindings(findings []operate.Finding) (err error) {
	if a.Output == "table" {
		// A remedy is too long for a column.
		for _, f := range findings {
			fmt.Fprintf(a.stdout, "%-8s %s\n", render.Printable(f.State), render.Printable(f.Check+": "+f.Detail))
			if f.Remedy != "" {
				fmt.Fprintf(a.stdout, "%-8s %s\n", "", render.Printable(f.Remedy))
			}
		}
	} else {
		rows := render.Rows{Columns: []string{"check", "state", "detail", "remedy"}}
		for _, f := range findings {
			rows.Add(f.Check, f.State, f.Detail, f.Remedy)
		}
		err = rows.Write(a.stdout, a.Output)
	}
	if err == nil && slices.ContainsFunc(findings, func(f operate.Finding) bool { return f.State == operate.Failed }) {
		return errors.New("a check has failed")
	}
	return err
}
