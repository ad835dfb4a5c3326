// Package engines spells a choice of files as DuckDB, Spark and Trino take it.
package engines

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/skipping/internal/index"
)

// Names are the engines that For knows.
var Names = []string{"duckdb", "spark", "trino"}

// trinoListLimit is the default of hive.domain-compaction-threshold.
const trinoListLimit = 1000

// Choice is the Parquet files of a table, by their verdicts.
type Choice struct {
	IsHudi bool
	// HasLogs means that some of the matching rows may be in logs.
	HasLogs bool

	kept, skipped []string
	sample        string
}

// Add takes a file's path.
func (c *Choice) Add(path string, verdict index.Verdict) {
	switch c.sample = path; verdict {
	case index.Kept:
		c.kept = append(c.kept, path)
	case index.ByPartition: // Trino does that itself
	default:
		c.skipped = append(c.skipped, path)
	}
}

// For fails where the engine would give wrong rows.
func (c *Choice) For(engine string) (text string, notes []string, _ error) {
	switch {
	case engine == "trino" && c.IsHudi:
		return "", nil, errors.New(`Trino's Hudi connector does not skip files by "$path", and its Hive connector does not read Hudi tables`) //nolint:staticcheck // a name
	case engine == "trino":
		return c.trino()
	case c.HasLogs:
		return "", nil, errors.New("some rows may be in Hudi's logs, which a reader of Parquet files would miss; a read-optimized list leaves them out on purpose")
	case engine == "duckdb":
		return c.duckDB()
	case slices.ContainsFunc(c.kept, func(path string) bool { return strings.ContainsAny(path, "\r\n") }):
		return "", nil, errors.New("a path has a line break, so it cannot stand in a list of lines")
	}
	var lines strings.Builder
	for _, path := range c.kept {
		lines.WriteString(hadoopGlob.Replace(path) + "\n")
	}
	return lines.String(), nil, nil
}

// Both engines take each path for a pattern.
var (
	hadoopGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)
	duckDBGlob = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")
)

func quoted(paths []string, escape func(string) string) string {
	literals := make([]string, len(paths))
	for i, path := range paths {
		literals[i] = "'" + strings.ReplaceAll(escape(path), "'", "''") + "'"
	}
	return "\n  " + strings.Join(literals, ",\n  ") + "\n"
}

func (c *Choice) duckDB() (text string, notes []string, _ error) {
	read := func(paths []string) string {
		options := "union_by_name = true"
		if c.IsHudi {
			options += ", hive_partitioning = false" // the files have those columns, and a folder's name need not be the value
		}
		return "read_parquet([" + quoted(paths, duckDBGlob.Replace) + "], " + options + ")"
	}
	switch {
	case len(c.kept) > 0:
		return read(c.kept) + "\n", nil, nil
	case c.sample != "": // DuckDB refuses an empty list
		return "(FROM " + read([]string{c.sample}) + " LIMIT 0)\n", nil, nil
	}
	return "", nil, errors.New("the table has no Parquet file from which DuckDB could learn its columns")
}

// trino names the files to skip, since a file that is new or spelled otherwise must still be read.
func (c *Choice) trino() (text string, notes []string, _ error) {
	// Two partitions of a catalog can share a folder.
	kept := slices.Sorted(slices.Values(c.kept))
	skipped := slices.DeleteFunc(c.skipped, func(path string) bool {
		_, isKept := slices.BinarySearch(kept, path)
		return isKept
	})
	if len(skipped) == 0 {
		return "TRUE\n", nil, nil
	}
	if len(skipped) >= trinoListLimit {
		notes = []string{fmt.Sprintf("The clause names %d files. Trino skips none of them unless hive.domain-compaction-threshold is higher, and query.max-length must allow for it.", len(skipped))}
	}
	return `"$path" NOT IN (` + quoted(skipped, func(path string) string { return path }) + ")\n", notes, nil
}
