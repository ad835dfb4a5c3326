package lab

import (
	"bytes"
	"encoding/csv"
	"path/filepath"
	"strings"
	"testing"
)

// DuckDB runs a script in a new DuckDB that downloads nothing, and returns the rows of all its results.
func DuckDB(t testing.TB, script string) [][]string {
	t.Helper()
	command := Command(t, filepath.Join(Install(t, "duckdb"), "bin", "duckdb"), "-bail", "-batch", "-csv", "-noheader")
	command.Env = append(command.Env, "TZ=UTC")
	command.Stdin = strings.NewReader("SET autoinstall_known_extensions = false;\n" + script + "\n")
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("DuckDB: %v\n%s", err, &complaints)
	}
	results := csv.NewReader(bytes.NewReader(output))
	results.FieldsPerRecord = -1
	rows, err := results.ReadAll()
	if err != nil {
		t.Fatalf("DuckDB's output: %v", err)
	}
	return rows
}
