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
