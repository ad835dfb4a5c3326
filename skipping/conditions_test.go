//go:build e2e

package skipping_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// column has its values in order, as text that every engine can cast.
type column struct {
	name, sqlType string
	values        []string
	// between are further literals, which no row has.
	between []string
}

func split(list string) []string { return strings.Split(list, "|") }

var long = strings.Repeat("long ", 14)

// awkward are the columns of the synthetic table, with the values at which engines and writers go wrong.
var awkward = []column{
	{"i", "INTEGER", split("-2147483647|-70000|-256|-2|-1|0|1|2|5|6|127|128|255|256|65536|16777216|16777217|2147483647"), split("5.4|5.5|-0.5|3|2147483648|100")},
	{"l", "BIGINT", split("-9223372036854775807|-9007199254740993|-5|0|7|4294967296|9007199254740992|9007199254740993|9007199254740995|9223372036854775807"), split("9007199254740994|6.5|8")},
	{"u", "UINTEGER", split("0|1|200|2147483647|2147483648|3000000000|4294967295"), split("-1|4294967296|3000000001")},
	{"ul", "UBIGINT", split("0|3|9223372036854775807|9223372036854775808|9223372036854775809|18446744073709551615"), split("-1|4")},
	{"f", "FLOAT", split("-Infinity|-1e30|-2.5|-0.1|-0.0|0.0|0.1|0.3|0.7|1.5|43.4|1234567.875|16777216|16777218|1e30|Infinity"), split("16777217|0.10000000149011612|0.30000001|0.2|1234567.9")},
	{"d", "DOUBLE", split("-Infinity|-1e300|-7.25|-0.1|-0.0|0.0|1e-300|0.1|0.30000000000000004|2|43.4|123456789.12345678|9007199254740992|1e300|Infinity"), split("0.3|9007199254740993|1|0.1000000000000000055511")},
	{"d9", "DECIMAL(9,2)", split("-9999999.99|-1.29|-1.28|-0.01|0.00|0.01|0.10|1.25|1.27|1.28|2.56|327.68|9999999.99"), split("1.251|1.255|1|-1.285|0.005")},
	{"d18", "DECIMAL(18,4)", split("-99999999999999.9999|-3.2768|-0.0001|0.0000|0.0128|5.0000|90071992547409.9300|99999999999999.9999"), split("5|0.00005|90071992547409.9301")},
	{"d30", "DECIMAL(30,6)", split("-999999999999999999999.999999|-18446744073709.551616|-0.000129|0.000000|0.000128|3.000000|18446744073709.551616|999999999999999999999.999999"), split("3|1|0.0001285")},
	{"s", "VARCHAR", split("| |10|9|A|Z|a|a |ab|abc|aé|b|it's|" + long + "a|" + long + "b|" + strings.Repeat("m", 5000) + "|z|é|東京|\uffee|😀|😀😀"), split("aa|B|long|" + long + "|ü")},
	{"dt", "DATE", split("1000-01-01|1582-10-04|1582-10-15|1969-12-31|1970-01-01|2024-02-28|2024-02-29|2024-03-01|2026-12-01|9999-12-30"), split("2000-01-01|1000-01-03|2024-03-02")},
	{"ts", "TIMESTAMP", times, split("2024-03-01 00:00:00.0005|2000-01-01 12:00:00|2024-02-29 23:59:59.999")},
	{"tz", "TIMESTAMPTZ", times, split("2024-02-29 20:30:00|2024-03-01 09:00:00|2024-03-01 05:45:00")},
	{"b", "BOOLEAN", split("false|true"), nil},
}

var times = split("1900-06-01 00:00:00|1969-12-31 23:59:59.999999|1970-01-01 00:00:00|2024-02-29 12:00:00|2024-02-29 23:59:59.9996|" +
	"2024-03-01 00:00:00|2024-03-01 00:00:00.000001|2024-03-01 03:00:00|2024-03-02 00:00:00|2026-12-01 10:00:00.123")

