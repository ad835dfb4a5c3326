package results

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/thermocline/thermocline/gateway/internal/protocol"
)

// queryInfo is what a coordinator says of a query that has ended.
type queryInfo struct {
	State   string `json:"state"`
	Type    string `json:"queryType"`
	Session struct {
		Principal          string                     `json:"principal"`
		User               string                     `json:"user"`
		OriginalUser       string                     `json:"originalUser"`
		Groups             []string                   `json:"groups"`
		OriginalUserGroups []string                   `json:"originalUserGroups"`
		EnabledRoles       []string                   `json:"enabledRoles"`
		CatalogRoles       map[string]json.RawMessage `json:"catalogRoles"`
		TimeZone           json.RawMessage            `json:"timeZoneKey"`
		Locale             string                     `json:"locale"`
	} `json:"session"`
	// Tables come from the analysis, so they include views, what is beneath those, and scans that were optimised away.
	Tables   []referencedTable `json:"referencedTables"`
	Routines *[]struct {
		Name string `json:"routine"`
	} `json:"routines"`
}

type referencedTable struct {
	Catalog string   `json:"catalog"`
	Schema  string   `json:"schema"`
	Table   string   `json:"table"`
	Filters []string `json:"filters"`
	Columns []column `json:"columns"`
}

// column has had its masks under both names.
type column struct {
	Mask  string   `json:"mask"`
	Masks []string `json:"masks"`
}

func fetchInfo(ctx context.Context, coordinator protocol.Client, id string, header http.Header) (info queryInfo, err error) {
	text, err := coordinator.QueryInfo(ctx, id, header)
	if err == nil {
		err = json.Unmarshal(text, &info)
	}
	switch {
	case err != nil:
		return info, fmt.Errorf("GET /v1/query/%s: %w", id, err)
	case info.State != "FINISHED":
		return info, fmt.Errorf("the query is %s", info.State)
	case info.Session.User == "" || info.Routines == nil:
		return info, errors.New("the coordinator names no user or no functions")
	}
	return info, nil
}

// caller is equal for two queries by one login, as one user, with the same groups, roles and defaults.
func (q queryInfo) caller() string {
	for _, set := range [][]string{q.Session.Groups, q.Session.OriginalUserGroups, q.Session.EnabledRoles} {
		slices.Sort(set)
	}
	text, _ := json.Marshal(q.Session) // it was parsed
	return digest(text)
}

func (t referencedTable) isRestricted() bool {
	return len(t.Filters) > 0 || slices.ContainsFunc(t.Columns, func(c column) bool { return c.Mask != "" || len(c.Masks) > 0 })
}
