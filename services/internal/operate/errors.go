package operate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/switches"
	"github.com/thermocline/thermocline/services/internal/config"
)

// Code says whose fault an error is.
type Code string

const (
	// Invalid is a request that can never succeed.
	Invalid  Code = "invalid"
	NotFound Code = "not_found"
	// Conflict is a request that the present state rules out.
	Conflict Code = "conflict"
	// Expired is a cursor whose list is no longer kept.
	Expired  Code = "expired"
	TooLarge Code = "too_large"
	// NotServed is a request for another process.
	NotServed Code = "not_served"
	// Unavailable is the failure of a back end.
	Unavailable Code = "unavailable"
)

// Error is a failed operation.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"error"`
	Logged
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func mark(code Code, err error) error {
	if err == nil {
		return nil
	}
	return Errorf(code, "%v", err)
}

// AsError takes an error without a code for a back end's. It hides any password in a URL.
func AsError(err error) *Error {
	known := Error{Code: Unavailable}
	if coded, ok := errors.AsType[*Error](err); ok {
		known = *coded
	} else if errors.Is(err, switches.ErrInvalid) {
		known.Code = Invalid
	} else if errors.Is(err, switches.ErrInForce) {
		known.Code = Conflict
	}
	known.Message = config.Redact(err.Error())
	return &known
}

// shown hides the password that a location from the metastore may have.
func shown(location lake.Location) lake.Location {
	return lake.Location(config.Redact(string(location)))
}

// Logged holds the first warnings that an operation logged, for a caller who cannot see the log.
type Logged struct {
	Warnings []LogLine `json:"warnings,omitempty"`
}

// Lines returns the warnings.
func (l Logged) Lines() []LogLine { return l.Warnings }

// LogLine is one warning.
type LogLine struct {
	Message string   `json:"message"`
	Details []Detail `json:"details,omitempty"`
}

// Detail is a named piece of text.
type Detail struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

const maxWarnings = 100

// recorder is a log handler that keeps warnings.
type recorder struct {
	mu    *sync.Mutex
	kept  *Logged
	attrs []slog.Attr
}

// record returns the process's log, with a copy of its warnings going to the recorder.
func (l *Local) record() (*slog.Logger, recorder) {
	r := recorder{mu: new(sync.Mutex), kept: new(Logged)}
	return slog.New(slog.NewMultiHandler(l.backends.Log.Handler(), r)), r
}

func (r recorder) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (r recorder) WithGroup(string) slog.Handler { return r }

func (r recorder) WithAttrs(attrs []slog.Attr) slog.Handler {
	r.attrs = slices.Concat(r.attrs, attrs)
	return r
}

func (r recorder) Handle(_ context.Context, record slog.Record) error {
	line := LogLine{Message: record.Message}
	for _, attr := range slices.AppendSeq(slices.Clone(r.attrs), record.Attrs) {
		line.Details = append(line.Details, Detail{Name: attr.Key, Text: config.Redact(attr.Value.Resolve().String())})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.kept.Warnings) < maxWarnings {
		r.kept.Warnings = append(r.kept.Warnings, line)
	}
	return nil
}

// explain adds the warnings to an error.
func (r recorder) explain(err error) error {
	known := AsError(err)
	known.Logged = *r.kept
	return known
}

// find tells a name that the catalog lacks from a catalog that fails.
func find(ctx context.Context, catalog metastore.Catalog, target lake.Partition) error {
	watched := &watchedCatalog{Catalog: catalog}
	err := lakeview.Find(ctx, watched, target)
	if watched.failed {
		return err
	}
	return mark(NotFound, err)
}

type watchedCatalog struct {
	metastore.Catalog
	failed bool
}

func (c *watchedCatalog) watch(names []string, err error) ([]string, error) {
	c.failed = c.failed || err != nil
	return names, err
}

func (c *watchedCatalog) Databases(ctx context.Context) ([]string, error) {
	return c.watch(c.Catalog.Databases(ctx))
}

func (c *watchedCatalog) Tables(ctx context.Context, database string) ([]string, error) {
	return c.watch(c.Catalog.Tables(ctx, database))
}

func (c *watchedCatalog) PartitionNames(ctx context.Context, table lake.Table) ([]string, error) {
	return c.watch(c.Catalog.PartitionNames(ctx, table))
}
