package predicate

import (
	"math/big"
	"slices"
)

// shortened returns a fraction cut to an integer, as Spark casts it, and rounded to each shorter scale, as DuckDB does.
func shortened(exact *big.Rat) (cut, rounded []Stats) {
	if !exact.IsInt() {
		cut = []Stats{Exactly(Type{Kind: Integer}, BigInt(new(big.Int).Quo(exact.Num(), exact.Denom())))}
	}
	scaled, half := new(big.Rat).Set(exact), big.NewRat(int64(exact.Sign()), 2)
	for scale := uint8(0); scale <= maxDecimalDigits && !scaled.IsInt(); scale++ {
		away, t := new(big.Rat).Add(scaled, half), Type{Kind: Integer}
		if scale > 0 {
			t = Type{Kind: Decimal, Scale: scale}
		}
		rounded = append(rounded, Exactly(t, BigInt(new(big.Int).Quo(away.Num(), away.Denom()))))
		scaled.Mul(scaled, big.NewRat(10, 1))
	}
	return cut, rounded
}

// mayPassOnceCast allows for a column of strings, which an engine casts to the type of a number or a date beside it.
func (f *Folder) mayPassOnceCast(t *test) bool {
	passes := func(readings []Stats, beside form) bool {
		return slices.ContainsFunc(readings, func(reading Stats) bool { return t.bind(reading.Type).fits && t.mayPass(&reading) }) &&
			slices.ContainsFunc(t.literals, func(l literal) bool { return l.form == beside })
	}
	// DuckDB casts only for =, <> and IN.
	return passes(f.days, dateForm) || passes(f.cut, numberForm) || t.op == in && passes(f.rounded, numberForm)
}

// mayPassAsSpelled allows for Spark, which may compare a typed value or a number as a string, and then spells it anew.
func (f *Folder) mayPassAsSpelled(t *test) bool {
	isRespelled := (len(f.typed) > 0 || typedElsewhere.MatchString(f.text)) && !plainlySpelled.MatchString(f.text)
	switch {
	case t.op == hasPrefix: // month=09 is LIKE '9%'
		return isRespelled
	case slices.ContainsFunc(t.literals, func(l literal) bool { return l.form != t.literals[0].form }): // each may have the column cast its own way
		return true
	}
	return t.op == in && t.negated && (isRespelled || !slices.ContainsFunc(t.literals, func(l literal) bool { return l.text == f.text }))
}
