package protocol

import (
	"net/url"
	"strings"

	"github.com/thermocline/thermocline/gateway/internal/sqltext"
)

// Parsed takes off every wrapper, EXPLAIN ANALYZE EXECUTE too, and says what is inside.
func (s *Statement) Parsed() sqltext.Statement { return sqltext.Parse(s.Body, s.prepared) }

// prepared takes the last entry of a name, as the engines do.
func (s *Statement) prepared(wanted string) (string, bool) {
	var encoded *string
	for _, entry := range s.List("Prepared-Statement") {
		key, value, _ := strings.Cut(entry, "=")
		if name, _ := url.QueryUnescape(strings.TrimSpace(key)); name == wanted {
			encoded = &value
		}
	}
	if encoded == nil {
		return "", false
	}
	sql, err := decodePrepared(strings.TrimSpace(*encoded))
	return sql, err == nil
}
