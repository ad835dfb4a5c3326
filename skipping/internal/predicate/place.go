package predicate

import (
	"math"
	"math/big"
	"slices"
	"strings"
	"time"
)

// place is where a literal falls among the values of a type. Engines round and convert differently, so it has width.
type place struct {
	// To some engine, the values from first and before end may equal the literal.
	first, end Value
	// To none is a value from notLess on less than the literal, or one before greater more than it.
	notLess, greater Value
	// equals lists the values that may equal it, if a bloom filter can be asked for them.
	equals []Value
}

// place fails where engines would convert the column rather than the literal, or refuse.
func (l literal) place(t Type, zone *time.Location) (place, bool) {
	switch t.Kind {
	case Boolean:
		n, ok := map[string]int64{"false": 0, "true": 1}[strings.ToLower(l.text)]
		return amongIntegers(big.NewRat(n, 1), big.NewRat(n, 1)), ok
	case String:
		return amongStrings(l.text), l.form == stringForm
	case Integer, Decimal, Float32, Float64:
		n, ok := parseNumber(l.text)
		if n.isDouble = n.isDouble || l.isDouble; !ok || l.form != numberForm && l.form != stringForm {
			return place{}, false
		}
		if t.Kind.isFloat() {
			return amongFloats(n, t.Kind)
		}
		return amongDecimals(n, t, l.form == stringForm), true
	case Date, Timestamp, Instant:
		m, ok := parseMoment(l.text)
		if !ok || l.form == numberForm {
			return place{}, false
		}
		return m.place(l.form, t.Kind, zone), true
	}
	return place{}, false
}

// maxChar is the longest CHAR(n), whose values compare without their trailing spaces.
const maxChar = 255

func amongStrings(text string) place {
	bare := strings.TrimRight(text, " ")
	p := place{
		first: Value(bare), end: Value(text + strings.Repeat(" ", maxChar) + "\x00"),
		notLess: Value(text), greater: Value(text + "\x00"), equals: []Value{Value(text)},
	}
	if bare != text {
		p.greater, p.equals = Value(bare+"\x00"), append(p.equals, Value(bare))
	}
	return p
}

func floor(r *big.Rat) *big.Int { return new(big.Int).Div(r.Num(), r.Denom()) }

func ceiling(r *big.Rat) *big.Int {
	n := floor(new(big.Rat).Neg(r))
	return n.Neg(n)
}

func plus(n *big.Int, more int64) Value { return BigInt(new(big.Int).Add(n, big.NewInt(more))) }

// amongIntegers places a literal that engines read as something from low to high.
func amongIntegers(low, high *big.Rat) place {
	p := place{first: BigInt(ceiling(low)), end: plus(floor(high), 1), notLess: BigInt(ceiling(high)), greater: plus(floor(low), 1)}
	if ceiling(low).Cmp(floor(high)) == 0 {
		p.equals = []Value{p.first}
	}
	return p
}

// The digits that a float of each width holds exactly.
const exactDigits32, exactDigits64 = 7, 15

func amongDecimals(n number, t Type, isQuoted bool) place {
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale)), nil)
	low := new(big.Rat).Mul(n.exact, new(big.Rat).SetInt(unit))
	high := new(big.Rat).Set(low)
	// Spark compares a number with a string as doubles.
	if n.isDouble || isQuoted && (n.digits > exactDigits64 || t.Kind == Decimal) {
		slack := new(big.Rat).Mul(new(big.Rat).Abs(low), big.NewRat(1, 1<<50))
		low.Sub(low, slack)
		high.Add(high, slack)
	}
	// A string is cast to the column's type. So is a decimal, where no type holds the digits of both.
	if rounds := isQuoted || t.Kind == Decimal || n.scale > exactDigits64; rounds && !new(big.Rat).Mul(n.exact, new(big.Rat).SetInt(unit)).IsInt() {
		low.SetInt(floor(low))
		high.SetInt(ceiling(high))
	}
	return amongIntegers(low, high)
}

