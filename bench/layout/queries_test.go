//go:build linux

package layout

import "fmt"

// query is one of the benchmark's 13, on the flat table.
type query struct{ name, columns, where, rest string }

func (q query) sql(table, alsoWhere string) string {
	return fmt.Sprintf("SELECT %s FROM %s WHERE (%s) AND %s %s", q.columns, table, q.where, alsoWhere, q.rest)
}

const (
	discounts = "sum(lo_extendedprice * lo_discount)"
	brands    = "d_year, p_brand, sum(lo_revenue)"
	cities    = "c_city, s_city, d_year, sum(lo_revenue)"
	profit    = "sum(lo_revenue - lo_supplycost)"

	byTwo   = "GROUP BY 1, 2 ORDER BY 1, 2"
	byThree = "GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"
	// The names break ties, so that results can be compared.
	byYearAndRevenue = "GROUP BY 1, 2, 3 ORDER BY 3, 4 DESC, 1, 2"

	sixYears      = " AND d_year BETWEEN 1992 AND 1997"
	twoCities     = "c_city IN ('UNITED KI1', 'UNITED KI5') AND s_city IN ('UNITED KI1', 'UNITED KI5')"
	inTheAmericas = "c_region = 'AMERICA' AND s_region = 'AMERICA' AND p_mfgr IN ('MFGR#1', 'MFGR#2')"
)

var queries = []query{
	{"Q1.1", discounts, "d_year = 1993 AND lo_discount BETWEEN 1 AND 3 AND lo_quantity < 25", ""},
	{"Q1.2", discounts, "d_yearmonthnum = 199401 AND lo_discount BETWEEN 4 AND 6 AND lo_quantity BETWEEN 26 AND 35", ""},
	{"Q1.3", discounts, "d_weeknuminyear = 6 AND d_year = 1994 AND lo_discount BETWEEN 5 AND 7 AND lo_quantity BETWEEN 26 AND 35", ""},
	{"Q2.1", brands, "p_category = 'MFGR#12' AND s_region = 'AMERICA'", byTwo},
	{"Q2.2", brands, "p_brand BETWEEN 'MFGR#2221' AND 'MFGR#2228' AND s_region = 'ASIA'", byTwo},
	{"Q2.3", brands, "p_brand = 'MFGR#2239' AND s_region = 'EUROPE'", byTwo},
	{"Q3.1", "c_nation, s_nation, d_year, sum(lo_revenue)", "c_region = 'ASIA' AND s_region = 'ASIA'" + sixYears, byYearAndRevenue},
	{"Q3.2", cities, "c_nation = 'UNITED STATES' AND s_nation = 'UNITED STATES'" + sixYears, byYearAndRevenue},
	{"Q3.3", cities, twoCities + sixYears, byYearAndRevenue},
	{"Q3.4", cities, twoCities + " AND d_yearmonth = 'Dec1997'", byYearAndRevenue},
	{"Q4.1", "d_year, c_nation, " + profit, inTheAmericas, byTwo},
	{"Q4.2", "d_year, s_nation, p_category, " + profit, inTheAmericas + " AND d_year IN (1997, 1998)", byThree},
	{"Q4.3", "d_year, s_city, p_brand, " + profit, "c_region = 'AMERICA' AND s_nation = 'UNITED STATES' AND d_year IN (1997, 1998) AND p_category = 'MFGR#14'", byThree},
}
