package commands

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/thermocline/thermocline/gateway"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/render"
)

const exampleServer = " --server http://gateway:9200"

func (a *app) gatewayGroup() *cobra.Command {
	return group("gateway", "See and steer a running gateway: its backends, its choices and its blocks",
		a.gatewayBackends(), a.gatewayDrain(), a.gatewayUndrain(), a.gatewayExplain(), a.gatewayChoice(), a.gatewayBlocks(), a.gatewayLift(), a.gatewayFingerprint())
}

func (a *app) gatewayBackends() *cobra.Command {
	return a.operation(needsServer, &cobra.Command{
		Use:     "backends",
		Short:   "List the coordinators, with their health and load",
		Example: "  thermocline gateway backends" + exampleServer,
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		return s.writeCoordinators(s.operator.Coordinators(ctx, struct{}{}))
	})
}

func (a *app) gatewayDrain() *cobra.Command {
	return a.operation(needsServer, &cobra.Command{
		Use:     "drain CLUSTER|URL",
		Short:   "Send no new query to a cluster or a coordinator; its queries and transactions go on",
		Example: "  thermocline gateway drain bi" + exampleServer,
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		return s.writeCoordinators(s.operator.Drain(ctx, operate.DrainRequest{Target: args[0]}))
	})
}

func (a *app) gatewayUndrain() *cobra.Command {
	return a.operation(needsServer, &cobra.Command{
		Use:     "undrain CLUSTER|URL",
		Short:   "Undo a drain",
		Example: "  thermocline gateway undrain bi" + exampleServer,
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		coordinators, err := s.operator.Undrain(ctx, operate.DrainRequest{Target: args[0]})
		for _, c := range coordinators.Items {
			if c.Draining {
				s.tell("%s still drains: by its other name, or by --backend-drain.", c.URL)
			}
		}
		return s.writeCoordinators(coordinators, err)
	})
}

func (s *session) writeCoordinators(coordinators operate.Page[gateway.Coordinator], err error) error {
	if err != nil {
		return err
	}
	rows := render.Rows{Columns: []string{"cluster", "url", "state", "engine", "running", "queued", "workers", "load", "problem"}}
	for _, c := range coordinators.Items {
		if s.Cluster == "" || s.Cluster == c.Cluster {
			rows.Add(c.Cluster, c.URL, operate.StateOf(c), strings.TrimSpace(c.Engine+" "+c.Version), c.Running, c.Queued, c.Workers, c.Load, c.Problem)
		}
	}
	return s.write(rows, "No backend is in that cluster.")
}

func (a *app) gatewayExplain() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain SQL",
		Short: "Say where a statement would go now, and why; nothing is run",
		Long: `Say where a statement would go now, and why; nothing is run. "-" reads it from standard input.

The reason and what the estimate counted go to standard error. With --output json they are part of the result.`,
		Example: `  thermocline gateway explain "SELECT * FROM hive.sales.orders WHERE dt = '2026-12-01'"` + exampleServer,
		Args:    cobra.ExactArgs(1),
	}
	var asked config.Question
	asked.Flags(command.Flags())
	return a.operation(needsServer, command, func(ctx context.Context, s *session, args []string) (err error) {
		if asked.SQL, err = statementIn(args[0]); err != nil {
			return err
		}
		return s.writeChoice(s.operator.ExplainRouting(ctx, asked.Question))
	})
}

func (a *app) gatewayChoice() *cobra.Command {
	return a.operation(needsServer, &cobra.Command{
		Use:     "choice QUERY_ID",
		Short:   "Say where a query of the last hour went, and why",
		Example: "  thermocline gateway choice 20261201_100000_00042_k3x9p" + exampleServer,
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		return s.writeChoice(s.operator.Choice(ctx, operate.ChoiceRequest{QueryID: args[0]}))
	})
}

