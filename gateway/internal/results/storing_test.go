package results

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
)

func rowOf(bytes int) string { return `[["` + strings.Repeat("x", bytes) + `"]]` }

func TestAResultIsGatheredAndServedByAnyGateway(t *testing.T) {
	w := newWorld(t)
	a, b := w.start(), w.start()
	r := a.submit(selectOrders)
	b.poll(r, "", false)
	a.poll(r, "[[9007199254740993]]", false)
	r.polls-- // the client asks again
	b.poll(r, "[[9007199254740993]]", false)
	require.Equal(t, stored, b.finish(r, "[[2],[3]]", rowOf(pageBytes), "[[4]]"))

	want := []string{"[[9007199254740993],[2],[3]]", rowOf(pageBytes), "[[4]]"}
	first, second := a.submit(selectOrders), b.submit(selectOrders)
	assert.Equal(t, want, w.fetch(first))
	assert.NotEqual(t, first.first.ID, second.first.ID)

	a.down.Store(true)
	b.down.Store(true)
	assert.Equal(t, want, w.fetch(second), "a hit outlasts the back end")
	late := w.start()
	late.down.Store(true)
	assert.Equal(t, http.StatusServiceUnavailable, late.serve(http.MethodGet, first.first.NextURI).Code)
}

func TestAnEmptyResultAndInlineSegmentsAreServed(t *testing.T) {
	w := newWorld(t)
	g := w.start()
	require.Equal(t, stored, g.finish(g.submit(selectOrders)))
	assert.Equal(t, []string{""}, w.fetch(g.submit(selectOrders)))

	const inline = `{"encoding":"json","segments":[{"type":"inline","data":"W1sxXV0="}]}`
	require.Equal(t, stored, g.finish(g.submit(selectOrders, encodingHeader, "json"), inline, inline))
	assert.Equal(t, []string{inline, inline}, w.fetch(g.submit(selectOrders, encodingHeader, "json")))
	assert.Equal(t, spooled, g.finish(g.submit("TABLE orders"), `{"segments":[{"type":"inline"},{"type":"spooled"}]}`))
}

func TestOnlyAHitsOwnAddressesAnswer(t *testing.T) {
	g := newWorld(t).start()
	g.fill()
	first := g.submit(selectOrders).first
	stem := strings.TrimSuffix(first.NextURI, "0")
	assert.Equal(t, http.StatusOK, g.serve(http.MethodHead, first.NextURI).Code)
	assert.Equal(t, http.StatusNoContent, g.serve(http.MethodDelete, first.NextURI).Code)
	for _, uri := range []string{stem, stem + "1", stem + "-1", stem + "0/0", hooks.AnswersPath, pageURI("", first.ID, "guess", 0)} {
		assert.Equal(t, http.StatusNotFound, g.serve(http.MethodGet, uri).Code, uri)
	}
}

func TestOnlyAWholeResultIsStored(t *testing.T) {
	w := newWorld(t)
	a, b := w.start(), w.start()
	for name, fault := range map[string]func(*run){
		"a page went past the gateways": func(r *run) { r.polls++ },
		"a page was not recorded": func(r *run) {
			b.down.Store(true)
			b.poll(r, "[[2]]", false)
			b.down.Store(false)
		},
		"a stage was cancelled": func(r *run) { b.Truncated(t.Context(), &hooks.Query{ID: r.ID}) },
		"it failed": func(r *run) {
			a.End(t.Context(), r.Query, hooks.Ending{Outcome: hooks.Failed, Last: &hooks.Poll{Page: &protocol.Page{Columns: []byte("[]")}}})
		},
		"it is too large": func(r *run) {
			b.poll(r, rowOf(3<<20), false)
			a.poll(r, rowOf(2<<20), false)
		},
	} {
		a.catchUp()
		r := a.submit(selectOrders)
		a.poll(r, "", false)
		a.poll(r, "[[1]]", false)
		fault(r)
		assert.Contains(t, []verdict{incomplete, tooLarge}, a.finish(r, "[[3]]"), name)
		assert.Equal(t, miss, a.ask(), name)
	}
}

