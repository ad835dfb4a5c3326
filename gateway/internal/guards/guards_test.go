package guards

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/gateway/internal/hooks"
	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/gateway/internal/shared"
	"github.com/thermocline/thermocline/gateway/internal/sqltext"
)

const outOfMemory = "EXCEEDED_LOCAL_MEMORY_LIMIT"

func fingerprint(sql string) string { return sqltext.Fingerprint(sqltext.Shape(sql)) }

// rig calls the hooks as the gateway does.
type rig struct {
	*Guards
	t        *testing.T
	settings Settings
	clock    time.Time
	queries  int
	log      strings.Builder
}

func newRig(t *testing.T, redis *shared.Redis) *rig {
	r := &rig{t: t, clock: noon, settings: Settings{MemoryBlock: time.Hour, ScanLimit: 30e12, ScanBlock: 24 * time.Hour, RepeatRate: 30}}
	r.Guards = New(Config{
		Settings: func() Settings { return r.settings }, Redis: redis, Now: func() time.Time { return r.clock }, Log: slog.New(slog.NewTextHandler(&r.log, nil)),
	})
	return r
}

// admit takes headers as "Name: value".
func (r *rig) admit(user, sql string, headers ...string) (*hooks.Query, *protocol.Error) {
	header := http.Header{"X-Trino-User": {user}}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
	statement, err := protocol.NewStatement(sql, header)
	require.NoError(r.t, err)
	query := &hooks.Query{Statement: statement}
	if refusal := r.Admit(r.t.Context(), query); refusal != nil {
		return query, refusal
	}
	return query, r.Ration(r.t.Context(), query)
}

func (r *rig) accept(query *hooks.Query) *protocol.Error {
	r.queries++
	query.ID = fmt.Sprint("q", r.queries)
	return r.Accept(r.t.Context(), query)
}

func (r *rig) run(user, sql string, headers ...string) *hooks.Query {
	r.t.Helper()
	query, refusal := r.admit(user, sql, headers...)
	require.Nil(r.t, refusal, sql)
	require.Nil(r.t, r.accept(query), sql)
	return query
}

func (r *rig) refusal(user, sql string, headers ...string) string {
	r.t.Helper()
	_, refusal := r.admit(user, sql, headers...)
	require.NotNil(r.t, refusal, sql)
	return refusal.Error()
}

func (r *rig) poll(query *hooks.Query, stats protocol.Stats) *protocol.Error {
	return r.Page(r.t.Context(), query, &hooks.Poll{Page: &protocol.Page{NextURI: "next", Stats: stats}})
}

func (r *rig) fail(query *hooks.Query, name string) {
	r.End(r.t.Context(), query, hooks.Ending{Outcome: hooks.Failed, Error: &protocol.Error{Name: name, Type: "INSUFFICIENT_RESOURCES"}})
}

func (r *rig) counted(guard Guard, action action, enforced bool) int {
	return int(testutil.ToFloat64(r.actions.WithLabelValues(string(guard), string(action), fmt.Sprint(enforced))))
}

func login(name string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(name+":hunter2"))
}

func TestAMemoryFailureBlocksItsFingerprintForAPeriod(t *testing.T) {
	r := newRig(t, nil)
	r.fail(r.run("ann", "table other"), "EXCEEDED_TIME_LIMIT")
	r.run("ann", "table other")
	r.fail(r.run("ann", "select * from t where card = '4111'", login("ann")), outOfMemory)

	assert.Equal(t, "QUERY_REJECTED: The gateway refuses this query until 2026-12-01T13:00:00Z, because an earlier run of it failed for memory "+
		"(EXCEEDED_LOCAL_MEMORY_LIMIT). Other literals do not make it another query. Rewrite it, or ask an operator to lift the block on fingerprint "+
		fingerprint("select * from t where card = 1")+".", r.refusal("bob", "SELECT * FROM t /* again */ WHERE card = '5'"))
	r.refusal("bob", "explain analyze execute p using 1", "X-Trino-Prepared-Statement: p=select+*+from+t+where+card+%3D+%3F")
	r.run("bob", "explain select * from t where card = '5'")
	marks, err := r.Marks(t.Context())
	require.NoError(t, err)
	assert.NotRegexp(t, "'4111'|hunter2", fmt.Sprint(marks, r.log.String()))

	r.clock = noon.Add(time.Hour)
	r.run("bob", "select * from t where card = '5'")
}

func TestABlockIsPersonalIfTheSessionSetItsOwnLimit(t *testing.T) {
	r := newRig(t, nil)
	r.fail(r.run("mal", "table a", "X-Trino-Session: a=1,query_max_memory=1B"), outOfMemory)
	r.fail(r.run("mal", "table b", "X-Trino-Session: query_max_scan_physical_bytes=1B"), "EXCEEDED_SCAN_LIMIT")
	r.fail(r.run("mal", "table d", "X-Trino-Session: join_distribution_type=BROADCAST"), outOfMemory)
	r.fail(r.run("mal", "table e", "X-Presto-Session: query_max_memory=1B"), outOfMemory)
	r.fail(r.run("mal", "table shared", "X-Trino-Session: query_max_run_time=1h, query_priority=2"), outOfMemory)
	r.refusal("ann", "table shared")
	r.settings.BlockPerUser = true
	r.fail(r.run("mal", "table c"), outOfMemory)
	for _, sql := range []string{"table a", "table b", "table c", "table d", "table e"} {
		r.refusal("mal", sql)
		r.run("ann", sql)
	}
}

