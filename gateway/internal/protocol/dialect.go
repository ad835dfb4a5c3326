// Package protocol is the client protocol of Trino and Presto: statements, pages, errors and a small client.
package protocol

import (
	"net/http"
	"strings"
)

// Dialect is the engine whose headers a client sends.
type Dialect string

const (
	Trino  Dialect = "Trino"
	Presto Dialect = "Presto"
)

// DialectOf takes a request for Trino's unless all its protocol headers are Presto's.
func DialectOf(header http.Header) Dialect {
	dialect := Trino
	for name := range header {
		if strings.HasPrefix(name, Trino.Header("")) {
			return Trino
		}
		if strings.HasPrefix(name, Presto.Header("")) {
			dialect = Presto
		}
	}
	return dialect
}

// Header gives the full name of a protocol header: "User" is X-Trino-User.
func (d Dialect) Header(name string) string { return "X-" + string(d) + "-" + name }

// unforwarded are the headers that concern one hop, or that only a proxy may set.
var unforwarded = strings.Fields(`Connection Keep-Alive Proxy-Authenticate Proxy-Authorization Proxy-Connection Te Trailer
	Transfer-Encoding Upgrade Expect Content-Length Accept-Encoding Forwarded X-Real-Ip X-Presto-Prefix-Url`)

// EndToEnd returns a copy of the headers that may go on to the next hop.
func EndToEnd(header http.Header) http.Header {
	kept := header.Clone()
	for _, name := range listOf(header, "Connection") {
		kept.Del(name)
	}
	for _, name := range unforwarded {
		delete(kept, name)
	}
	for name := range kept {
		if strings.HasPrefix(name, "X-Forwarded-") {
			delete(kept, name)
		}
	}
	return kept
}

// listOf reads a header that may be repeated, and may hold several entries with commas between.
func listOf(header http.Header, name string) (entries []string) {
	for _, value := range header.Values(name) {
		for entry := range strings.SplitSeq(value, ",") {
			if entry = strings.TrimSpace(entry); entry != "" {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}