func TestWhatTheEngineUsedDecidesWhetherToStore(t *testing.T) {
	w := newWorld(t)
	g := w.start()
	for name, definition := range map[string]metastore.Definition{
		"view":       {Relation: metastore.EngineView, SQL: "SELECT 'current_date' FROM orders"},
		"dated":      {Relation: metastore.EngineView, SQL: "SELECT current_date FROM orders"},
		"of_hive":    {Relation: metastore.HiveView, SQL: "SELECT unix_timestamp(`a`) FROM orders"},
		"hive_dated": {Relation: metastore.HiveView, SQL: `SELECT 'it\'s', CURRENT_DATE, 'it\'s'`},
		"iceberg":    {Relation: metastore.StoredTable, Format: metastore.Iceberg},
		"delta":      {Relation: metastore.StoredTable, Format: metastore.Delta},
		"hudi":       {Relation: metastore.StoredTable, Format: metastore.Hudi},
		"acid":       {Relation: metastore.StoredTable, Format: metastore.Transactional},
		"symlinks":   {Relation: metastore.IndirectTable},
		"snapshot":   {},
	} {
		w.definitions[lake.NewTable("sales", name)] = definition
	}
	base := w.tables
	also := func(table string) string {
		return base + `,{"catalog":"hive","schema":"sales","table":"` + table + `"}`
	}
	with := func(member string) string { return strings.Replace(base, "}", ","+member+"}", 1) }
	for tables, want := range map[string]verdict{
		also("view"): stored, also("of_hive"): stored, also("dated"): volatile, also("hive_dated"): volatile,
		also("iceberg"): unfollowed, also("delta"): unfollowed, also("hudi"): unfollowed, also("acid"): unfollowed,
		also("symlinks"): unfollowed, also("snapshot"): unfollowed, also("orders$partitions"): unfollowed,
		"": unfollowed, strings.Replace(base, "hive", "mysql", 1): unfollowed,
		with(`"filters":["a > 1"]`): restricted, with(`"columns":[{"mask":"NULL"}]`): restricted, with(`"columns":[{"masks":["NULL"]}]`): restricted,
		"not JSON": unknown,
	} {
		w.tables = tables
		g.catchUp()
		assert.Equal(t, want, g.finish(g.submit(selectOrders, "Cache-Control", "no-cache"), "[[1]]"), tables)
	}
	w.tables = base
	for routine, want := range map[string]verdict{"transform": stored, "our_own": stored, "now": volatile, "random": volatile, "a_plugins": volatile} {
		w.routines = `{"routine":"sum"},{"routine":"` + routine + `"}`
		assert.Equal(t, want, g.finish(g.submit(selectOrders, "Cache-Control", "no-cache"), "[[1]]"), routine)
	}
}

func TestSomeTextsAreNeverLookedUp(t *testing.T) {
	g := newWorld(t).start()
	for _, sql := range []string{
		"SELECT current_user FROM orders", "SELECT * FROM orders TABLESAMPLE SYSTEM (1)", "EXPLAIN ANALYZE " + selectOrders,
		"SELECT * FROM TABLE(system.query('x')), orders", "EXECUTE IMMEDIATE 'SELECT ? FROM orders' USING current_date",
	} {
		assert.Equal(t, uncacheable, g.askFor(sql), sql)
	}
}

