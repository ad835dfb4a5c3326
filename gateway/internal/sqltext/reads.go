package sqltext

import "time"

// Scan is one mention of a table or a view, with what its rows must pass.
type Scan struct {
	Table Name
	Where *Condition
}

// The work of Scans is bounded by the text's length, since WITH clauses and joins could multiply it.
const (
	freeSteps    = 20_000
	stepsPerNode = 20
)

// Scans lists what the statement reads. Conditions are followed through joins, subqueries and WITH
// clauses; outer is one on the statement's own result, as when it is a view's text. Now gives
// current_date, in its own zone. It is a guide to cost, and no proof of what the engine touches.
func (s Statement) Scans(outer *Condition, now time.Time) ([]Scan, error) {
	if s.Kind != Query && s.Kind != Write {
		return nil, nil
	}
	arguments, err := group(s.Arguments, nil)
	if err != nil {
		return nil, err
	}
	var values []span
	if len(arguments) > 0 {
		values = arguments.split(",")
	}
	whole, err := group(s.Text, values)
	if err != nil {
		return nil, err
	}
	_, offset := now.Zone()
	r := reader{now: now.UTC().Add(time.Duration(offset) * time.Second), steps: freeSteps + stepsPerNode*whole.size()}
	if r.statement(whole, outer); r.steps < 0 {
		return nil, ErrTooComplex
	}
	return r.scans, nil
}

type reader struct {
	now   time.Time
	scans []Scan
	// steps are those that are left.
	steps, depth int
}

// named is a query of a WITH clause. It sees those before it.
type named struct {
	name    string
	query   span
	renames bool
	before  *named
}

// spend reports whether there is time for this much more.
func (r *reader) spend(steps int) bool {
	r.steps -= steps
	return r.steps >= 0
}

func (r *reader) statement(s span, outer *Condition) {
	switch verb := s.at(0); {
	case s.isQuery():
		r.query(s, outer, nil)
	case verb.is("delete"):
		r.selection(s, nil, nil)
	case verb.is("update"):
		r.subqueries(s[:s.index("where")], nil)
		r.read(s[1:s.index("set")], s.from(s.index("where")+1), nil, nil)
	case verb.is("merge"):
		using, when := s.index("using"), s.index("when")
		r.read(s[:using].from(2), nil, nil, nil)
		r.read(s[:when].from(using+1), nil, nil, nil)
	case verb.is("analyze"):
		r.read(s[1:], nil, nil, nil)
	case verb.is("create") && s.index("table") < s.index("as"):
		query := s.from(s.index("as") + 1)
		if with := query.from(1).index("with") + 1; !query.at(with + 1).is("no") { // WITH [NO] DATA
			r.query(query[:min(with, len(query))], nil, nil)
		}
	case verb.is("insert"):
		_, query := s.from(2).dotted()
		if query.at(0).is("(") && !query[0].inner.isQuery() {
			query = query[1:]
		}
		r.query(query, nil, nil)
	}
}

func (r *reader) query(s span, outer *Condition, with *named) {
	r.depth++
	defer func() { r.depth-- }()
	if r.depth > maxDepth {
		r.steps = -1
	}
	if r.steps < 0 || !r.spend(s.size()+1) {
		return
	}
	if s.at(0).is("with") {
		s, with = withClause(s, with)
	}
	for i := range s {
		if s.limitsAt(i) {
			outer = nil // the rows are chosen before the outer condition sees them
		}
	}
	for _, term := range s.split("union", "intersect", "except") {
		if term.at(0).isAny("all", "distinct") {
			term = term[1:]
		}
		switch first := term.at(0); {
		case first.is("("):
			r.query(first.inner, outer, with)
		case first.is("table"):
			r.read(term[1:], nil, outer, with)
		case first.is("select"):
			r.selection(term, outer, with)
		default:
			r.subqueries(term, with)
		}
	}
}

// withClause notes each "name [(columns)] AS (query)", and returns the query that follows them.
func withClause(s span, with *named) (span, *named) {
	for i := 1; i < len(s); i++ {
		if s[i].isAny("select", "values", "table") {
			return s[i:], with
		}
		if !s[i].is("as") || !s.at(i+1).is("(") {
			continue
		}
		if with = (&named{name: s[i-1].name(), query: s[i+1].inner, before: with}); s[i-1].is("(") {
			with.name, with.renames = s.at(i-2).name(), true
		}
		if !s.at(i + 2).is(",") {
			return s.from(i + 2), with
		}
	}
	return nil, with
}

// limitsAt tells LIMIT, OFFSET and FETCH from columns of those names.
func (s span) limitsAt(i int) bool {
	return s[i].isAny("limit", "offset") && (s.at(i+1).kind == number || s.at(i+1).isAny("?", "all")) ||
		s[i].is("fetch") && s.at(i+1).isAny("first", "next")
}

func (r *reader) selection(s span, outer *Condition, with *named) {
	from, tail := len(s), len(s)
	for i := len(s) - 1; i >= 0; i-- {
		switch {
		case s[i].is("from") && !s.at(i-1).is("distinct"):
			from = i
		case s[i].isAny("group", "order") && s.at(i+1).is("by"), s[i].is("having"), s[i].is("window") && s.at(i+2).is("as"), s.limitsAt(i):
			tail = i
		}
	}
	tail = max(tail, from)
	where := from + s[from:tail].index("where")
	r.subqueries(s[:from], with)
	r.subqueries(s[tail:], with)
	r.read(s[:where].from(from+1), s[:tail].from(where+1), r.rename(outer, inputsOf(s[:from].from(1))), with)
}

// inputsOf maps a select list's outputs to the columns that they pass on unchanged.
func inputsOf(list span) func(column) []column {
	if list.at(0).isAny("all", "distinct") {
		list = list[1:]
	}
	passed, stars := map[string][]column{}, []string{}
	for _, item := range list.split(",") {
		n := len(item)
		switch input, castTo, isColumn := columnOf(item); {
		case item.index("over") < n:
			return func(column) []column { return nil } // a window sees the rows that are filtered out later
		case item.at(n - 1).is("*"):
			stars = append(stars, item.at(n-3).name())
		case isColumn && castTo == "":
			passed[input.name] = []column{input}
		case n > 1:
			expression, alias := item[:n-1], item[n-1].name()
			if item[n-2].is("as") {
				expression = item[:n-2]
			}
			if passed[alias] = nil; expression.at(len(expression) - 1).isName() {
				if input, _, isColumn := columnOf(expression); isColumn {
					passed[alias] = []column{input}
				}
			}
		}
	}
	return func(output column) []column {
		inputs, isListed := passed[output.name]
		if !isListed {
			for _, source := range stars {
				inputs = append(inputs, column{source, output.name})
			}
		}
		return inputs
	}
}

func (r *reader) rename(c *Condition, to func(column) []column) *Condition {
	return c.rename(func(subject column) []column {
		if !r.spend(1) {
			return nil
		}
		renamed := to(subject)
		r.spend(len(renamed))
		return renamed
	})
}

func (r *reader) subqueries(s span, with *named) {
	for _, n := range s {
		if n.inner.isQuery() {
			r.query(n.inner, nil, with)
		} else {
			r.subqueries(n.inner, with)
		}
	}
}