// writeChoice has a row for each coordinator that was weighed.
func (s *session) writeChoice(choice gateway.Choice, err error) error {
	if err != nil {
		return err
	}
	if s.Output == "json" {
		encoder := json.NewEncoder(s.stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode([]gateway.Choice{choice})
	}
	if choice.Cluster == "" {
		s.tell("Nowhere: %s.", choice.Reason)
	} else {
		s.tell("To %s at %s, by %s: %s.", choice.Cluster, choice.Coordinator, choice.By, choice.Reason)
	}
	for _, line := range choice.Basis {
		s.tell("  %s", line)
	}
	rows := render.Rows{Columns: []string{"cluster", "coordinator", "verdict", "remote_bytes", "load"}}
	for _, c := range choice.Candidates {
		verdict, remote := cmp.Or(c.Excluded, "passed over"), render.Bytes(-1)
		if c.Cluster == choice.Cluster && c.Coordinator == choice.Coordinator {
			verdict = "chosen"
		}
		if c.RemoteBytes != nil {
			remote = render.Bytes(*c.RemoteBytes)
		}
		rows.Add(c.Cluster, c.Coordinator, verdict, remote, c.Load)
	}
	return s.write(rows, "No other coordinator was weighed.")
}

func (a *app) gatewayBlocks() *cobra.Command {
	return a.operation(needsServer, &cobra.Command{
		Use:     "blocks",
		Short:   "List the fingerprints that are refused or sent to the slow group, newest first",
		Example: "  thermocline gateway blocks" + exampleServer,
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		blocks, err := s.operator.Blocks(ctx, everything)
		return s.writeBlocks(blocks.Page, err)
	})
}

func (a *app) gatewayLift() *cobra.Command {
	return a.operation(needsServer, &cobra.Command{
		Use:     "lift FINGERPRINT",
		Short:   "End a fingerprint's blocks, at every gateway that shares a Redis",
		Example: "  thermocline gateway lift 5f0c1e7a9b3d2468" + exampleServer,
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		lifted, err := s.operator.Lift(ctx, operate.LiftRequest{Fingerprint: args[0]})
		if err == nil {
			s.tell("These are lifted:")
		}
		return s.writeBlocks(lifted, err)
	})
}

func (s *session) writeBlocks(blocks operate.Page[gateway.Block], err error) error {
	if err != nil {
		return err
	}
	rows := render.Rows{Columns: []string{"fingerprint", "guard", "effect", "holds_for", "until", "user", "query_id", "reason", "shape"}}
	for _, b := range blocks.Items {
		scope := "everyone"
		if b.Personal {
			scope = "user"
		}
		rows.Add(b.Fingerprint, string(b.Guard), operate.EffectOf(b), scope, b.Until.Format(time.RFC3339), b.User, b.QueryID, b.Reason, b.Shape)
	}
	return s.write(rows, "Nothing is blocked.")
}

func (a *app) gatewayFingerprint() *cobra.Command {
	return &cobra.Command{
		Use:     "fingerprint SQL",
		Short:   `Print the fingerprint of a statement; "-" reads it from standard input`,
		Example: `  thermocline gateway fingerprint "SELECT * FROM sales.orders WHERE dt = '2026-12-01'"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			sql, err := statementIn(args[0])
			if err != nil {
				return err
			}
			rows := render.Rows{Columns: []string{"fingerprint", "shape"}}
			rows.Add(gateway.Fingerprint(sql))
			return rows.Write(a.stdout, a.Output)
		},
	}
}

// statementIn takes an argument for the statement itself, and "-" for standard input.
func statementIn(argument string) (string, error) {
	const most = 4 << 20
	if argument == "-" {
		text, err := io.ReadAll(io.LimitReader(transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop)), most+1))
		if err != nil {
			return "", err
		}
		argument = string(text)
	}
	switch {
	case len(argument) > most:
		return "", usagef("the statement is larger than 4 MiB")
	case strings.TrimSpace(argument) == "":
		return "", usagef("the statement is empty")
	}
	return argument, nil
}
