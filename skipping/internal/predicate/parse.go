package predicate

import (
	"slices"
	"strings"
)

// parser carries each NOT down to the tests, as three-valued logic allows. So a node only ever has to say
// whether it may be true, and what is not understood can stand for "yes" wherever it is.
type parser struct {
	lexer
	*Predicate
}

// clauses are the words that may follow a condition in a query, and would change what it selects.
var clauses = []string{"SELECT", "WHERE", "UNION", "EXCEPT", "INTERSECT", "HAVING", "XOR"}

func hasWord(tokens []token, words ...string) int {
	return slices.IndexFunc(tokens, func(t token) bool { return slices.ContainsFunc(words, t.is) })
}

// condition reads tokens that end at an offset.
func (p *parser) condition(tokens []token, end int, negated bool) (node, error) {
	return p.joined("OR", tokens, end, negated, func(tokens []token, end int) (node, error) {
		return p.joined("AND", tokens, end, negated, func(tokens []token, end int) (node, error) {
			return p.factor(tokens, end, negated)
		})
	})
}

func (p *parser) joined(word string, tokens []token, end int, negated bool, read func([]token, int) (node, error)) (node, error) {
	var parts []node
	start, betweens := 0, 0
	for i, t := range append(slices.Clip(tokens), token{start: end}) {
		switch {
		case t.is("BETWEEN"):
			betweens++
		case t.is("AND") && betweens > 0:
			betweens--
		case betweens > 0 && (t.kind == 0 || t.is("OR")):
			return nil, p.errorAt(t.start, "BETWEEN lacks its AND")
		case t.kind == 0, t.is(word):
			part, err := read(tokens[start:i], t.start)
			if err != nil {
				return nil, err
			}
			parts, start = append(parts, part), i+1
		}
	}
	return join(parts, (word == "AND") != negated), nil
}

// dangling are the tokens that need something after them.
var dangling = []string{"=", "==", "<>", "!=", "<", "<=", ">", ">=", "AND", "IN", "IS", "LIKE", "BETWEEN", ",", ".", "*", "/", "NOT", "+", "-"}

func (p *parser) factor(tokens []token, end int, negated bool) (node, error) {
	for len(tokens) > 0 && tokens[0].is("NOT") {
		tokens, negated = tokens[1:], !negated
	}
	if len(tokens) == 0 {
		return nil, p.errorAt(end, "a condition is missing")
	}
	if only := tokens[0]; len(tokens) == 1 && only.isParentheses() && hasWord(only.inside, "FROM", ",", "VALUES") < 0 && hasWord(only.inside, clauses...) < 0 {
		return p.condition(only.inside, only.end-1, negated)
	}
	if err := p.checkOperands(tokens); err != nil {
		return nil, err
	}
	if understood := p.term(tokens, negated); understood != nil {
		return understood, nil
	}
	p.unread = append(p.unread, p.spelling(tokens))
	return constant(true), nil
}

// checkOperands finds the slips that are SQL to no engine.
func (p *parser) checkOperands(tokens []token) error {
	needsLeft := dangling[:len(dangling)-3]
	if hasWord(tokens[:1], needsLeft...) == 0 {
		return p.errorAt(tokens[0].start, "something is missing before %s", tokens[0].text)
	}
	for i, t := range tokens {
		switch rest := tokens[i+1:]; {
		case hasWord(tokens[i:i+1], dangling...) < 0:
		case len(rest) == 0, rest[0].isParentheses() && len(rest[0].inside) == 0, hasWord(rest[:1], "=", "==", "AND", ",") == 0:
			return p.errorAt(t.start, "something is missing after %s", t.text)
		}
	}
	return nil
}

func (p *parser) spelling(tokens []token) string {
	return p.source[tokens[0].start:tokens[len(tokens)-1].end]
}

// comparisons gives each as a test, or as the opposite of one.
var comparisons = map[string]struct {
	op       operator
	opposite bool
	// mirrored is what it is with its sides exchanged.
	mirrored string
}{
	"=": {in, false, "="}, "==": {in, false, "="}, "<>": {in, true, "<>"}, "!=": {in, true, "<>"},
	"<": {less, false, ">"}, ">=": {less, true, "<="}, "<=": {atMost, false, ">="}, ">": {atMost, true, "<"},
}

