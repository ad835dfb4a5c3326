package protocol

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func compressed(sql string) string {
	return url.QueryEscape("$zstd:" + base64.URLEncoding.EncodeToString(zstd.EncodeTo(nil, []byte(sql))))
}

func TestExecuteIsResolved(t *testing.T) {
	header := http.Header{"X-Trino-Prepared-Statement": {"a=SELECT+%3F%2C+1, b+c=SELECT+2", "z=" + compressed("SELECT 3")}}
	for body, want := range map[string][2]string{
		"SELECT 'EXECUTE a'":                          {"SELECT 'EXECUTE a'", ""},
		"/* c **/ execute -- d\r\n a USING 'x'":       {"SELECT ?, 1", "'x'"},
		`EXECUTE"b c"`:                                {"SELECT 2", ""},
		"EXECUTE z":                                   {"SELECT 3", ""},
		"EXECUTE unknown":                             {"EXECUTE unknown", ""},
		"EXECUTE IMMEDIATE 'SELECT ''a'', ?' USING 1": {"SELECT 'a', ?", "1"},
	} {
		statement, err := NewStatement(body, header)
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{statement.Parsed().Text, strings.TrimSpace(statement.Parsed().Arguments)}, body)
	}
}

func TestAPreparedStatementCannotGrowWithoutBound(t *testing.T) {
	_, err := NewStatement("EXECUTE z", http.Header{"X-Trino-Prepared-Statement": {"z=" + compressed(strings.Repeat(" ", MaxStatementBytes+1))}})
	assert.ErrorContains(t, err, `the prepared statement "z"`)
}

func TestTheUserIsTheLoginUnlessOneIsNamed(t *testing.T) {
	request := http.Request{Header: http.Header{"X-Presto-Source": {"cli"}}}
	request.SetBasicAuth("ada", "secret")
	statement, err := NewStatement("", request.Header)
	require.NoError(t, err)
	assert.Equal(t, [2]string{"ada", "cli"}, [2]string{statement.User(), statement.Source()})
	request.Header.Set("X-Presto-User", "grace")
	assert.Equal(t, "grace", statement.User())
}

const samplePage = `{"id":"q","nextUri":"http://c/v1/statement/x?slug=s","columns":[{"name":"nextUri"}],"data":[[9007199254740993,"\"]}"]],"stats":{"state":"RUNNING"},"error":null}`

func TestAPageThatIsCutShortIsRefused(t *testing.T) {
	for size := range len(samplePage) {
		_, err := ParsePage([]byte(samplePage[:size]))
		assert.Error(t, err, samplePage[:size])
	}
}

func FuzzPage(f *testing.F) {
	f.Add([]byte(samplePage))
	f.Add(bytes.Join(Failure("q", "http://g", Rejected.Errorf("no \x00<")).Pieces(), nil))
	f.Fuzz(func(t *testing.T, text []byte) {
		page, err := ParsePage(text)
		var before, after map[string]json.RawMessage
		if err != nil || json.Unmarshal(text, &before) != nil {
			return
		}
		require.NoError(t, json.Unmarshal(bytes.Join(page.Pieces(), nil), &after))
		for _, name := range []string{"id", "nextUri", "columns", "data", "stats", "error"} {
			assert.Equal(t, before[name], after[name], name)
		}
	})
}

func FuzzStatement(f *testing.F) {
	f.Add("EXECUTE a USING 1", "a=SELECT+1")
	f.Add("EXECUTE z", "z="+compressed("SELECT 3"))
	f.Fuzz(func(t *testing.T, body, prepared string) {
		statement, _ := NewStatement(body, http.Header{"X-Trino-Prepared-Statement": {prepared}})
		assert.LessOrEqual(t, len(statement.Parsed().Text), 2*max(len(body), len(prepared), MaxStatementBytes))
	})
}
