package protocol

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// Statement is a query as a client submits it.
type Statement struct {
	Dialect Dialect
	// Header goes to the coordinator. It holds the caller's credentials.
	Header http.Header
	// Body is the text that was sent.
	Body string
	// SQL is what will run: Body, or the text that its EXECUTE names or quotes. An EXECUTE that cannot be
	// resolved stays as it is.
	SQL string
	// Using is what follows the name or the string of a resolved EXECUTE, such as " USING 1, 'a'".
	Using string
}

// NewStatement keeps the header. It fails only for a prepared statement that cannot be decoded.
func NewStatement(body string, header http.Header) (*Statement, error) {
	s := &Statement{Dialect: DialectOf(header), Header: header, Body: body, SQL: body}
	return s, s.resolve()
}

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
