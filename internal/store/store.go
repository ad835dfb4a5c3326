// Package store is the SQL database in which the daemons meet. The same statements run on SQLite
// and on the MySQL protocol, within what TiDB supports.
package store

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	_ "modernc.org/sqlite" // registers the driver
)

const (
	maxConnections = 16
	// Proxies and servers drop older connections without a word.
	connectionLifetime = 3 * time.Minute
	dialTimeout        = 5 * time.Second
	// Longer than the servers' 50 s wait for a lock, so that their error arrives first.
	ioTimeout = time.Minute
	// The server ends a session that is silent for this many seconds. Otherwise a process whose machine
	// died in a transaction would keep its locks for hours. It is under the 50 s that others wait for them.
	silenceLimit = "40"
	idleTime     = 15 * time.Second
)

// Store is a database. Reads that need no transaction are its own methods; writes go through Update.
type Store struct {
	Reader
	db *sql.DB
	// sqlitePath is empty on the MySQL protocol.
	sqlitePath string
	// turns queues this process's transactions, since SQLite has one writer and makes the others poll.
	turns chan struct{}
}

// Open checks an address, "sqlite:PATH" or "mysql://user:password@host:port/db". It does not
// connect: call Migrate before anything else.
func Open(address string) (*Store, error) {
	if path, ok := strings.CutPrefix(address, "sqlite:"); ok {
		return openSQLite(path)
	}
	if strings.HasPrefix(address, "mysql://") {
		return openMySQL(address)
	}
	// The address is not repeated, since it may hold a password.
	return nil, errors.New("want sqlite:PATH or mysql://user:password@host:port/db")
}

func openSQLite(path string) (*Store, error) {
	if path == "" {
		return nil, errors.New("sqlite: needs the path of a file")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	source := url.URL{Scheme: "file", Path: path, RawQuery: url.Values{
		"_pragma": {"busy_timeout(30000)", "journal_mode(WAL)", "synchronous(FULL)"},
		"_txlock": {"immediate"},
	}.Encode()}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	store := newStore(db, "sqlite:"+path, 1)
	store.sqlitePath = path
	return store, nil
}

func openMySQL(address string) (*Store, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" || len(parsed.Path) < 2 {
		return nil, errors.New("want mysql://user:password@host:port/db, with special characters in the password written as %XX")
	}
	config, err := mysql.ParseDSN("/?" + parsed.RawQuery)
	if err != nil {
		return nil, err
	}
	config.Net, config.Addr = "tcp", parsed.Host
	if parsed.Port() == "" {
		config.Addr = net.JoinHostPort(parsed.Hostname(), "3306")
	}
	if config.TLS != nil {
		config.TLS.ServerName = parsed.Hostname()
	}
	config.User, config.DBName = parsed.User.Username(), parsed.Path[1:]
	config.Passwd, _ = parsed.User.Password()
	config.Timeout, config.ReadTimeout, config.WriteTimeout = dialTimeout, ioTimeout, ioTimeout
	params := map[string]string{"wait_timeout": silenceLimit}
	maps.Copy(params, config.Params)
	config.Params, config.InterpolateParams = params, true
	config.ClientFoundRows = true // a conditional UPDATE counts the rows that it matched, as SQLite does
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("mysql://%s/%s", config.Addr, config.DBName)
	db := sql.OpenDB(connector)
	db.SetConnMaxIdleTime(idleTime)
	return newStore(db, name, maxConnections), nil
}

func newStore(db *sql.DB, name string, writers int) *Store {
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	db.SetConnMaxLifetime(connectionLifetime)
	return &Store{Reader: Reader{conn: db, name: name}, db: db, turns: make(chan struct{}, writers)}
}

// makeFolder creates the folder of a SQLite file.
func (s *Store) makeFolder() error {
	if s.sqlitePath == "" {
		return nil
	}
	return s.named(os.MkdirAll(filepath.Dir(s.sqlitePath), 0o750))
}

// String is the address without credentials.
func (s *Store) String() string { return s.name }

// Close releases the connections.
func (s *Store) Close() error { return s.named(s.db.Close()) }
