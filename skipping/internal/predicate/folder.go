package predicate

import (
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Folder is a partition's value. A folder's name has no type, so it is read as each type that an engine could give it.
type Folder struct {
	text      string
	mayBeNull bool
	// typed has its readings other than as a string.
	typed []Stats
	// cut, rounded and days are what is left of it as a string that is cast to a literal's type.
	cut, rounded, days []Stats
}

// DefaultPartition is Hive's name for the partition of nulls.
const DefaultPartition = "__HIVE_DEFAULT_PARTITION__"

// NewFolder takes the unescaped value.
func NewFolder(text string) *Folder {
	// Older DuckDBs write NULL, and Trino also reads \N.
	f := &Folder{text: text, mayBeNull: text == DefaultPartition || text == "" || text == `\N` || strings.EqualFold(text, "NULL")}
	add := func(t Type, v Value) { f.typed = append(f.typed, Exactly(t, v)) }
	n, isNumber := parseNumber(text)
	if isNumber && !n.isDouble {
		unscaled := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n.scale)), nil))
		t := Type{Kind: Integer}
		if n.scale > 0 {
			t = Type{Kind: Decimal, Scale: uint8(n.scale)}
		}
		add(t, BigInt(unscaled.Mul(unscaled, n.exact).Num()))
	}
	if isNumber {
		f.cut, f.rounded = shortened(n.exact)
	}
	if float, err := strconv.ParseFloat(text, 64); err == nil && (!isNumber || n.isDouble || n.scale > 0) {
		add(Type{Kind: Float64}, Float(float))
		add(Type{Kind: Float32}, Float(float64(float32(float))))
	}
	if m, ok := parseMoment(text); ok {
		at := m.clock.Add(-m.offset)
		nanoseconds := plus(Time(at.Unix(), int64(time.Second)).BigInt(), int64(at.Nanosecond()))
		if date := Exactly(Type{Kind: Date}, Int(m.clock.Truncate(day).Unix()/int64(day.Seconds()))); m.isDate {
			f.typed = append(f.typed, date)
		} else {
			f.days = []Stats{date}
		}
		if add(Type{Kind: Timestamp}, nanoseconds); m.hasOffset {
			add(Type{Kind: Instant}, nanoseconds)
			add(Type{Kind: Timestamp}, plus(nanoseconds.BigInt(), int64(m.offset)))
		}
	}
	if truth := slices.Index([]string{"false", "true"}, strings.ToLower(text)); truth >= 0 {
		add(Type{Kind: Boolean}, Int(int64(truth)))
	}
	return f
}

// castable matches the strings that some engine may turn into a number, a time or a truth.
var castable = regexp.MustCompile(`(?i)^\s*(?:[-+.\d]|(?:nan|inf|infinity|epoch|now|today|tomorrow|yesterday|t|f|y|n|yes|no|true|false)\s*$)`)

var (
	plainlySpelled = regexp.MustCompile(`^(?:0|-?[1-9]\d*|\d{4}-\d\d-\d\d(?: \d\d:\d\d:\d\d)?|true|false)$`)
	// typedElsewhere matches the numbers and dates that only an engine reads, such as 0x10, Java's 1.5f and 24-01-02.
	typedElsewhere = regexp.MustCompile(`(?i)^\s*(?:0x[\da-f_]+|0b[01_]+|[-+]?[\d.]+(?:e[-+]?\d+)?[df]|epoch|-?\d+[-/ \\]\d\d?[-/ \\]\d\d?(?:[ T]\d\d?:.*)?)\s*$`)
	digit          = regexp.MustCompile(`\d`)
)

func (f *Folder) mayPass(t *test) bool {
	isNullOnly := f.text == DefaultPartition
	switch {
	case t.op == isNull && t.negated:
		return !isNullOnly
	case t.op == isNull:
		return f.mayBeNull
	case t.op == isNaN:
		return true
	}
	asText := Exactly(Type{Kind: String}, Value(f.text))
	isText := t.bind(asText.Type).fits
	switch {
	case isNullOnly:
		// Hive lets a query name that partition.
		return isText && t.op == in && !t.negated && t.mayPass(&asText)
	case isText && t.mayPass(&asText), f.mayPassOnceCast(t), f.mayPassAsSpelled(t):
		return true
	case t.op == hasPrefix:
		return false
	case !isText && len(f.typed) == 0:
		return !f.mayBeNull || t.negated
	}
	anyFits := false
	for i := range f.typed {
		if reading := &f.typed[i]; t.bind(reading.Type).fits {
			if anyFits = true; t.mayPass(reading) {
				return true
			}
		}
	}
	if anyFits {
		return false
	} else if len(f.typed) == 0 {
		// Among values of one pattern, the text's order is right.
		return typedElsewhere.MatchString(f.text) && slices.ContainsFunc(t.literals, func(l literal) bool {
			return castable.MatchString(l.text) && digit.ReplaceAllString(l.text, "0") != digit.ReplaceAllString(f.text, "0")
		})
	}
	return !isText || slices.ContainsFunc(t.literals, func(l literal) bool { return castable.MatchString(l.text) })
}