// term returns nil for what it does not understand.
func (p *parser) term(tokens []token, negated bool) node {
	spelling := p.spelling(tokens)
	if value, rest, ok := readLiteral(tokens); ok {
		switch {
		case len(rest) == 0 && value.form == nullForm:
			return constant(false)
		case len(rest) == 0 && value.form == booleanForm:
			return constant((value.text == "true") != negated)
		case len(rest) == 0 || rest[0].kind != symbolToken:
			return nil
		}
		if name, more := p.readName(rest[1:]); name != "" && len(more) == 0 {
			return p.comparison(name, comparisons[rest[0].text].mirrored, value, negated, spelling)
		}
		return nil
	}
	name, rest := p.readName(tokens)
	switch {
	case name == "":
		return nil
	case len(rest) == 0:
		return p.comparison(name, "=", literal{form: booleanForm, text: "true"}, negated, spelling)
	case rest[0].kind == symbolToken:
		if value, more, ok := readLiteral(rest[1:]); ok && len(more) == 0 {
			return p.comparison(name, rest[0].text, value, negated, spelling)
		}
	case len(rest) == 1 && rest[0].isParentheses() && (name == "isnan" || name == "is_nan"):
		if name, more := p.readName(rest[0].inside); name != "" && len(more) == 0 {
			return p.add(name, &test{op: isNaN, negated: negated, passesNaN: !negated, spelling: spelling})
		}
	case len(rest) == 2 && rest[0].is("IS") && rest[1].is("NULL"):
		return p.add(name, &test{op: isNull, negated: negated, passesNaN: true})
	case len(rest) == 3 && rest[0].is("IS") && rest[1].is("NOT") && rest[2].is("NULL"):
		return p.add(name, &test{op: isNull, negated: !negated, passesNaN: true})
	case len(rest) > 2 && rest[0].is("NOT"):
		return p.worded(name, rest[1:], !negated, spelling)
	default:
		return p.worded(name, rest, negated, spelling)
	}
	return nil
}

func (p *parser) comparison(name, symbol string, value literal, negated bool, spelling string) node {
	c, found := comparisons[symbol]
	if !found {
		return nil
	}
	if value.form == nullForm {
		return constant(false)
	}
	// To DuckDB and Spark NaN is above every number. To Trino every comparison with it but <> is false.
	above, ieee := c.opposite != negated, (c.op == in && c.opposite) != negated
	return p.add(name, &test{op: c.op, literals: []literal{value}, negated: above, passesNaN: above || ieee, spelling: spelling})
}

// worded reads IN, BETWEEN and LIKE, from that word on.
func (p *parser) worded(name string, tokens []token, negated bool, spelling string) node {
	t := &test{negated: negated, passesNaN: negated, spelling: spelling}
	switch {
	case len(tokens) == 2 && tokens[0].is("IN") && tokens[1].isParentheses():
		t.op, t.literals = in, readLiterals(tokens[1].inside, ",")
	case tokens[0].is("BETWEEN"):
		if t.op, t.literals = between, readLiterals(tokens[1:], "AND"); len(t.literals) != 2 {
			return nil
		}
	case len(tokens) == 2 && tokens[0].is("LIKE") && tokens[1].kind == stringToken:
		prefix := strings.TrimRight(tokens[1].text, "%")
		if prefix == tokens[1].text || strings.ContainsAny(prefix, `%_\`) {
			return nil
		}
		t.op, t.literals = hasPrefix, []literal{{form: stringForm, text: prefix}}
	}
	if t.literals == nil {
		return nil
	}
	isNull := func(l literal) bool { return l.form == nullForm }
	switch hasNull := slices.ContainsFunc(t.literals, isNull); {
	case hasNull && t.op == between:
		return nil
	case hasNull && negated:
		return constant(false)
	}
	t.literals = slices.DeleteFunc(t.literals, isNull)
	// An engine gives a list one type.
	if slices.ContainsFunc(t.literals, func(l literal) bool { return l.isDouble }) {
		for i := range t.literals {
			t.literals[i].isDouble = true
		}
	}
	return p.add(name, t)
}

// readName reads a column, or a path to a struct's field, in lower case. It is empty if none stands there.
func (p *parser) readName(tokens []token) (name string, rest []token) {
	for len(tokens) > 0 && hasWord(tokens[:1], "NULL", "TRUE", "FALSE") < 0 {
		switch first := tokens[0]; first.kind {
		case wordToken:
			name += Fold(p.source[first.start:first.end])
		case nameToken:
			name += Fold(first.text)
		default:
			return "", nil
		}
		if len(tokens) == 1 || !tokens[1].is(".") {
			return name, tokens[1:]
		}
		name, tokens = name+".", tokens[2:]
	}
	return "", nil
}

func (p *parser) add(name string, t *test) node {
	if t.column = slices.Index(p.columns, name); t.column < 0 {
		t.column, p.columns = len(p.columns), append(p.columns, name)
	}
	t.hasString = slices.ContainsFunc(t.literals, func(l literal) bool { return l.form == stringForm })
	t.zone, p.tests = p.zone, append(p.tests, t)
	return t
}
