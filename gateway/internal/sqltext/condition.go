package sqltext

import (
	"slices"
	"strings"
	"time"
)

// Condition is the part of a WHERE that compares columns with constants. Nil lets every row pass.
type Condition struct {
	// op is "and" or "or" over terms, or else compares the column with the values.
	op     string
	terms  []*Condition
	column column
	castTo string
	values []constant
}

// column has the alias or the table's name that qualified it, if any did.
type column struct{ source, name string }

var (
	negated  = map[string]string{"=": "<>", "<>": "=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<", "and": "or", "or": "and"}
	mirrored = map[string]string{"=": "=", "<>": "<>", "!=": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
)

// join combines terms with "and" or "or".
func join(op string, terms ...*Condition) *Condition {
	if op == "or" && slices.Contains(terms, nil) {
		return nil
	}
	switch terms = slices.DeleteFunc(terms, func(c *Condition) bool { return c == nil }); len(terms) {
	case 0:
		return nil
	case 1:
		return terms[0]
	}
	return &Condition{op: op, terms: terms}
}

// conjuncts splits at each AND that is not a BETWEEN's.
func (s span) conjuncts() (parts []span) {
	start, inBetween := 0, false
	for i, n := range s {
		switch {
		case n.is("between"):
			inBetween = true
		case n.is("and") && inBetween:
			inBetween = false
		case n.is("and"):
			parts, start = append(parts, s[start:i]), i+1
		}
	}
	return append(parts, s[start:])
}

// conditionOf moves each NOT down to the comparisons, so that what is not understood can count as true.
func conditionOf(s span, not bool, now time.Time) *Condition {
	op, parts := "or", s.split("or")
	if len(parts) == 1 {
		op, parts = "and", s.conjuncts()
	}
	if len(parts) > 1 {
		terms := make([]*Condition, len(parts))
		for i, part := range parts {
			terms[i] = conditionOf(part, not, now)
		}
		return join(negatedIf(not, op), terms...)
	}
	for s.at(0).is("not") {
		s, not = s[1:], !not
	}
	if len(s) == 1 && s[0].is("(") && !s[0].inner.isQuery() {
		return conditionOf(s[0].inner, not, now)
	}
	return comparisonOf(s, not, now)
}

func negatedIf(not bool, op string) string {
	if not {
		return negated[op]
	}
	return op
}

func comparisonOf(s span, not bool, now time.Time) *Condition {
	at := s.index("=", "<>", "!=", "<", "<=", ">", ">=", "in", "between", "like")
	left, op, right := s[:at], s.at(at).name(), s.from(at+1)
	if left.at(at - 1).is("not") {
		left, not = left[:at-1], !not
	}
	if _, _, isColumn := columnOf(left); !isColumn && mirrored[op] != "" {
		left, op, right = right, mirrored[op], left
	}
	subject, castTo, isColumn := columnOf(left)
	leaf := func(op string, operands ...span) *Condition {
		c := &Condition{op: op, column: subject, castTo: castTo}
		for _, operand := range operands {
			value := constantOf(operand, now)
			if value == nil {
				return nil
			}
			c.values = append(c.values, value)
		}
		return c
	}
	switch {
	case !isColumn || op == "":
		return nil
	case op == "in" && len(right) == 1:
		return leaf(negatedIf(not, "="), right[0].inner.split(",")...)
	case op == "between":
		and := right.index("and")
		return join(negatedIf(not, "and"), leaf(negatedIf(not, ">="), right[:and]), leaf(negatedIf(not, "<="), right.from(and+1)))
	case op == "like" && !not:
		return leaf(op, right)
	case mirrored[op] != "":
		return leaf(negatedIf(not, strings.Replace(op, "!=", "<>", 1)), right)
	}
	return nil
}

// columnOf matches a column, also in a CAST or in date().
func columnOf(s span) (_ column, castTo string, ok bool) {
	if inner, isCast := s.call("cast", "try_cast"); isCast {
		as := inner.index("as")
		s, castTo = inner[:as], inner.at(as+1).name()
	} else if inner, isDate := s.call("date", "from_iso8601_date"); isDate {
		s, castTo = inner, "date"
	}
	parts, rest := s.dotted()
	if len(parts) == 0 || len(rest) > 0 {
		return column{}, "", false
	}
	parts = append([]string{""}, parts...)
	return column{parts[len(parts)-2], parts[len(parts)-1]}, castTo, true
}

// rename gives each comparison for all the columns that are known to equal its own, and drops it if there are none.
func (c *Condition) rename(to func(column) []column) *Condition {
	if c == nil {
		return nil
	}
	var terms []*Condition
	if c.terms == nil {
		for _, renamed := range to(c.column) {
			terms = append(terms, &Condition{op: c.op, column: renamed, castTo: c.castTo, values: c.values})
		}
		return join("and", terms...)
	}
	for _, term := range c.terms {
		terms = append(terms, term.rename(to))
	}
	return join(c.op, terms...)
}

// On returns the part of the condition that is about these columns.
func (c *Condition) On(columns []string) *Condition {
	return c.rename(func(subject column) []column {
		if slices.Contains(columns, subject.name) {
			return []column{subject}
		}
		return nil
	})
}

// MayHold reports whether a row with these values, as a partition's name spells them, can pass.
func (c *Condition) MayHold(columns, values []string) bool {
	if c == nil {
		return true
	}
	if c.terms != nil {
		decisive := c.op == "or"
		return decisive == slices.ContainsFunc(c.terms, func(term *Condition) bool { return term.MayHold(columns, values) == decisive })
	}
	at := slices.Index(columns, c.column.name)
	if at < 0 {
		return true
	}
	// Of several values, IN needs one to hold, and NOT IN all.
	decisive := c.op != "<>"
	return values[at] != hiveNull &&
		decisive == slices.ContainsFunc(c.values, func(with constant) bool { return c.mayHold(values[at], with) == decisive })
}

const hiveNull = "__HIVE_DEFAULT_PARTITION__"

func (c *Condition) mayHold(value string, with constant) bool {
	if c.op == "like" {
		pattern, _ := with.(string)
		return strings.HasPrefix(value, pattern[:strings.IndexAny(pattern+"%", "%_")])
	}
	switch order, comparable := compare(value, c.castTo, with); {
	case !comparable:
		return true
	case order < 0:
		return c.op[0] == '<'
	case order > 0:
		return strings.Contains(c.op, ">")
	}
	return strings.HasSuffix(c.op, "=")
}
