package sqltext

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var today = time.Date(2026, time.December, 5, 23, 0, 0, 0, time.UTC)

// daysRead spells each scan with the days of December, 1 to 5, that pass its condition. 0 is the null partition.
func daysRead(t *testing.T, sql string, now time.Time) string {
	t.Helper()
	scans, err := Parse(sql, nil).Scans(nil, now)
	require.NoError(t, err, sql)
	var all []string
	for _, scan := range scans {
		days, keys := "", []string{"dt", "n", "ymd"}
		for day := range 6 {
			values := []string{fmt.Sprintf("2026-12-%02d", day), fmt.Sprint(day * 5), fmt.Sprintf("202612%02d", day)}
			if day == 0 {
				values = []string{hiveNull, hiveNull, hiveNull}
			}
			if scan.Where.On(keys).MayHold(keys, values) {
				days += fmt.Sprint(day)
			}
		}
		all = append(all, scan.Table.String()+":"+strings.Replace(days, "012345", "all", 1))
	}
	return strings.Join(all, " ")
}

func TestConditionsChoosePartitions(t *testing.T) {
	for where, want := range map[string]string{
		"dt = '2026-12-02'":                                             "2",
		"DATE '2026-12-02' < T.\"DT\"":                                  "345",
		"n <= 10":                                                       "12",
		"n != 10 and n > -1":                                            "1345",
		"n in (5, 25) or dt = '2026-12-03'":                             "135",
		"n not in (5, 25)":                                              "234",
		"n between 10 and 20 and other = 1":                             "234",
		"not (n between 10 and 20 or n = 5)":                            "5",
		"n = 5 or other = 1":                                            "all",
		"not (n = 5 and f(other))":                                      "all",
		"n in (5, other)":                                               "all",
		"n + 5 = 10":                                                    "all",
		"n = 5 + 5":                                                     "all",
		"dt is null":                                                    "all",
		"dt like '2026-12-03%'":                                         "3",
		"case when a and n = 5 and b then true end":                     "all",
		"offset > 1 and n = 5 order by 1 limit 1":                       "1",
		"date(dt) >= current_date - interval '1' day":                   "45",
		"cast(dt as date) = date_add('day', -2, current_date)":          "3",
		"dt = cast(current_date - interval '1' day as varchar)":         "4",
		"ymd = date_format(now() - interval '2' day, '%Y%m%d')":         "3",
		"ymd > format_datetime(date '2026-12-03', 'yyyyMMdd')":          "45",
		"ymd = date_format(now(), '%Y%j')":                              "all",
		"dt < timestamp '2026-12-02 10:00:00' and ymd >= bigint '1000'": "12",
	} {
		assert.Equal(t, "t:"+want, daysRead(t, "select * from t where "+where, today), where)
	}
}

func TestCurrentDateIsThatOfTheSessionsZone(t *testing.T) {
	tokyo := today.AddDate(0, 0, -1).In(time.FixedZone("", 9*3600))
	assert.Equal(t, "t:5", daysRead(t, "select * from t where dt = current_date", tokyo))
}

func TestScansFollowConditionsToTheirTables(t *testing.T) {
	for sql, want := range map[string]string{
		"select 1": "",
		"select extract(day from dt), a is distinct from b from c.s.t":                   "c.s.t:all",
		"select * from a x, b where x.n = 5":                                             "a:1 b:all",
		"select * from a join b on (a.dt = b.dt) where a.dt = '2026-12-01'":              "a:1 b:1",
		"select * from a join b using (n) where a.n = 5":                                 "a:1 b:1",
		"select * from a left outer join b on a.n = 5 and b.n = 10":                      "a:all b:2",
		"select * from a full join b on b.n = 10":                                        "a:all b:all",
		"select * from (a join b on b.n = 10) cross join unnest(a.x) u(y)":               "a:all b:2",
		"select * from a, lateral (select * from b where n = 5)":                         "a:all b:1",
		"select * from a where n in (select n from b where n = 5)":                       "b:1 a:all",
		"select coalesce((select max(n) from b), 0) from a":                              "b:all a:all",
		"select * from (select n as m, dt from a) where m = 5":                           "a:1",
		"select * from (select n + 1 as n from a) where n = 5":                           "a:all",
		"select * from (select 1 + n m from a) where m = 5":                              "a:all",
		"select * from (select * from a limit 3) where n = 5":                            "a:all",
		"select * from (select n, rank() over (order by x) from a) where n = 5":          "a:all",
		"select * from (select x, n from a) q(n, x) where n = 5":                         "a:all",
		"select * from (select a.* from a, b) where n = 5":                               "a:1 b:all",
		"select * from (select n from a union all (table b)) where n = 5":                "a:1 b:1",
		"with a as (select * from a where n > 5), u as (table z) select * from a, s.a b": "a:2345 s.a:all",
		"with w as (table a) select * from w x, w y where x.n = 5 and y.n = 10":          "a:1 a:2",
		"execute immediate 'select ?, * from a where dt = ?' using 1, date '2026-12-02'": "a:2",
		"insert into t (n) select n from a where n = 5":                                  "a:1",
		"create table t with (format = 'ORC') as select * from a where n = 5 with data":  "a:1",
		"create table t as select * from a with no data":                                 "",
		"create view v as select * from a":                                               "",
		"delete from a where n = 5":                                                      "a:1",
		"update a set x = 1 where n = 5":                                                 "a:1",
		"merge into t using a on a.n = 5 when matched then delete":                       "t:all a:1",
		"explain select * from a":                                                        "",
		"select `a`.`n` from `s`.`a` where `a`.`n` = 5":                                  "s.a:1",
	} {
		assert.Equal(t, want, daysRead(t, sql, today), sql)
	}
}

func TestScansGiveUpOnWhatWouldTakeLong(t *testing.T) {
	doubling := "with w0 as (select * from (s.t" + strings.Repeat(" cross join s.t", 1000) + "))"
	for i := range 12 {
		doubling += fmt.Sprintf(", w%d as (select * from w%d, w%[2]d)", i+1, i)
	}
	for _, sql := range []string{doubling + " table w12", strings.Repeat("(", 1e6), "select " + strings.Repeat("1,", 1e5)} {
		_, err := Parse(sql, nil).Scans(nil, today)
		assert.ErrorIs(t, err, ErrTooComplex)
	}
}

func TestNewestDate(t *testing.T) {
	for sql, want := range map[string]string{
		"select 1 from t20261201 where dt between '2026-01-01' and timestamp '2026-01-02 10:00'": "2026-01-02",
		"execute immediate 'select ?' using 20260304":                                            "2026-03-04",
		"select 12345678, 10000101 -- '2026-01-01'":                                              "0001-01-01",
	} {
		day, found := Parse(sql, nil).NewestDate()
		assert.Equal(t, want, day.Format(time.DateOnly), sql)
		assert.Equal(t, !day.IsZero(), found)
	}
}