func TestAHeavyMarkKeepsToTheScopeOfBlocks(t *testing.T) {
	r := newRig(t, nil)
	r.settings = Settings{SlowTag: "slow", HeavyScan: 1e12, HeavyFor: time.Hour, BlockPerUser: true}
	assert.Nil(t, r.poll(r.run("mal", "table a"), protocol.Stats{PhysicalInputBytes: 2e12}))
	assert.Equal(t, []string{"slow"}, r.run("mal", "table a").Statement.ClientTags())
	assert.Empty(t, r.run("ann", "table a").Statement.ClientTags())
}

func TestPassingTheScanLimitCancelsAndBlocks(t *testing.T) {
	r := newRig(t, nil)
	query := r.run("ann", "table a")
	assert.Nil(t, r.poll(query, protocol.Stats{State: "RUNNING", PhysicalInputBytes: 30e12, ProcessedBytes: 90e12}))
	assert.ErrorContains(t, r.poll(query, protocol.Stats{State: "RUNNING", PhysicalInputBytes: 31e12}),
		"cancelled this query, because it scanned 31 TB, more than the limit of 30 TB. It is refused until 2026-12-02T12:00:00Z.")
	assert.Contains(t, r.refusal("bob", "table a"), "scanned 31 TB")

	assert.Nil(t, r.poll(r.run("ann", "table b"), protocol.Stats{State: "FINISHED", ProcessedBytes: 31e12}), "its rows are delivered")
	r.refusal("ann", "table b")

	lifted, err := r.Lift(t.Context(), fingerprint("table a"))
	require.NoError(t, err)
	assert.Len(t, lifted, 1)
	r.run("bob", "table a")
	r.refusal("ann", "table b")
	r.settings.ScanLimit = 0
	r.run("ann", "table b")
}

func TestTheThirtyFirstRepeatInAMinuteIsThrottled(t *testing.T) {
	r := newRig(t, nil)
	early, _ := r.admit("ann", "select 99")
	for n := range 30 {
		r.clock = second(n).Add(time.Millisecond)
		r.run(fmt.Sprint("user", n), fmt.Sprint("select ", n+2))
	}
	assert.Contains(t, r.refusal("ann", "select 0"),
		"QUERY_QUEUE_FULL: The gateway refuses this query until 2026-12-01T12:01:01Z, because queries like it have reached their limit of 30 a minute.")
	assert.NotNil(t, r.accept(early), "it was admitted while there was room")
	r.clock = second(61)
	r.run("ann", "select 0")
}

func TestUsersHaveARateAndARunningLimit(t *testing.T) {
	r := newRig(t, nil)
	r.settings.UserRate, r.settings.UserRunning = map[string]int{"": 3, "etl": 0}, map[string]int{"": 2, "etl": 5}
	first, polled := r.run("ann", "table a"), r.run("ann", "table b")
	assert.Contains(t, r.refusal("ann", "table c"), "until one of your queries ends, because your user has reached its limit of 2 running queries")
	r.End(t.Context(), first, hooks.Ending{Outcome: hooks.Finished})
	r.End(t.Context(), r.run("ann", "table c"), hooks.Ending{Outcome: hooks.Cancelled})
	assert.Contains(t, r.refusal("ann", "table d"), "until 2026-12-01T12:01:00Z, because your user has reached its limit of 3 queries a minute")
	for range 5 {
		r.run("etl", "table a")
	}
	r.refusal("etl", "table a")

	r.clock = second(50)
	assert.Nil(t, r.poll(polled, protocol.Stats{}))
	r.clock = second(70)
	r.run("etl", "table a") // its queries were abandoned
	r.run("ann", "table d")
	r.refusal("ann", "table e")
}

func TestAClaimedNameUsesUpNothingOfItsOwners(t *testing.T) {
	r := newRig(t, nil)
	r.settings.RepeatRate, r.settings.UserRate = 4, map[string]int{"": 1}
	for range 50 { // no coordinator accepts these
		query, refusal := r.admit("ann", "table a", login("ann"))
		require.Nil(t, refusal)
		r.End(t.Context(), query, hooks.Ending{Outcome: hooks.Unsent})
	}
	token := "Authorization: Bearer e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"eve"}`)) + ".c2ln"
	for _, credential := range []string{login("mal"), token, login("ann")} {
		r.run("ann", "table a", credential)
		r.refusal("ann", "table a", credential)
	}
	r.run("", "table b", "Authorization: Bearer one")
	r.run("", "table b", "Authorization: Bearer two")
}

