// Package storetest gives tests a store of their own.
package storetest

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/store"
)

// SQLite returns the address of a new file.
func SQLite(t testing.TB) string { return "sqlite:" + filepath.Join(t.TempDir(), "store.db") }

// MySQL returns the address of a new database on the server of another address.
func MySQL(t testing.TB, server string) string {
	t.Helper()
	address, err := url.Parse(server)
	require.NoError(t, err)
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User = "tcp", address.Host, address.User.Username()
	config.Passwd, _ = address.User.Password()
	db, err := sql.Open("mysql", config.FormatDSN())
	require.NoError(t, err)
	name := "test_" + strings.ToLower(rand.Text())
	_, err = db.Exec("CREATE DATABASE " + name)
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := db.Exec("DROP DATABASE " + name)
		require.NoError(t, err)
		require.NoError(t, db.Close())
	})
	address.Path = "/" + name
	return address.String()
}

// Open returns the migrated store at an address, and closes it after the test.
func Open(t testing.TB, address string) *store.Store {
	t.Helper()
	db, err := store.Open(address)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	require.NoError(t, db.Migrate(t.Context()))
	return db
}

// New returns an empty SQLite store.
func New(t testing.TB) *store.Store { return Open(t, SQLite(t)) }

// Update runs a transaction that must succeed.
func Update(t testing.TB, db *store.Store, change func(*store.Tx) error) {
	t.Helper()
	require.NoError(t, db.Update(t.Context(), change))
}