// keys are its partition keys. It also has a partition where p is null.
var keys = []column{
	{"p", "VARCHAR", split("a b|a/b=c%41|it's|x+y|東京"), split("a|a%2Fb|x y")},
	{"k", "INTEGER", split("-1|2|9|10"), split("3|9.5")},
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// conditions makes random ones.
type conditions struct {
	*rand.Rand
	columns []column
	// isStrict keeps to what Trino takes, which converts no strings.
	isStrict bool
}

func (c conditions) pick(from ...string) string { return from[c.IntN(len(from))] }

func (c conditions) literal(of column) string {
	text := c.pick(append(of.values[:len(of.values):len(of.values)], of.between...)...)
	isLoose := !c.isStrict && c.IntN(5) == 0
	switch kind := of.sqlType; {
	case c.IntN(40) == 0:
		return "NULL"
	case kind == "BOOLEAN":
		return text
	case kind == "VARCHAR", isLoose && !strings.HasPrefix(kind, "TIMESTAMP"):
		return quote(text[:min(len(text), 100)])
	case isLoose:
		return quote(text + c.pick("", "", "+00:00", "-03:30"))
	case kind == "DATE" && c.IntN(5) == 0:
		return "TIMESTAMP " + quote(text+c.pick(" 00:00:00", " 10:00:00"))
	case kind == "DATE", strings.HasPrefix(kind, "TIMESTAMP") && c.IntN(5) == 0:
		return "DATE " + quote(text[:len("2006-01-02")])
	case strings.HasPrefix(kind, "TIMESTAMP"):
		return "TIMESTAMP " + quote(text+c.pick("", "", "", "+02:00"))
	case strings.HasSuffix(text, "Infinity"):
		return "CAST(" + quote(c.pick(text, "NaN")) + " AS DOUBLE)"
	case c.IntN(6) == 0 && !strings.Contains(text, "e"):
		return text + "e0"
	}
	return text
}

func (c conditions) test() string {
	of := c.columns[c.IntN(len(c.columns))]
	name, not := c.pick(of.name, of.name, strings.ToUpper(of.name)), c.pick("", "", "NOT ")
	symbol := c.pick("=", "=", "=", "<>", "!=", "<", "<=", ">", ">=")
	switch shape := c.IntN(20); {
	case shape < 2:
		return name + " IS " + not + "NULL"
	case shape < 5:
		return fmt.Sprintf("%s %sBETWEEN %s AND %s", name, not, c.literal(of), c.literal(of))
	case shape < 8:
		return fmt.Sprintf("%s %sIN (%s, %s, %s)", name, not, c.literal(of), c.literal(of), c.literal(of))
	case shape < 9:
		return fmt.Sprintf("coalesce(%s, %[1]s) IS %sNULL", name, not)
	case shape < 12 && of.sqlType == "VARCHAR":
		value := []rune(c.pick(of.values...))
		return fmt.Sprintf("%s %sLIKE %s", name, not, quote(string(value[:min(len(value), c.IntN(4))])+"%"))
	case shape < 14:
		return c.literal(of) + " " + symbol + " " + name
	}
	return name + " " + symbol + " " + c.literal(of)
}

func (c conditions) next(depth int) string {
	switch shape := c.IntN(10); {
	case depth == 0 || shape < 4:
		return c.test()
	case shape < 6:
		return "NOT (" + c.next(depth-1) + ")"
	case shape < 9:
		return c.next(depth-1) + " AND " + c.next(depth-1)
	}
	return "(" + c.next(depth-1) + " OR " + c.next(depth-1) + ")"
}

func (c conditions) list(count int) (all []string) {
	for range count {
		all = append(all, c.next(3))
	}
	return all
}

// rowsOfFile draws each column from a few neighbouring values, with or without nulls and NaN. Each row ends in the last values.
func rowsOfFile(random *rand.Rand, count int, last ...string) string {
	rows := make([][]string, count)
	for _, of := range awkward {
		first, width, oddity := random.IntN(len(of.values)), 1+random.IntN(4), random.IntN(12)
		for i := range rows {
			value := quote(of.values[min(first+random.IntN(width), len(of.values)-1)])
			switch isRare := random.IntN(4) == 0; {
			case oddity == 0, oddity < 4 && isRare:
				value = "NULL"
			case oddity < 7 && isRare && (of.sqlType == "FLOAT" || of.sqlType == "DOUBLE"):
				value = "'NaN'"
			}
			rows[i] = append(rows[i], value)
		}
	}
	var tuples []string
	for _, row := range rows {
		tuples = append(tuples, "("+strings.Join(append(row, last...), ", ")+")")
	}
	return strings.Join(tuples, ", ")
}
