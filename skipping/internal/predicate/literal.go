package predicate

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

type form uint8

const (
	nullForm form = iota + 1
	booleanForm
	numberForm
	stringForm
	dateForm
	timestampForm
	// instantForm is DuckDB's TIMESTAMPTZ.
	instantForm
)

// literal stays text until it meets a column's type.
type literal struct {
	form form
	text string
	// isDouble means that engines compare it, and the column, as doubles.
	isDouble bool
}

var typeNames = map[string]form{"DATE": dateForm, "TIMESTAMP": timestampForm, "TIMESTAMPTZ": instantForm}

// readLiteral reads the literal at the start of the tokens.
func readLiteral(tokens []token) (_ literal, rest []token, ok bool) {
	at := func(i int) token {
		if i < len(tokens) {
			return tokens[i]
		}
		return token{}
	}
	typed := func(name, text token, length int) (literal, []token, bool) {
		form := typeNames[name.text]
		_, ok := parseMoment(text.text)
		return literal{form: form, text: text.text}, tokens[length:], ok && form != 0 && name.kind == wordToken && text.kind == stringToken
	}
	number := func(text string, length int) (literal, []token, bool) {
		n, ok := parseNumber(text)
		return literal{form: numberForm, text: text, isDouble: n.isDouble}, tokens[length:], ok
	}
	switch first, second := at(0), at(1); {
	case first.is("NULL"):
		return literal{form: nullForm}, tokens[1:], true
	case first.is("TRUE"), first.is("FALSE"):
		return literal{form: booleanForm, text: strings.ToLower(first.text)}, tokens[1:], true
	case first.kind == numberToken:
		return number(first.text, 1)
	case (first.is("-") || first.is("+")) && second.kind == numberToken:
		return number(first.text+second.text, 2)
	case first.kind == stringToken && second.is("::") && len(tokens) > 2:
		return typed(at(2), first, 3)
	case first.kind == stringToken:
		// Spark reads a backslash as an escape, and the others as itself.
		return literal{form: stringForm, text: first.text}, tokens[1:], !strings.Contains(first.text, `\`)
	case first.is("DECIMAL") && second.kind == stringToken:
		// DuckDB rounds it to three places.
		n, ok := parseNumber(second.text)
		return literal{form: numberForm, text: second.text}, tokens[2:], ok && !n.isDouble && n.scale <= 3
	case first.is("CAST") && second.isParentheses() && len(second.inside) == 3 && second.inside[1].is("AS"):
		return typed(second.inside[2], second.inside[0], 2)
	case second.kind == stringToken:
		return typed(first, second, 2)
	}
	return literal{}, nil, false
}

// readLiterals returns nil unless the tokens are nothing but literals with separators between them.
func readLiterals(tokens []token, separator string) (all []literal) {
	for {
		value, rest, ok := readLiteral(tokens)
		if !ok || len(rest) > 0 && !rest[0].is(separator) {
			return nil
		}
		if all = append(all, value); len(rest) == 0 {
			return all
		}
		tokens = rest[1:]
	}
}

type number struct {
	exact *big.Rat
	// digits counts all that are written, and scale those after the point.
	digits, scale int
	isDouble      bool
}

const maxDecimalDigits = 38

var decimalPattern = regexp.MustCompile(`^[-+]?(\d{0,100})(?:\.(\d{0,100}))?([eE][-+]?\d{1,3})?$`)

func parseNumber(text string) (n number, ok bool) {
	text = strings.TrimSpace(text)
	parts := decimalPattern.FindStringSubmatch(text)
	if parts == nil {
		return n, false
	}
	n.digits, n.scale = len(parts[1])+len(parts[2]), len(parts[2])
	n.isDouble = parts[3] != "" || n.digits > maxDecimalDigits
	n.exact, ok = new(big.Rat).SetString(text)
	return n, ok
}

// moment is a date or a time as it is written.
type moment struct {
	// clock is the reading, as if in UTC.
	clock     time.Time
	hasOffset bool
	offset    time.Duration
	isDate    bool
}

// The month alone is Spark's.
var momentPattern = regexp.MustCompile(`^(\d{4})[-/](\d\d?)(?:[-/](\d\d?)` +
	`(?:[ T](\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d{1,9}))?)? ?(Z|UTC|([-+])([01]\d)(?::?([0-5]\d))?)?)?)?$`)

func parseMoment(text string) (m moment, ok bool) {
	parts := momentPattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return m, false
	}
	if parts[3] == "" {
		parts[3] = "1"
	}
	parts[7] = (parts[7] + "000000000")[:9]
	var n [12]int
	for i, part := range parts {
		n[i], _ = strconv.Atoi(part) // an absent part is zero
	}
	m.clock = time.Date(n[1], time.Month(n[2]), n[3], n[4], n[5], n[6], n[7], time.UTC)
	m.isDate, m.hasOffset = parts[4] == "", parts[8] != ""
	if m.offset = time.Duration(n[10])*time.Hour + time.Duration(n[11])*time.Minute; parts[9] == "-" {
		m.offset = -m.offset
	}
	return m, int(m.clock.Month()) == n[2] && m.clock.Day() == n[3] && n[5] < 60 && n[6] < 60
}
