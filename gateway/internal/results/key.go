package results

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/gateway/internal/sqltext"
)

// FreshTag is the client tag that asks for a result from the cluster.
const FreshTag = "fresh-result"

// unkeyed are the protocol's headers that cannot change a result, or that the key holds in another form.
// Any other is part of the key, so one that a later Trino adds is too.
var unkeyed = []string{"Trace-Token", "Client-Info", "Resource-Estimate", "Transaction-Id", "Prepared-Statement", "Client-Tags"}

// unordered are the headers that clients fill from a map.
var unordered = []string{"Session", "Role", "Extra-Credential", "Client-Capabilities"}

func wantsFresh(s *protocol.Statement) bool {
	return slices.Contains(s.ClientTags(), FreshTag) ||
		strings.Contains(strings.ToLower(strings.Join(s.Header.Values("Cache-Control"), ",")), "no-cache")
}

// ownTags leaves out those that concern the gateway. So a hit does not queue among the slow queries.
func (c *Cache) ownTags(s *protocol.Statement) []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(s.ClientTags())), func(tag string) bool { return tag == FreshTag || tag == c.SlowTag() })
}

// keyOf rests on what the client claims. Who it proved to be is compared before a hit.
func keyOf(cluster string, s *protocol.Statement, parsed sqltext.Statement, tags []string) string {
	text := appendFields(nil, cluster, parsed.Text, parsed.Arguments, claimedLogin(s.Header), strings.Join(tags, ","))
	for _, header := range slices.Sorted(maps.Keys(s.Header)) {
		name, ofProtocol := strings.CutPrefix(header, s.Dialect.Header(""))
		if !ofProtocol || slices.Contains(unkeyed, name) {
			continue
		}
		values := s.Header[header]
		if slices.Contains(unordered, name) {
			values = s.List(name)
			// Of two entries with one name the order decides, so it is kept.
			slices.SortStableFunc(values, func(a, b string) int { return strings.Compare(nameOfEntry(a), nameOfEntry(b)) })
		}
		text = appendFields(text, name, string(appendFields(nil, values...)))
	}
	return digest(text)
}

func nameOfEntry(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return strings.TrimSpace(name)
}

// claimedLogin keeps callers from replacing each other's results. A password stays out of the key, where
// it could be guessed at.
func claimedLogin(header http.Header) string {
	if login, _, ok := (&http.Request{Header: header}).BasicAuth(); ok {
		return login
	}
	if scheme, token, _ := strings.Cut(header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}
