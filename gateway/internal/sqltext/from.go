package sqltext

import "slices"

// source is one item of a FROM clause.
type source struct {
	table []string
	query span
	alias string
	// renames says that it gives its columns other names. optional is the right side of a LEFT JOIN.
	renames, optional bool
	on                span
	using             []string
}

// read follows a FROM clause. A column that no alias qualifies is taken for one of each source, since
// the engine refuses a name that two of them have.
func (r *reader) read(from, where span, outer *Condition, with *named) {
	sources := sourcesOf(from)
	r.subqueries(where, with)
	equal := equalities{}
	equal.note(where)
	filter := []*Condition{outer, conditionOf(where, false, r.now)}
	keepsAll := from.index("right", "full") < len(from)
	for _, s := range sources {
		r.subqueries(s.on, with)
		if equal.note(s.on); !s.optional && !keepsAll {
			filter = append(filter, conditionOf(s.on, false, r.now))
		}
	}
	all := join("and", filter...)
	for _, s := range sources {
		if r.steps < 0 {
			return
		}
		own := all
		if s.optional {
			own = join("and", all, conditionOf(s.on, false, r.now))
		}
		own = r.rename(own, func(subject column) (names []column) {
			for _, c := range append([]column{subject}, equal[subject]...) {
				if !s.renames && (c.source == "" || c.source == s.alias || slices.Contains(s.using, c.name)) {
					names = append(names, column{name: c.name})
				}
			}
			return slices.Compact(names)
		})
		r.source(s, own, with)
	}
}

func (r *reader) source(s source, where *Condition, with *named) {
	if s.table == nil {
		r.query(s.query, where, with)
		return
	}
	for ; with != nil && len(s.table) == 1 && r.spend(1); with = with.before {
		if with.name == s.table[0] {
			if with.renames {
				where = nil
			}
			r.query(with.query, where, with.before)
			return
		}
	}
	if name, ok := nameOf(s.table); ok {
		r.scans = append(r.scans, Scan{name, where})
	}
}

// equalities has the columns that a join sets equal to each.
type equalities map[column][]column

func (e equalities) note(condition span) {
	if condition.index("or") < len(condition) {
		return
	}
	for _, part := range condition.conjuncts() {
		if len(part) == 1 && !part[0].inner.isQuery() && part[0].is("(") {
			e.note(part[0].inner)
		}
		at := part.index("=")
		left, _, leftOK := columnOf(part[:at])
		right, _, rightOK := columnOf(part.from(at + 1))
		if leftOK && rightOK && len(e[left])+len(e[right]) < maxEqualities {
			e[left], e[right] = append(e[left], right), append(e[right], left)
		}
	}
}

const maxEqualities = 32

func sourcesOf(from span) (sources []source) {
	optional := false
	for _, item := range from.split(",", "join") {
		s, left := source{optional: optional}, false
		for n := len(item); item.at(n-1).isAny("inner", "left", "right", "full", "outer", "cross", "natural"); n-- {
			item, left = item[:n-1], left || item[n-1].is("left")
		}
		optional = left
		if item.at(0).is("lateral") && item.at(1).is("(") {
			item = item[1:]
		}
		s.on = item.from(item.index("on") + 1)
		using := item.at(item.index("using") + 1).inner
		for _, name := range using[:min(len(using), maxEqualities)] {
			s.using = append(s.using, name.name())
		}
		var rest span
		switch s.table, rest = item.dotted(); {
		case item.at(0).is("(") && item[0].inner.isQuery():
			s.query, rest = item[0].inner, item[1:]
		case item.at(0).is("("):
			nested := sourcesOf(item[0].inner)
			for i := range nested {
				nested[i].optional = nested[i].optional || s.optional
			}
			sources, rest = append(sources, nested...), nil
		case rest.at(0).is("(") || s.table == nil: // UNNEST, or a table function
			s.table, s.query, rest = nil, item[:item.index("on")].from(1), nil
			s.query = slices.Concat(span{{token: token{word, "values"}}}, s.query) // only its subqueries read
		default:
			s.alias = s.table[len(s.table)-1]
		}
		if rest.at(0).is("as") {
			rest = rest[1:]
		}
		if alias, after := rest.dotted(); len(alias) == 1 && !rest[0].isAny("tablesample", "match_recognize") {
			s.alias, s.renames = alias[0], after.at(0).is("(")
		}
		sources = append(sources, s)
	}
	return sources
}
