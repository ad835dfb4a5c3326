package sqltext

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sources(sql string) []string {
	var all []string
	l := lexer{sql}
	for t := l.next(); t.kind != end; t = l.next() {
		all = append(all, t.source)
	}
	return all
}

func TestLexerSplitsAsTheEnginesDo(t *testing.T) {
	for sql, want := range map[string][]string{
		"a--b\rc":                    {"a", "c"},
		"a/* /* */b*/":               {"a", "b", "*", "/"},
		`'it''s -- \' "a""b"`:        {`'it''s -- \'`, `"a""b"`},
		`x'0F' U&'\0041' ux'a'`:      {"x'0F'", `U&'\0041'`, "ux", "'a'"},
		"1.5e-3-.5+1_000 0xE-1 1.":   {"1.5e-3", "-", ".5", "+", "1_000", "0xE", "-", "1", "1."},
		"a<=b<>c||d->e=>?":           {"a", "<=", "b", "<>", "c", "||", "d", "->", "e", "=>", "?"},
		"$$ it's $$ é 'never closed": {"$$ it's $$", "é", "'never closed"},
	} {
		assert.Equal(t, want, sources(sql), sql)
	}
}

func TestShapeIgnoresCommentsCaseSpacingAndLiterals(t *testing.T) {
	for want, texts := range map[string][]string{
		"select count(*) from s.t where a = ? and b <> ?": {
			"SELECT count(*) FROM s.t WHERE a = 1 AND b <> 'x'",
			"/* id 7 */ select COUNT ( * )\r\nfrom \"S\" . \"t\" -- note\n where a=-2.5e3 and b != DATE '2026-01-01';",
			"select count(*) from s.t where a = ? and b <> NULL",
			"select count(*) from s.t where a = true and b <> U&'#0041' UESCAPE '#'",
		},
		"select a - ? from t where b in (?) and c is not null": {
			"select a-1 from t where b in (1) and c is not null",
			"select a - -1 from t where b in (1, -2, 'x', date '2026-01-01') and c IS NOT NULL",
		},
		"insert into t values (?, array[?], cast (? as date))": {
			"insert into t values (1, array[1], cast('x' as date))",
			"insert into t values (1, array[1,2], cast('x' as date)), (2, array[3], cast('y' as date)), (null, array[4,5,6], cast(null as date));",
		},
		"select * from (values ? order by ?) where (a, b) in ((?, ?))": {
			"select * from (values 1 order by 1) where (a, b) in ((1, 2))",
			"select * from (values 1, 2, 3 order by 1) where (a, b) in ((1, 2), (3, 4))",
		},
		"select current_date - interval ? day": {"select current_date - interval '1' day", "select current_date-interval -'30' day"},
		`select "from", "a b"`:                 {`select "FROM", "A b"`},
		"select ?":                             {"select 'a secret, cut short"},
	} {
		for _, sql := range texts {
			assert.Equal(t, want, Shape(sql), sql)
		}
	}
}

func TestShapeKeepsWhatMakesAnotherQuery(t *testing.T) {
	for _, pair := range [][2]string{
		{"select a from t1", "select a from t2"},
		{"select 1, 2", "select 1"},
		{"select f(1, 2)", "select f(1)"},
		{"select a is null", "select a is true"},
		{"select a in (select b, b from t)", "select a in (select b from t)"},
		{"select a in (b, c)", "select a in (b)"},
		{"select a - 1", "select a + 1"},
		{`select "null"`, "select null"},
	} {
		assert.NotEqual(t, Shape(pair[0]), Shape(pair[1]))
	}
}

func TestFingerprintsStayAsOperatorsWroteThemDown(t *testing.T) {
	assert.Equal(t, "593b55eb0611e199", Fingerprint(Shape("SELECT * FROM sales.orders WHERE dt = '2026-12-01'")))
}

