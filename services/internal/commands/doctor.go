package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/cachenode"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/services/internal/daemons"
	"github.com/thermocline/thermocline/services/internal/doctor"
	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/render"
)

func (a *app) doctor() *cobra.Command {
	s, remote := &server{app: a}, &session{app: a}
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Try each configured dependency, and name the remedy for each fault",
		Long: `Try each configured dependency, and name the remedy for each fault.

It takes the settings of serve, so give it the daemon's file and run it as the daemon's user. With
--server, that process tries its own. The exit status is 1 if a check has failed, and 0 for warnings.`,
		Example: `  thermocline doctor --config /etc/thermocline/thermocline.yaml
  thermocline doctor --server http://127.0.0.1:9200`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			examine := s.examine
			if remote.remote.Server != "" {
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
	// A node's settings name no store, and the default one is not theirs.
	if s.Store != "" || s.Catalog != "" || len(s.cache.Disks) == 0 {
		if process.Store, err = s.openStore(); err != nil {
			return nil, err
		}
	}
	if s.Catalog != "" {
		if process.Catalog, err = s.openCatalog(process.Store); err != nil {
			return nil, err
		}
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
		Store: process.Store, Catalog: process.Catalog, Lineage: process.Lineage, Now: process.Now, Do: nodeapi.NewLink("", authorities).Do,
	}
	if process.Tagger != nil || process.Invalidator != nil {
		checks.Storage = &s.storage.Options
	}
	if process.Invalidator != nil {
		checks.Alluxio = process.Invalidator.Alluxio
	}
	if process.Cache != nil {
		checks.Origins, checks.Disks, checks.Invalidator = process.Cache.Origins, process.Cache.Disks, s.cache.Invalidator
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