func TestWhatClientsNeedIsNeverThrottled(t *testing.T) {
	r := newRig(t, nil)
	r.settings.UserRate, r.settings.Exempt = map[string]int{"": 1}, []Match{{"fingerprint", fingerprint("table spared")}, {"user", "etl"}}
	r.run("ann", "table a")
	for _, sql := range []string{
		"COMMIT", "rollback", "start transaction", "use a.b", "set session a = 1", "prepare p from table a", "deallocate prepare p", "describe output p",
		"show tables", "SELECT  1", "EXECUTE IMMEDIATE 'SELECT 1'", "select version()", "select * from system.jdbc.columns where table_name like 'a'",
		`select 1 from "information_schema"."tables" join system.metadata.table_comments on true`, "call system.runtime.kill_query('q')", "table spared",
	} {
		r.run("ann", sql)
	}
	for _, sql := range []string{"select * from information_schema.tables, a", "select 1 from a", "insert into a values 1", "vacuum"} {
		r.refusal("ann", sql)
	}
	r.run("etl", "table a")
	r.run("etl", "table a")
}

func TestHeavyQueriesAndBackfillsGetTheSlowTag(t *testing.T) {
	r := newRig(t, nil)
	r.settings = Settings{
		SlowTag: "slow", Slow: []Match{{"tag", "backfill"}, {"source", "airflow"}, {"fingerprint", fingerprint("table known")}},
		HeavyScan: 1e12, HeavyCPU: time.Hour, HeavyFor: 24 * time.Hour, BackfillDays: 3, BackfillAge: 7 * 24 * time.Hour,
	}
	tags := func(user, sql string, headers ...string) string {
		return strings.Join(r.run(user, sql, headers...).Statement.ClientTags(), ",")
	}
	assert.Equal(t, "backfill,slow", tags("ann", "table a", "X-Trino-Client-Tags: backfill"))
	assert.Equal(t, "slow", tags("ann", "table a", "X-Trino-Source: airflow"))
	assert.Equal(t, "slow", tags("ann", "table known"))

	assert.Nil(t, r.poll(r.run("ann", "table a"), protocol.Stats{PhysicalInputBytes: 2e12}))
	assert.Nil(t, r.poll(r.run("ann", "table b"), protocol.Stats{CPUTimeMillis: 2 * 3600e3}))
	assert.Nil(t, r.poll(r.run("ann", "table c"), protocol.Stats{PhysicalInputBytes: 1e12, CPUTimeMillis: 3600e3}))
	assert.Equal(t, []string{"slow", "slow", ""}, []string{tags("bob", "table a"), tags("bob", "table b"), tags("bob", "table c")})

	const fill = "insert into t select * from u where dt = '2026-%s'"
	for _, day := range []string{"01-01", "01-01", "01-02", "11-28", "11-29", "11-30", "01-03"} {
		assert.Empty(t, tags("ann", fmt.Sprintf(fill, day)), day)
	}
	assert.Equal(t, "slow", tags("ann", fmt.Sprintf(fill, "01-04")))
	assert.Equal(t, "slow", tags("ann", fmt.Sprintf(fill, "01-05")))
	assert.Empty(t, tags("ann", fmt.Sprintf(fill, "12-01")), "the daily run is no backfill")
	assert.Empty(t, tags("bob", fmt.Sprintf(fill, "01-06")))

	r.clock = noon.Add(24 * time.Hour)
	assert.Empty(t, tags("bob", "table a"))
}

func TestLogOnlyGuardsChangeNothing(t *testing.T) {
	r := newRig(t, nil)
	r.settings.LogOnly, r.settings.RepeatRate, r.settings.UserRate = everyGuard, 1, map[string]int{"": 1}
	r.settings.SlowTag, r.settings.Slow = "slow", []Match{{"user", "ann"}}
	first := r.run("ann", "table a")
	for range 2 {
		assert.Nil(t, r.poll(first, protocol.Stats{State: "RUNNING", PhysicalInputBytes: 31e12}))
	}
	r.fail(first, outOfMemory)
	assert.Empty(t, r.run("ann", "table a").Statement.ClientTags())
	for _, guard := range []Guard{Memory, Scan, Repeat, User} {
		assert.Equal(t, 1, r.counted(guard, refused, false), guard)
		assert.Contains(t, r.log.String(), fmt.Sprintf("guard=%s action=refused enforced=false fingerprint=%s user=ann", guard, fingerprint("table a")))
	}
	assert.Equal(t, []int{1, 2}, []int{r.counted(Scan, cancelled, false), r.counted(Slow, tagged, false)})

	r.settings.LogOnly = []Guard{Scan}
	assert.Contains(t, r.refusal("ann", "table a"), "failed for memory", "what was learnt counts once it is enforced")
}

func TestParseMatch(t *testing.T) {
	match, err := ParseMatch(" Fingerprint = 0123456789ABCDEF")
	require.NoError(t, err)
	assert.Equal(t, Match{"fingerprint", "0123456789abcdef"}, match)
	for _, text := range []string{"ann", "user=", "group=a", "fingerprint=abc"} {
		_, err := ParseMatch(text)
		assert.Error(t, err, text)
	}
}