func TestTheKeyHoldsAllThatCanChangeAResult(t *testing.T) {
	g := newWorld(t).start()
	g.fill()
	for _, name := range strings.Fields(`User Original-User Catalog Schema Path Session Role Time-Zone Language Source Client-Tags
		Client-Capabilities Extra-Credential Query-Data-Encoding Not-Invented-Yet`) {
		assert.Equal(t, miss, g.ask("X-Trino-"+name, "a=b"), name)
	}
	assert.Equal(t, hit, g.ask("X-Trino-Client-Tags", "slow"))
	assert.Equal(t, miss, g.ask("Authorization", "Bearer abc"))
	assert.Equal(t, miss, g.askFor(selectOrders+" "))
	assert.Equal(t, hit, g.ask("X-Trino-Trace-Token", "1", "X-Trino-Transaction-Id", "NONE", "X-Trino-Prepared-Statement", "unused=x"))

	key := func(cluster, sql string, header http.Header) string {
		s, err := protocol.NewStatement(sql, header)
		require.NoError(t, err)
		return keyOf(cluster, s, s.Parsed(), nil)
	}
	session := func(values ...string) string { return key("bi", "", http.Header{"X-Trino-Session": values}) }
	assert.Equal(t, session("a=1,b=2"), session("b=2", "a=1"))
	assert.NotEqual(t, session("a=1,a=2"), session("a=2,a=1"))
	assert.NotEqual(t, key("bi", "", nil), key("etl", "", nil))
	prepared := http.Header{"X-Trino-Prepared-Statement": {"p=SELECT+%3F,q=SELECT+%3F,r=SELECT+-%3F"}}
	assert.Equal(t, key("bi", "EXECUTE p USING 1", prepared), key("bi", "EXECUTE q USING 1", prepared))
	assert.NotEqual(t, key("bi", "EXECUTE p USING 1", prepared), key("bi", "EXECUTE p USING 2", prepared))
	assert.NotEqual(t, key("bi", "EXECUTE p USING 1", prepared), key("bi", "EXECUTE r USING 1", prepared))
}

func TestAHitNeedsTheClustersWordForTheSameCaller(t *testing.T) {
	w := newWorld(t)
	g := w.start()
	w.session = `"user":"ann","groups":["a","b"]`
	g.fill()
	for session, want := range map[string]verdict{
		`"user":"ann","groups":["b","a"]`:                      hit,
		`"user":"ann","groups":["a"]`:                          unaccepted,
		`"user":"ann","groups":["a","b"],"principal":"bob"`:    unaccepted,
		`"user":"ann","groups":["a","b"],"enabledRoles":["r"]`: unaccepted,
		`"user":"ann","groups":["a","b"],"timeZoneKey":1`:      unaccepted,
	} {
		w.session = session
		assert.Equal(t, want, g.ask(), session)
	}
	g.finish(g.submit(selectOrders), "[[1]]")
	w.validating = func() int { return http.StatusUnauthorized }
	assert.Equal(t, unaccepted, g.ask())
}

func TestAFreshResultReplacesTheOld(t *testing.T) {
	w := newWorld(t)
	g := w.start()
	g.fill()
	require.Equal(t, stored, g.finish(g.submit(selectOrders, "X-Trino-Client-Tags", FreshTag), "[[2]]"))
	assert.Equal(t, []string{"[[2]]"}, w.fetch(g.submit(selectOrders)))
	assert.Equal(t, fresh, g.ask("Cache-Control", "max-age=0, No-Cache"))
	assert.Equal(t, miss, g.ask())
}

func TestADraftGivesItsRowsInOrderHoweverItsPollsCame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var records [][]byte
		var want, got [][]int
		pages := rapid.SliceOfN(rapid.SliceOf(rapid.SliceOfN(rapid.Int(), 0, 2)), 1, 8).Draw(t, "pages")
		for i, rows := range pages {
			data, _ := json.Marshal(rows)
			next := strings.Repeat("x", (i+2)%(len(pages)+1))
			for range rapid.IntRange(1, 2).Draw(t, "times") {
				records = append(records, draftRecord(strings.Repeat("x", i+1), next, data))
			}
			want = append(want, rows...)
		}
		draft := newFields()
		for _, record := range rapid.Permutation(records).Draw(t, "order") {
			draft = append(draft, record...)
		}
		joined, whole := pagesOfDraft(draft, "x")
		require.True(t, whole)
		for _, page := range joined {
			var rows [][]int
			require.NoError(t, json.Unmarshal(page, &rows))
			got = append(got, rows...)
		}
		require.Equal(t, want, got)
	})
}

func FuzzStoredFormats(f *testing.F) {
	f.Add(append(newFields(), draftRecord("a", "a", []byte("[[1]]"))...))
	f.Add(result{columns: []byte("[]"), pages: [][]byte{[]byte("[[1]]")}}.encode())
	f.Fuzz(func(t *testing.T, text []byte) {
		pagesOfDraft(text, "a")
		if decoded, ok := decodeResult(text); ok {
			again, ok := decodeResult(decoded.encode())
			require.True(t, ok)
			require.Equal(t, decoded, again)
		}
	})
}
