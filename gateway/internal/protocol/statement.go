package protocol

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/gateway/internal/sqltext"
)

// Statement is a query as a client submits it.
type Statement struct {
	Dialect Dialect
	// Header goes to the coordinator. It holds the caller's credentials.
	Header http.Header
	// Body is the text that was sent.
	Body string

	parsed sqltext.Statement
}

// NewStatement keeps the header. It fails only for a prepared statement that cannot be decoded.
func NewStatement(body string, header http.Header) (_ *Statement, err error) {
	s := &Statement{Dialect: DialectOf(header), Header: header, Body: body}
	s.parsed = sqltext.Parse(body, func(name string) (sql string, found bool) {
		sql, found, err = s.prepared(name)
		return sql, found
	})
	return s, err
}

// Parsed takes off every wrapper, such as EXECUTE, and says what is inside.
func (s *Statement) Parsed() sqltext.Statement { return s.parsed }

// Get returns a protocol header by its short name, such as "Catalog".
func (s *Statement) Get(name string) string {
	return strings.TrimSpace(s.Header.Get(s.Dialect.Header(name)))
}

// List returns the entries of a protocol header, such as "Session", still URL-encoded.
func (s *Statement) List(name string) []string { return listOf(s.Header, s.Dialect.Header(name)) }

// User is who the client says it is, which no coordinator has checked yet. It is empty for a client that
// sends only a token or a ticket.
func (s *Statement) User() string {
	login, _, _ := (&http.Request{Header: s.Header}).BasicAuth()
	return cmp.Or(s.Get("User"), login)
}

func (s *Statement) Source() string       { return s.Get("Source") }
func (s *Statement) Catalog() string      { return s.Get("Catalog") }
func (s *Statement) Schema() string       { return s.Get("Schema") }
func (s *Statement) ClientTags() []string { return s.List("Client-Tags") }

// Transaction is the id of the open transaction, or empty.
func (s *Statement) Transaction() string {
	if id := s.Get("Transaction-Id"); !strings.EqualFold(id, "NONE") {
		return id
	}
	return ""
}

// AddClientTag writes all the tags as one header, since the engines read only the first.
func (s *Statement) AddClientTag(tag string) {
	if tags := s.ClientTags(); !slices.Contains(tags, tag) {
		s.Header.Set(s.Dialect.Header("Client-Tags"), strings.Join(append(tags, tag), ","))
	}
}
