package commands

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/services/internal/config"
	"github.com/thermocline/thermocline/services/internal/render"
)

// app is what the commands share: the common settings, and the back ends that those name.
type app struct {
	config.Common
	// began is set once the command line has been understood.
	began          bool
	stdout, stderr io.Writer
	opened         []io.Closer
}

func (a *app) close() {
	for _, closer := range a.opened {
		_ = closer.Close() // every write has been committed or reported by now
	}
}

// now stands still at --at, so that a command gives the same answer each time.
func (a *app) now() time.Time { return cmp.Or(a.At, time.Now().UTC()) }

// runningClock starts at --at.
func (a *app) runningClock() func() time.Time {
	if a.At.IsZero() {
		return time.Now
	}
	start := time.Now()
	return func() time.Time { return a.At.Add(time.Since(start)) }
}

func (a *app) logger(byDefault string) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(cmp.Or(a.LogLevel, byDefault))) // the flag takes only known levels
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: asRedactedText}
	if a.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(a.stderr, options))
	}
	return slog.New(slog.NewTextHandler(a.stderr, options))
}

// asRedactedText has durations and addresses read the same in both formats, and hides a password in a
// URL, as a location from the metastore may have.
func asRedactedText(_ []string, attr slog.Attr) slog.Attr {
	switch value := attr.Value.Any().(type) {
	case time.Time, slog.Level:
	case string, lake.Location, error, fmt.Stringer:
		attr.Value = slog.StringValue(config.Redact(fmt.Sprint(value)))
	}
	return attr
}

// eventCluster is the cluster of the events that name none.
func (a *app) eventCluster() string { return cmp.Or(a.Cluster, lake.DefaultCluster) }

// openStore connects to nothing.
func (a *app) openStore() (*store.Store, error) {
	address := a.Store
	if address == "" {
		state := os.Getenv("XDG_STATE_HOME")
		if state == "" {
			home, err := os.UserHomeDir()
			if err != nil {
				return nil, usagef("--store is needed, since there is no state folder: %w", err)
			}
			state = filepath.Join(home, ".local", "state")
		}
		address = "sqlite:" + filepath.Join(state, "thermocline", "store.db")
	}
	address, err := a.withStorePassword(address)
	if err != nil {
		return nil, err
	}
	db, err := store.Open(address)
	if err != nil {
		return nil, usagef("--store: %w", err)
	}
	a.opened = append(a.opened, db)
	return db, nil
}

// withStorePassword also refuses an address that has a password where errors would repeat it.
func (a *app) withStorePassword(address string) (string, error) {
	parsed, unreadable := url.Parse(address)
	if unreadable != nil || parsed.Scheme != "mysql" {
		return address, nil //nolint:nilerr // the store says what it wants
	}
	if strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") || parsed.Query().Has("password") {
		return "", usagef("--store: want mysql://user@host:port/db, and the password in --store-password-file")
	}
	password, err := readPassword("--store-password-file", a.StorePasswordFile, config.StorePasswordVariable)
	if err != nil || password == "" {
		return address, err
	}
	if _, has := parsed.User.Password(); has {
		return "", usagef("--store has a password, and so has --store-password-file or %s", config.StorePasswordVariable)
	}
	parsed.User = url.UserPassword(parsed.User.Username(), password)
	return parsed.String(), nil
}

// readPassword prefers the file to the variable. Spaces may be part of a password, but not a line's end.
func readPassword(setting, path, variable string) (string, error) {
	if path == "" {
		return os.Getenv(variable), nil
	}
	text, err := readSecretFile(setting, path)
	password := strings.TrimRight(string(withoutBOM(text)), "\r\n")
	if err == nil && password == "" {
		err = usagef("%s: the file is empty", setting)
	}
	return password, err
}

func (a *app) connectStore(ctx context.Context) (*store.Store, error) {
	db, err := a.openStore()
	if err != nil {
		return nil, err
	}
	return db, db.Migrate(ctx)
}

func (a *app) openCatalog(db *store.Store) (metastore.Catalog, error) {
	if a.Catalog == "" {
		return nil, usagef("--catalog is needed: thrift://host:port or file:///warehouse")
	}
	options, err := a.Metastore.Options()
	if err != nil {
		return nil, usageError{err}
	}
	catalog, err := metastore.Open(a.Catalog, db, options)
	if err != nil {
		return nil, usagef("--catalog: %w", err)
	}
	a.opened = append(a.opened, catalog)
	return catalog, nil
}

// partitionRows are rows about a cluster and a partition.
type partitionRows struct{ render.Rows }

func newPartitionRows(columns ...string) *partitionRows {
	return &partitionRows{render.Rows{Columns: append([]string{"cluster", "database", "table", "partition"}, columns...)}}
}

func (r *partitionRows) add(cluster string, partition lake.Partition, cells ...any) {
	r.Add(append([]any{cluster, partition.Table.Database, partition.Table.Name, partition.Name}, cells...)...)
}

// print gives a person the hint in place of a table with no rows.
func (a *app) print(rows *partitionRows, emptyHint string) error {
	if a.Output == "table" && len(rows.Cells) == 0 {
		_, err := io.WriteString(a.stderr, emptyHint+"\n")
		return err
	}
	return rows.Write(a.stdout, a.Output)
}