func amongFloats(n number, kind Kind) (place, bool) {
	wide, _ := n.exact.Float64()
	narrow, _ := n.exact.Float32()
	readings := []float64{wide}
	// Engines make a float of a long decimal by dividing, which can miss the nearest one.
	const missedBy = 4
	if n.digits > exactDigits64 {
		readings = append(readings, wide*(1-missedBy*0x1p-52), wide*(1+missedBy*0x1p-52))
	}
	if kind == Float32 {
		// DuckDB and Trino narrow the literal, and Spark widens the column.
		if readings = append(readings, float64(narrow)); n.digits > exactDigits32 {
			readings = append(readings, wide*(1-missedBy*0x1p-23), wide*(1+missedBy*0x1p-23))
		}
	}
	low, high := slices.Min(readings), slices.Max(readings)
	next := func(f float64) Value { return Float(math.Nextafter(f, math.Inf(1))) }
	p := place{first: Float(low), end: next(high), notLess: Float(high), greater: next(low)}
	switch {
	case kind == Float32 && n.digits <= exactDigits32:
		p.equals = []Value{Float(float64(narrow))}
	case kind == Float64 && n.digits <= exactDigits64:
		p.equals = []Value{Float(wide)}
	}
	return p, !math.IsInf(low, 0) && !math.IsInf(high, 0)
}

const (
	day = 24 * time.Hour
	// MaxOffset is beyond that of any zone, past or present.
	MaxOffset = 16 * time.Hour
	// calendarDrift is more than the Julian calendar of older writers differs by.
	calendarDrift = 11 * day
)

// dependsOnZone reports whether the comparison goes through the zone of the engine's session.
func (m moment) dependsOnZone(f form, column Kind) bool {
	if column == Instant {
		// DuckDB drops the offset of a TIMESTAMP, and Trino's Hive tables read the column as a clock in UTC.
		return !m.hasOffset || f == timestampForm || f == dateForm
	}
	return m.hasOffset || f == instantForm && column == Date
}

// readings returns the times, as the column counts them, that engines may take the moment for.
func (m moment) readings(f form, column Kind, zone *time.Location) []time.Time {
	all := []time.Time{m.clock.Add(-m.offset)}
	if f == dateForm || column == Date && f == stringForm {
		all = append(all, m.clock.Truncate(day))
	}
	if m.dependsOnZone(f, column) {
		offsets := []time.Duration{-MaxOffset, MaxOffset}
		for i := range offsets {
			if zone != nil { // on either side of a change of the clocks
				_, seconds := m.clock.Add(2 * offsets[i]).In(zone).Zone()
				offsets[i] = time.Duration(seconds) * time.Second
			}
		}
		all = append(all, m.clock)
		for _, reading := range all {
			for _, offset := range offsets {
				if column == Instant {
					all = append(all, reading.Add(-offset))
				}
				if m.hasOffset {
					all = append(all, reading.Add(offset))
				}
			}
		}
	}
	if year := m.clock.Year(); year < 1583 || year < 1900 && column != Date {
		all = append(all, m.clock.Add(-calendarDrift-2*day), m.clock.Add(calendarDrift+2*day))
	}
	return all
}

func (m moment) place(f form, column Kind, zone *time.Location) place {
	all := m.readings(f, column, zone)
	// Engines cut or round both sides, to milliseconds at the coarsest.
	low := slices.MinFunc(all, time.Time.Compare).Truncate(time.Millisecond).UnixMilli()
	high := slices.MaxFunc(all, time.Time.Compare).Add(time.Millisecond - 1).Truncate(time.Millisecond).UnixMilli()
	if column == Date {
		return amongIntegers(big.NewRat(low, day.Milliseconds()), big.NewRat(high, day.Milliseconds()))
	}
	at := func(milliseconds int64) Value { return Time(milliseconds, int64(time.Millisecond)) }
	return place{first: plus(at(low-1).BigInt(), 1), end: at(high + 1), notLess: at(high), greater: plus(at(low).BigInt(), 1)}
}
