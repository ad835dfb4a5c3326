package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

// queryTimeout is generous because a cold Trino on two busy cores is slow.
const queryTimeout = 5 * time.Minute

// Query runs one statement on the lab's Trino and returns its rows, or fails
// the test. Names default to the schema hive.lab. Each session entry is a
// property, such as "hive.insert_existing_partitions_behavior=OVERWRITE".
//
// Integers come back as int64, real and double as float64, and every other
// type as encoding/json decodes Trino's form of it. Query also works in a
// t.Cleanup function.
func Query(t testing.TB, sql string, session ...string) [][]any {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), queryTimeout)
	defer cancel()
	rows, err := Execute(ctx, Setting(t, "TRINO"), sql, session...)
	if err != nil {
		t.Fatalf("trino: %v\nin: %s", err, sql)
	}
	return rows
}

// page is one reply of Trino's client protocol.
type page struct {
	NextURI string
	Columns []struct{ Type string }
	Data    [][]json.RawMessage
	Error   *struct{ ErrorName, Message string }
}

// Execute is Query for a caller that wants the error. Server is the URL
// of a Trino, or of a Presto, which gets no session and needs names in full.
func Execute(ctx context.Context, server, sql string, session ...string) ([][]any, error) {
	header := http.Header{"X-Trino-User": {"lab"}, "X-Trino-Catalog": {"hive"}, "X-Trino-Schema": {"lab"}, "X-Presto-User": {"lab"}}
	for _, property := range session {
		name, value, _ := strings.Cut(property, "=")
		header.Add("X-Trino-Session", name+"="+url.QueryEscape(value))
	}
	var rows [][]any
	reply, err := fetchPage(ctx, http.MethodPost, server+"/v1/statement", sql, header)
	for ; err == nil; reply, err = fetchPage(ctx, http.MethodGet, reply.NextURI, "", header) {
		if reply.Error != nil {
			return nil, fmt.Errorf("%s: %s", reply.Error.ErrorName, reply.Error.Message)
		}
		for _, cells := range reply.Data {
			row := make([]any, len(cells))
			for i, cell := range cells {
				if row[i], err = decodeCell(reply.Columns[i].Type, cell); err != nil {
					return nil, err
				}
			}
			rows = append(rows, row)
		}
		if reply.NextURI == "" {
			return rows, nil
		}
	}
	return nil, err
}

func fetchPage(ctx context.Context, method, address, body string, header http.Header) (page, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return page{}, err
	}
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return page{}, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return page{}, err
	}
	if response.StatusCode != http.StatusOK {
		return page{}, fmt.Errorf("%s: %s", response.Status, text)
	}
	var reply page
	err = json.Unmarshal(text, &reply)
	return reply, err
}

// decodeCell keeps integers exact, which a float64 would not above 2^53.
func decodeCell(columnType string, cell json.RawMessage) (any, error) {
	switch columnType {
	case "tinyint", "smallint", "integer", "bigint":
		var integer *int64
		if err := json.Unmarshal(cell, &integer); err != nil || integer == nil {
			return nil, err
		}
		return *integer, nil
	default:
		var value any
		err := json.Unmarshal(cell, &value)
		return value, err
	}
}
