package results

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/gateway/internal/sqltext"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
)

var (
	// The engine's own flag would not do: it calls now() deterministic, and transform() not.
	//go:embed deterministic.txt
	deterministicText string
	deterministic     = strings.Fields(deterministicText)

	// Hive quotes and escapes in ways that our lexer does not know, so a word counts wherever it stands.
	volatileInHive = regexp.MustCompile(`(?i)current_|localtime|tablesample|logged_in_user|unix_timestamp\W*\(\s*\)`)
)

// vet fills in the entry's tables, or says why the result may not be stored.
func (c *Cache) vet(ctx context.Context, info queryInfo, e *entry) (verdict, error) {
	if info.Type != "SELECT" || len(info.Tables) == 0 {
		return unfollowed, errors.New("it reads no table")
	}
	for _, routine := range *info.Routines {
		if name := strings.ToLower(routine.Name); !slices.Contains(deterministic, name) && !slices.Contains(c.Functions, name) {
			return volatile, fmt.Errorf("it calls %s", name)
		}
	}
	for _, t := range info.Tables {
		table := lake.NewTable(t.Schema, t.Table)
		switch {
		case t.isRestricted():
			return restricted, fmt.Errorf("%s has a row filter or a mask", table)
		case !slices.Contains(c.Catalogs, t.Catalog) || table.Database == "information_schema" || table.Database == "sys":
			return unfollowed, fmt.Errorf("it reads %s.%s", t.Catalog, table)
		case !slices.Contains(e.Tables, table):
			e.Tables = append(e.Tables, table)
		}
	}
	// A definition that has changed since the query began has left a mark, or soon will.
	for _, table := range e.Tables {
		definition, err := c.Catalog.Definition(ctx, table)
		if errors.Is(err, metastore.ErrNotFound) {
			return unfollowed, err
		} else if err != nil {
			return unknown, err
		}
		if why, cause := vetDefinition(definition); why != "" {
			return why, fmt.Errorf("%s %s", table, cause)
		}
		if definition.Format == metastore.Hudi {
			e.Hudi = append(e.Hudi, table)
		}
	}
	if !c.followsTimelines(ctx, e.Hudi) {
		return unfollowed, fmt.Errorf("no invalidator follows the timelines of %v", e.Hudi)
	}
	return "", nil
}

func vetDefinition(d metastore.Definition) (_ verdict, cause string) {
	var found string
	switch {
	case d.Relation == metastore.EngineView:
		found = sqltext.Volatile(d.SQL)
	case d.Relation == metastore.HiveView:
		found = volatileInHive.FindString(d.SQL)
	case d.Relation != metastore.StoredTable || d.Format != metastore.Plain && d.Format != metastore.Hudi:
		return unfollowed, "can change without a report"
	}
	if found != "" {
		return volatile, "uses " + found
	}
	return "", ""
}
