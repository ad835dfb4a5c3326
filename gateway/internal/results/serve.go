package results

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
)

// fetchTime is how long a hit's client may take: the engines' own patience with a silent one.
const fetchTime = 5 * time.Minute

var encodingHeader = protocol.Trino.Header("Query-Data-Encoding")

func pageURI(base, queryID, resultID string, number int) string {
	return fmt.Sprintf("%s%s%s/%s/%d", base, hooks.AnswersPath, queryID, resultID, number)
}

// hold keeps a result in this process for a further fetchTime.
func (c *Cache) hold(ctx context.Context, id string) (_ result, found bool, err error) {
	text, _ := c.held.Get(ctx, id)
	if text == nil {
		if text, err = c.Backend.Get(ctx, resultKey(id)); err != nil {
			return result{}, false, err
		}
	}
	decoded, found := decodeResult(text)
	if found {
		err = c.held.Put(ctx, id, text, fetchTime)
	}
	return decoded, found, err
}

// ServeAnswer serves the pages of any gateway's hit. A change that comes meanwhile does not end it, just
// as it would not end a running query.
func (c *Cache) ServeAnswer(w http.ResponseWriter, r *http.Request, base string) {
	parts := strings.Split(strings.TrimPrefix(r.URL.Path, hooks.AnswersPath), "/")
	number, err := strconv.Atoi(parts[len(parts)-1])
	if len(parts) != 3 || !protocol.IsOwnQueryID(parts[0]) || err != nil || number < 0 {
		http.NotFound(w, r)
		return
	}
	if r.Method == http.MethodDelete {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	queryID, resultID := parts[0], parts[1]
	rows, found, err := c.hold(r.Context(), resultID)
	switch {
	case err != nil:
		// Every client asks again, and may then reach the gateway that holds the result.
		http.Error(w, "the result cache cannot be reached", http.StatusServiceUnavailable)
		return
	case !found || number >= max(len(rows.pages), 1):
		http.Error(w, "the cached result is gone; run the query again", http.StatusNotFound)
		return
	}
	page := protocol.NewPage(queryID, base, "FINISHED")
	page.Set("columns", rows.columns)
	if len(rows.warnings) > 0 {
		page.Set("warnings", rows.warnings)
	}
	if number+1 < len(rows.pages) {
		page.SetText("nextUri", pageURI(base, queryID, resultID, number+1))
	}
	if number < len(rows.pages) && r.Method == http.MethodGet {
		page.Set("data", rows.pages[number])
		c.metrics.servedBytes.Add(float64(len(rows.pages[number])))
	}
	if len(rows.encoding) > 0 {
		w.Header().Set(encodingHeader, string(rows.encoding))
	}
	w.Header().Set("X-Cache", "hit")
	page.Send(w)
}
