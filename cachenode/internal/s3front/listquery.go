package s3front

import (
	"encoding/base64"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/thermocline/thermocline/cachenode/internal/s3err"
	"github.com/thermocline/thermocline/internal/origin"
)

var listParams = []string{
	"list-type", "prefix", "delimiter", "max-keys", "encoding-type",
	"marker", "start-after", "continuation-token", "fetch-owner",
}

// listQuery is a ListObjects request of either version. Its Limit is zero only if the client says so.
type listQuery struct {
	origin.Query
	v2         bool
	urlEncoded bool
}

func parseListQuery(params url.Values) (query listQuery, err error) {
	for _, name := range []string{"prefix", "delimiter", "marker", "start-after"} {
		if value := params.Get(name); len(value) > maxKeyBytes || !utf8.ValidString(value) {
			return query, s3err.InvalidArgument(name + " must be UTF-8, of at most 1024 bytes.")
		}
	}
	query.Prefix, query.Delimiter, query.Limit = params.Get("prefix"), params.Get("delimiter"), origin.MaxPageEntries
	if asked := params.Get("max-keys"); asked != "" {
		limit, err := strconv.ParseUint(asked, 10, 31)
		if err != nil {
			return query, s3err.InvalidArgument("max-keys must be a number from 0 to 2147483647.")
		}
		query.Limit = min(int(limit), query.Limit)
	}
	encoding := params.Get("encoding-type")
	if query.urlEncoded = strings.EqualFold(encoding, "url"); !query.urlEncoded && encoding != "" {
		return query, s3err.InvalidArgument("encoding-type must be url.")
	}
	switch params.Get("list-type") {
	case "", "1":
		query.After = params.Get("marker")
	case "2":
		query.v2, query.After = true, params.Get("start-after")
		if token := params.Get("continuation-token"); token != "" {
			query.Cursor, err = decodeToken(token)
		}
	default:
		err = s3err.InvalidArgument("list-type must be 2.")
	}
	return query, err
}

// A token holds the whole cursor, so any node can go on with a listing that another began.
// Its alphabet needs no escaping, which DuckDB would not undo.
var tokenEncoding = base64.RawURLEncoding

func encodeToken(cursor origin.Cursor) string {
	return tokenEncoding.EncodeToString([]byte(cursor.After)) + "." + tokenEncoding.EncodeToString([]byte(cursor.Token))
}

func decodeToken(token string) (origin.Cursor, error) {
	first, second, hasDot := strings.Cut(token, ".")
	after, afterErr := tokenEncoding.DecodeString(first)
	originToken, tokenErr := tokenEncoding.DecodeString(second)
	if !hasDot || afterErr != nil || tokenErr != nil || !utf8.Valid(after) {
		return origin.Cursor{}, s3err.InvalidArgument("continuation-token does not come from this cache.")
	}
	return origin.Cursor{After: string(after), Token: string(originToken)}, nil
}
