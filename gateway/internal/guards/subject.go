package guards

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/gateway/internal/sqltext"
)

const (
	noteName       = "guards"
	maxShapeBytes  = 500
	maxUserBytes   = 256
	maxChatterText = 32 << 10
)

// subject is what the guards keep of a query, in its notes. Its JSON is stored.
type subject struct {
	Fingerprint string `json:"fingerprint"`
	Shape       string `json:"shape"`
	User        string `json:"user"`
	// Account is whose allowance the query uses. It stands for the login and the user together, since a
	// coordinator checks the first when it takes a query, but the right to act as the second only later.
	Account string `json:"account"`
	// OwnLimits says that the session changes the engine's limits or its plan, so a failure says nothing of others' runs.
	OwnLimits bool `json:"own_limits,omitempty"`
	Writes    bool `json:"writes,omitempty"`
	// OldDay is the newest date in the text, if that is old enough for a backfill.
	OldDay string `json:"old_day,omitempty"`
}

// subjectOf returns false for what no guard applies to.
func subjectOf(statement *protocol.Statement, settings Settings, now time.Time) (subject, bool) {
	parsed := statement.Parsed()
	if isChatter(parsed, statement, now) {
		return subject{}, false
	}
	shape, login := sqltext.Shape(parsed.Text), loginOf(statement.Header)
	s := subject{
		Fingerprint: sqltext.Fingerprint(shape), Shape: cut(shape, maxShapeBytes), Writes: parsed.Kind != sqltext.Query,
		User: cut(cmp.Or(statement.User(), login, "credential "+digest(statement.Header.Get("Authorization"))), maxUserBytes),
	}
	s.Account = digest(login + "\x00" + s.User)
	s.OwnLimits = strings.HasPrefix(shape, "with session ") || tunesEngine(statement.Header)
	if day, found := parsed.NewestDate(); found && now.Sub(day) > settings.BackfillAge {
		s.OldDay = day.Format(time.DateOnly)
	}
	return s, !s.matches(settings.Exempt, statement)
}

// harmless are the session properties that cannot make a query need more, or allow it less, memory or input.
var harmless = []string{"query_max_run_time", "query_max_execution_time", "query_max_planning_time", "query_max_cpu_time", "query_priority"}

// tunesEngine reads the headers of both engines, since a client can send both and each engine heeds its own.
func tunesEngine(header http.Header) bool {
	return slices.ContainsFunc([]protocol.Dialect{protocol.Trino, protocol.Presto}, func(dialect protocol.Dialect) bool {
		return slices.ContainsFunc((&protocol.Statement{Dialect: dialect, Header: header}).List("Session"), func(property string) bool {
			name, _, _ := strings.Cut(property, "=")
			return !slices.Contains(harmless, strings.TrimSpace(name))
		})
	})
}

// isChatter knows what drivers and tools send by themselves, and would break without.
func isChatter(parsed sqltext.Statement, statement *protocol.Statement, now time.Time) bool {
	if parsed.Kind != sqltext.Query {
		// The writes that change no table are CREATE SCHEMA, and kill_query, which a user at a limit needs.
		return len(parsed.Targets) == 0 && !parsed.TargetsUnknown
	}
	if len(parsed.Text) > maxChatterText {
		return false
	}
	if probe := strings.ToLower(strings.Join(strings.Fields(parsed.Text), " ")); probe == "select 1" || probe == "select version()" {
		return true
	}
	names := strings.ToLower(statement.Catalog() + " " + statement.Schema() + " " + parsed.Text)
	if !strings.Contains(names, "system") && !strings.Contains(names, "information_schema") {
		return false // most queries need no closer look
	}
	scans, _ := parsed.Scans(nil, now) // what is too complex to follow is no chatter
	return len(scans) > 0 && !slices.ContainsFunc(scans, func(scan sqltext.Scan) bool {
		table := scan.Table.In(statement.Catalog(), statement.Schema())
		return table.Catalog != "system" && table.Schema != "information_schema"
	})
}

// loginOf is the name in a password login or a JWT. It is true only once a coordinator has taken the query.
func loginOf(header http.Header) string {
	if name, _, ok := (&http.Request{Header: header}).BasicAuth(); ok {
		return name
	}
	if parts := strings.SplitN(header.Get("Authorization"), ".", 4); len(parts) == 3 {
		claims, _ := base64.RawURLEncoding.DecodeString(parts[1]) // another kind of token has no subject
		return gjson.GetBytes(claims, "sub").Str
	}
	return ""
}

func (s subject) matches(matches []Match, statement *protocol.Statement) bool {
	return slices.ContainsFunc(matches, func(m Match) bool {
		return m == Match{"fingerprint", s.Fingerprint} || m == Match{"user", s.User} || m == Match{"source", statement.Source()} ||
			m.By == "tag" && slices.Contains(statement.ClientTags(), m.Value)
	})
}

func (s subject) noteIn(query *hooks.Query) {
	if query.Notes == nil {
		query.Notes = map[string]string{}
	}
	text, _ := json.Marshal(s) // plain values
	query.Notes[noteName] = string(text)
}

// notedIn returns false for a query that is exempt, or whose notes are lost.
func notedIn(query *hooks.Query) (s subject, ok bool) {
	err := json.Unmarshal([]byte(query.Notes[noteName]), &s)
	return s, err == nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// cut also makes the text valid UTF-8, so that it is the same after a trip through JSON.
func cut(text string, most int) string {
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