func TestParseFindsKindAndTargets(t *testing.T) {
	for sql, want := range map[string]string{
		"-- insert\n(SELECT 1)":                            "query",
		"with a as (select 1) table a":                     "query",
		"EXPLAIN (TYPE IO) insert into t select 1":         "metadata",
		"show tables":                                      "metadata",
		"set session a = 1":                                "session",
		"prepare p from delete from t":                     "session",
		"Commit":                                           "transaction",
		`INSERT INTO Hive."Sa""les".t (a) values 1`:        `write hive.sa"les.t`,
		"insert into t@audit values 1":                     "write t",
		"delete from s.t where a = 1":                      "write s.t",
		"update t set a = 1":                               "write t",
		"merge into t using u on true":                     "write t",
		"truncate table t":                                 "write t",
		"create or replace materialized view v as table t": "write v",
		"create table if not exists t as select 1":         "write t",
		"drop view if exists s.v":                          "write s.v",
		"alter table s.t rename to u":                      "write s.t u s.u",
		"alter table t rename column a to b":               "write t",
		"alter table t execute optimize":                   "write t",
		"refresh materialized view v":                      "write v",
		"comment on column c.s.t.a is 'x'":                 "write c.s.t",
		"comment on table t is 'x'":                        "write t",
		"analyze t":                                        "write t",
		"create schema s":                                  "write",
		"call system.runtime.kill_query('q')":              "write",
		"call system.sync_partition_metadata('s', 't')":    "write anywhere",
		"drop schema s cascade":                            "write anywhere",
		"revoke select on t from u":                        "write anywhere",
		"insert into a.b.c.d values 1":                     "write anywhere",
		"insert into a. 'b'":                               "write anywhere",
		"vacuum t":                                         "unknown anywhere",
		"":                                                 "unknown anywhere",
	} {
		s := Parse(sql, nil)
		got := s.Kind.String()
		for _, target := range s.Targets {
			got += " " + target.String()
		}
		if s.TargetsUnknown {
			got += " anywhere"
		}
		assert.Equal(t, want, got, sql)
	}
}

func session(name string) (string, bool) {
	sql, ok := map[string]string{"Read": "select ?", "loop": "execute loop", "wipe": "delete from t"}[name]
	return sql, ok
}

func TestParseUnwraps(t *testing.T) {
	wipe := []Name{{Table: "t"}}
	for sql, want := range map[string]Statement{
		"EXECUTE Read USING 1, 'a'":                      {Text: "select ?", Arguments: "1, 'a'", Kind: Query},
		`execute "Read"`:                                 {Text: "select ?", Kind: Query},
		"execute immediate 'select ''a'', ?' using 2":    {Text: "select 'a', ?", Arguments: "2", Kind: Query},
		`execute immediate U&'\0064elete from \+000074'`: {Text: "delete from t", Kind: Write, Targets: wipe},
		"execute immediate U&'#0073elect 1' uescape '#'": {Text: "select 1", Kind: Query},
		"explain analyze verbose execute wipe":           {Text: "delete from t", Kind: Write, Targets: wipe, Analyze: true},
		"explain analyze (format json) (select 1)":       {Text: "(select 1)", Kind: Query, Analyze: true},
		"prepare p from select 1":                        {Text: "prepare p from select 1", Kind: Session, Prepares: "select 1"},
		"execute missing":                                {Text: "execute missing", TargetsUnknown: true},
		"execute loop":                                   {Text: "execute loop", TargetsUnknown: true},
	} {
		assert.Equal(t, want, Parse(sql, session), sql)
	}
}

func TestVolatile(t *testing.T) {
	for sql, want := range map[string]string{
		"select CURRENT_DATE":                                        "current_date",
		"select * from t tablesample bernoulli (1)":                  "tablesample",
		`select "now" /* */ ()`:                                      "now()",
		"select * from table(pg.system.query('select 1'))":           "a table function",
		"with function f() returns int return 1 select f()":          "an inline function",
		"select hive.db.upper(a)":                                    "a qualified function",
		"execute Read using localtimestamp":                          "localtimestamp",
		"execute immediate 'select random()'":                        "random()",
		`select 'now()', "current_date", now from t -- current_user`: "",
	} {
		assert.Equal(t, want, Parse(sql, session).Volatile(), sql)
	}
}

func FuzzLexer(f *testing.F) {
	for _, seed := range []string{
		"select a, 'b''c' from \"t\" where x in (1, -2.e+3) -- d", "values (1), (2)) /* e", "execute immediate U&'\\0041' uescape '' using $$",
		"explain analyze (type x) alter table a.b rename to c", "comment on column",
		"with w(a) as (table t) select w.*, b c from w left join (u cross join unnest(x)) using (a) where not dt between date '2026-01-01' and now() - interval '1' day",
		"merge into t using (select 1) on a when", "update t set a = 1 where a like 'b%'", "create table t as select 1 with no data", "insert into t (a) table u",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		tokens := sources(sql)
		require.NotContains(t, tokens, "")
		// Only spaces and comments are left out, and other ones between the tokens change nothing.
		respaced := strings.Join(tokens, " /* ' */ -- \"\n")
		require.Equal(t, tokens, sources(respaced))
		shape := Shape(sql)
		require.Equal(t, shape, Shape(respaced))
		require.True(t, utf8.ValidString(shape))
		s := Parse(sql, session)
		require.Equal(t, s.Kind, Parse(respaced, session).Kind)
		require.True(t, s.Kind == Write || len(s.Targets) == 0)
		require.Equal(t, Volatile(sql), Volatile(respaced))
		scans, _ := s.Scans(nil, today)
		for _, scan := range scans {
			scan.Where.MayHold([]string{"dt", "a"}, []string{"2026-12-01", "1"})
		}
		s.NewestDate()
	})
}
