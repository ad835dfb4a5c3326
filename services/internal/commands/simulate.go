package commands

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/simulate"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/curves"
	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/render"
)

// simulation is one run of the command.
type simulation struct {
	*app
	settings config.Simulation
}

func (a *app) simulate() *cobra.Command {
	s := &simulation{app: a}
	command := &cobra.Command{
		Use:   "simulate FILE…",
		Short: "Replay a log of queries, to see what caches of several sizes would serve",
		Long: `Replay files of query events through the planner, and set it beside LRU, the seven-day mean and
hindsight, for each cluster and budget. The files are those that "thermocline ingest" reads.

Nothing is changed, and --store is not opened. Sizes come from --catalog, or else from the events'
bytes. The replay ends with the log, or at --at. It needs four days of reads; two weeks are better.`,
		Example: "  thermocline simulate --budget 1TiB,2TiB,4TiB --html curves.html events-*.jsonl.gz",
		Args:    a.ingest().Args,
		RunE: func(command *cobra.Command, files []string) error {
			return s.run(command.Context(), files, command.InOrStdin())
		},
	}
	s.settings.Flags(command.Flags())
	return command
}

func (s *simulation) run(ctx context.Context, files []string, stdin io.Reader) error {
	if err := s.checkPage(files); err != nil {
		return err
	}
	surveyed, clusters, err := s.load(ctx, files, stdin)
	if err != nil {
		return err
	}
	fmt.Fprintln(s.stderr, surveyed.Sizing())
	var (
		results  []simulate.Result
		tooShort error
	)
	for _, cluster := range clusters {
		settings := simulate.Settings{Cluster: cluster, Budgets: s.settings.Sizes[cluster], Rules: s.settings.Rules.Options, Every: s.settings.PlanEvery}
		if settings.Budgets == nil {
			settings.Budgets = s.settings.Sizes[""]
		}
		var done func()
		settings.Progress, done = s.showProgress("replaying " + cluster)
		result, err := surveyed.Replay(ctx, settings)
		switch done(); {
		case errors.Is(err, simulate.ErrTooShort):
			tooShort = errors.Join(tooShort, err)
		case err != nil:
			return err
		default:
			results = append(results, result)
		}
	}
	if len(results) == 0 {
		return tooShort
	} else if tooShort != nil {
		fmt.Fprintln(s.stderr, tooShort)
	}
	return errors.Join(s.report(results), s.writePage(surveyed, results))
}

// checkPage fails before the work what would fail after it, and keeps a slip from overwriting a log.
func (s *simulation) checkPage(files []string) error {
	if s.settings.HTML == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Dir(s.settings.HTML)); err != nil {
		return usagef("--html: %w", err)
	}
	page, _ := os.Stat(s.settings.HTML) // it need not exist
	for _, name := range files {
		if file, err := os.Stat(name); err == nil && os.SameFile(page, file) {
			return usagef("--html would overwrite %s", name)
		}
	}
	return nil
}

// load counts the files in a store of its own, which drops duplicates and orders the rest.
func (s *simulation) load(ctx context.Context, files []string, stdin io.Reader) (_ *simulate.Lake, clusters []string, err error) {
	folder, err := os.MkdirTemp("", "thermocline-simulate-")
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	db, err := store.Open("sqlite:" + filepath.Join(folder, "store.db"))
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = db.Close() }() // it is about to be removed
	view, err := s.view(ctx, db)
	if err := cmp.Or(err, db.Migrate(ctx)); err != nil {
		return nil, nil, err
	}
	log, err := s.read(ctx, db, files, stdin)
	if err != nil {
		return nil, nil, err
	}
	surveyed, err := s.survey(log, view)
	return surveyed, log.Clusters(), err
}

// view is nil without --catalog.
func (s *simulation) view(ctx context.Context, db *store.Store) (*lakeview.View, error) {
	if s.Catalog == "" {
		return nil, nil
	}
	catalog, err := s.openCatalog(db)
	return lakeview.New(ctx, lakeview.Config{Catalog: catalog, Storage: lakeview.NewStorage(s.settings.Storage.Options), Log: s.logger("warn")}), err
}

func (s *simulation) read(ctx context.Context, db *store.Store, files []string, stdin io.Reader) (*simulate.Log, error) {
	// Events after --at are left out below, and not refused one by one as being in the future.
	now := time.Now()
	if s.At.After(now) {
		now = s.At
	}
	log := simulate.NewLog()
	counter := operate.New(operate.Backends{Store: db})
	request := operate.IngestRequest{Scope: operate.Scope{Cluster: s.Cluster, At: now}, Catalogs: s.settings.Catalogs}
	for _, name := range files {
		if _, err := s.ingestFile(ctx, counter, request, name, stdin); err != nil {
			return nil, err
		}
	}
	if err := db.Scans(ctx, s.Cluster, time.UnixMilli(0), cmp.Or(s.At, now.AddDate(0, 0, 1)), log.AddRead); err != nil {
		return nil, err
	}
	writes, err := db.Log(store.ReportedWrites).Events(ctx, 0, math.MaxInt)
	if err != nil {
		return nil, err
	}
	for _, write := range writes {
		log.AddWrite(write.Time, write.Changes[0].Partition)
	}
	if len(log.Clusters()) > 0 {
		return log, nil
	}
	problem := "the files hold no read of the lake"
	if s.Cluster != "" {
		problem += " by cluster " + s.Cluster
	}
	if !s.At.IsZero() {
		problem += " before " + s.At.Format(time.RFC3339)
	}
	return nil, errors.New(problem)
}

func (s *simulation) survey(log *simulate.Log, view *lakeview.View) (surveyed *simulate.Lake, err error) {
	hint := "the events give no bytes, so name the lake's --catalog"
	if view == nil {
		surveyed, err = log.Survey(nil, nil)
	} else {
		update, done := s.showProgress("describing tables")
		surveyed, err = log.Survey(view, update)
		if done(); err == nil || errors.Is(err, simulate.ErrNoSizes) {
			err = cmp.Or(view.Finish(), err)
		}
		hint = "the events give no bytes, and the catalog has no size for the tables that they read"
	}
	if errors.Is(err, simulate.ErrNoSizes) {
		err = fmt.Errorf("%w: %s", err, hint)
	}
	return surveyed, err
}

func (s *simulation) report(results []simulate.Result) error {
	rows := render.Rows{Columns: []string{"cluster", "budget", "strategy", "hit_share", "served", "fetched", "preloaded", "read"}}
	for _, result := range results {
		fmt.Fprintf(s.stderr, "%s: %s\n", result.Cluster, result.Scope())
		for _, point := range result.Points {
			for _, o := range point.Outcomes {
				rows.Add(result.Cluster, render.Bytes(point.Budget), string(o.Strategy), math.Round(1e4*result.Share(o.Served))/1e4,
					render.Bytes(o.Served), render.Bytes(o.Fetched), render.Bytes(o.Preloaded), render.Bytes(result.Read))
			}
		}
	}
	err := rows.Write(s.stdout, s.Output)
	for i := 0; i < len(results) && s.Output == "table"; i++ {
		fmt.Fprintf(s.stderr, "%s: %s\n", results[i].Cluster, results[i].Advice())
	}
	return err
}

func (s *simulation) writePage(surveyed *simulate.Lake, results []simulate.Result) error {
	if s.settings.HTML == "" {
		return nil
	}
	var page bytes.Buffer
	if err := curves.Write(&page, surveyed.Sizing(), results); err != nil {
		return err
	}
	return os.WriteFile(s.settings.HTML, page.Bytes(), 0o666)
}
