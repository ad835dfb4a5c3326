package commands

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
	"github.com/thermocline/thermocline/services/internal/admin"
	"github.com/thermocline/thermocline/services/internal/api"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/progress"
	"github.com/thermocline/thermocline/services/internal/render"
)

// needs is what a command works on when there is no --server.
type needs int

const (
	needsStore needs = iota
	// mayUseCatalog does without one if none is known.
	mayUseCatalog
	needsCatalog
	// needsNode asks the ring of --node.
	needsNode
	// needsLake reads storage, and the catalog only for a table's name.
	needsLake
	// needsServer has nothing to work on: what it asks for is in a running process.
	needsServer
)

var everything = operate.Paging{Limit: operate.All}

// session is one run of an operator's command. Whether its operations are local or remote, it prints the same.
type session struct {
	*app
	operator operate.Operator
	// local is nil with --server.
	local *operate.Local

	remote  config.Remote
	storage config.Storage
	ring    config.Ring
	filters config.FilterCache
	// target is the folder or the table of a command that chooses files.
	target string
}

// operation completes a command that works on the back ends, or through --server.
func (a *app) operation(needs needs, command *cobra.Command, run func(context.Context, *session, []string) error) *cobra.Command {
	return (&session{app: a}).operation(needs, command, run)
}

func (s *session) operation(needs needs, command *cobra.Command, run func(context.Context, *session, []string) error) *cobra.Command {
	switch s.remote.Flags(command.Flags()); needs {
	case needsCatalog:
		s.storage.Flags(command.Flags())
	case needsNode:
		s.ring.Flags(command.Flags())
	}
	// This runs before the environment and the file are read, where a store may stand beside a server.
	var typed string
	checkArgs := command.Args
	command.Args = func(command *cobra.Command, args []string) error {
		for _, name := range []string{"store", "node"} {
			if command.Flags().Changed(name) {
				typed = name
			}
		}
		return checkArgs(command, args)
	}
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		switch {
		case s.remote.Server == "" && needs == needsServer:
			err = usagef("--server is needed: the --admin-listen address of a running gateway")
		case s.remote.Server == "":
			err = s.connect(command.Context(), needs)
		case typed != "":
			err = usagef(`--%s cannot be used with a server; add --server "" to set that aside`, typed)
		default:
			s.operator, err = s.client()
		}
		if err == nil {
			err = run(command.Context(), s, args)
		}
		if err != nil && operate.AsError(err).Code == operate.Invalid {
			return usageError{err}
		}
		return err
	}
	return command
}

func (s *session) connect(ctx context.Context, needs needs) (err error) {
	backends := operate.Backends{Storage: lakeview.NewStorage(s.storage.Options), Now: s.now, Log: s.logger("warn")}
	if needs == needsNode {
		// The token goes only to an address that the operator has named, and not to those in the store.
		var link *nodeapi.Link
		link, err = s.link()
		backends.Self, backends.Nodes = s.ring.Node, func(url string) nodeapi.Client { return nodeapi.Client{URL: url, Link: link} }
	} else if needs != needsLake {
		backends.Store, err = s.connectStore(ctx)
	}
	if err == nil && s.target != "" {
		err = s.connectLake(ctx, &backends)
	}
	if err != nil {
		return err
	}
	if needs == needsCatalog || needs == mayUseCatalog {
		if backends.Catalog, err = s.connectCatalog(ctx, backends.Store, needs == needsCatalog); err != nil {
			return err
		}
	}
	s.local = operate.New(backends)
	s.operator, s.local.GoByReports = s.local, true
	return nil
}

// connectCatalog takes, without --catalog, the one that the last plan was applied to.
func (s *session) connectCatalog(ctx context.Context, db *store.Store, isNeeded bool) (catalog metastore.Catalog, _ error) {
	applied, err := tags.ReadApplied(ctx, db.Reader)
	if err != nil {
		return nil, err
	}
	if s.Catalog = cmp.Or(s.Catalog, applied.Catalog); s.Catalog != "" || isNeeded {
		catalog, err = s.openCatalog(db)
	}
	s.Catalog = "" // it is the one in use, and needs no check
	return catalog, err
}

func (s *session) client() (api.Client, error) {
	address, err := s.remote.URL()
	if err != nil {
		return api.Client{}, usagef("--server: %w", err)
	}
	link, err := s.link()
	return api.Client{URL: address, Do: link.Do, Log: s.logger("warn")}, err
}

// link has the operator's token, for --server or --node.
func (s *session) link() (*nodeapi.Link, error) {
	token, err := s.token()
	if err != nil || s.remote.ServerCA == "" {
		return nodeapi.NewLink(token, nil), err
	}
	certificates, err := os.ReadFile(s.remote.ServerCA)
	if err != nil {
		return nil, usagef("--server-ca: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(certificates) {
		return nil, usagef("--server-ca: %s holds no PEM certificate", s.remote.ServerCA)
	}
	return nodeapi.NewLink(token, authorities), nil
}

func (s *session) token() (string, error) {
	if s.remote.TokenFile == "" {
		return strings.TrimSpace(os.Getenv(config.TokenVariable)), nil
	}
	text, err := readSecretFile("--token-file", s.remote.TokenFile)
	if err != nil {
		return "", err
	}
	tokens, err := admin.ParseTokenFile(text)
	if err != nil {
		return "", usagef("--token-file: %w", err)
	}
	return tokens[0], nil
}

func (s *session) scope() operate.Scope { return operate.Scope{Cluster: s.Cluster, At: s.At} }

func (s *session) planScope() operate.PlanScope {
	return operate.PlanScope{Scope: s.scope(), Catalog: s.Catalog}
}

// showPlanning draws a bar until the returned function is called. Of a server's plan it knows no total.
func (s *session) showPlanning() (finish func()) {
	if s.local != nil {
		s.local.Progress, finish = s.showProgress("planning tables")
		return finish
	}
	bar := progress.Bar(s.stderr, "waiting for the server's plan", -1)
	_ = bar.RenderBlank() // a bar that cannot be drawn is no failure
	return func() { _ = bar.Finish() }
}

func (a *app) showProgress(label string) (update func(done, total int), finish func()) {
	bar := progress.Bar(a.stderr, label, 1)
	return func(done, total int) {
		bar.ChangeMax(total + 1)
		_ = bar.Set(done) // a bar that cannot be drawn is no failure
	}, func() { _ = bar.Finish() }
}

// tell writes a line for a person, which may hold a server's text.
func (s *session) tell(format string, args ...any) {
	fmt.Fprintln(s.stderr, render.Printable(fmt.Sprintf(format, args...)))
}

// write gives a person the hint in place of a table with no rows.
func (s *session) write(rows render.Rows, emptyHint string) error {
	return s.print(&partitionRows{rows}, emptyHint)
}
