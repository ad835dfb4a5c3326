package footer

import (
	"math"
	"regexp"
	"strconv"

	"github.com/parquet-go/parquet-go/format"

	"github.com/thermocline/thermocline/skipping/internal/predicate"
)

// writer is what is known of the program that wrote a file.
type writer struct {
	// showsNaN means that a NaN among the values leaves the bounds absent or NaN. Most writers pass over it.
	showsNaN bool
	// countsNulls means that a count is real even where it stands alone.
	countsNulls bool
	// spoilsBinary means that its statistics of strings and long decimals can be wrong.
	spoilsBinary bool
	// listsNoNaN means that the list under NoNaNKey is its own. Others copy such keys to files of other rows.
	listsNoNaN bool
	// omitsOrder means that its bounds are in the order of their types, though its footers state none.
	omitsOrder bool
}

var writerPattern = regexp.MustCompile(`^(\S+) version v?(\d+)(?:\.(\d+))?`)

func parseWriter(createdBy string) writer {
	parts := writerPattern.FindStringSubmatch(createdBy)
	if parts == nil {
		return writer{}
	}
	major, _ := strconv.Atoi(parts[2]) // the pattern has only digits, and an absent number is zero
	minor, _ := strconv.Atoi(parts[3])
	switch parts[1] {
	case "parquet-mr":
		// It has put NaN above all numbers since 1.10. Versions after the last one tried may count NaN instead.
		return writer{showsNaN: major == 1 && minor >= 10 && minor <= 16, countsNulls: true, spoilsBinary: major == 1 && minor < 8}
	case "parquet-mr-trino":
		// It gathers them with parquet-mr's code. Earlier versions were not tried.
		return writer{omitsOrder: major >= 434}
	case WriterName:
		return writer{listsNoNaN: parts[2] == WriterVersion}
	case "DuckDB":
		return writer{showsNaN: major == 1 && minor == 5, countsNulls: true}
	case "parquet-cpp", "parquet-cpp-arrow":
		// Before Arrow 6, dictionaries had wrong counts and bounds, and decimals a wrong order.
		return writer{countsNulls: true, spoilsBinary: major < 6}
	}
	return writer{}
}

// shortestCut is the length below which no writer cuts a string.
const shortestCut = 16

// trust returns as much of a row group's statistics as can be relied on. The order is nil if the file states none.
func (c *Column) trust(stored statistics, rows int64, order *columnOrder, by writer) predicate.Stats {
	s := predicate.Stats{Type: c.Type, NoNulls: c.isRequired}
	if by.spoilsBinary && c.isBinary() {
		return s
	}
	hasBounds := stored.Min.Valid || stored.Max.Valid || stored.OldMin.Valid || stored.OldMax.Valid
	if stored.Nulls.Valid && !c.isRequired {
		s.NoNulls = stored.Nulls.V == 0 && (hasBounds || by.countsNulls)
		s.NoValues = stored.Nulls.V == rows && !hasBounds
	}
	isFloat := c.physical == format.Float || c.physical == format.Double
	isSigned := !c.isBinary() && !c.isUnsigned
	low, high := stored.Min, stored.Max
	switch {
	case c.physical == format.Int96, order == nil && !isSigned && !by.omitsOrder, order != nil && !order.OfType.Valid && (!isFloat || !order.IEEE.Valid):
		return s
	case isSigned && !low.Valid && !high.Valid:
		low, high = stored.OldMin, stored.OldMax
	}
	// Some writers leave out a bound that is the empty string.
	low.Valid = low.Valid || c.Type.Kind == predicate.String
	least, isLeast := c.Value([]byte(low.V))
	greatest, isGreatest := c.Value([]byte(high.V))
	// Bounds in the wrong order of signs end up reversed.
	if !low.Valid || !high.Valid || !isLeast || !isGreatest || least > greatest || isFloat && math.IsNaN(greatest.Float()) {
		return s
	}
	isExact, isStated := stored.IsMaxExact.Get()
	switch {
	case c.Type.Kind == predicate.String && !isExact && (isStated || len(greatest) >= shortestCut):
		greatest += "\xff" // in case it was cut and not rounded up
	case c.hasVagueZone:
		least, greatest = shifted(least, -predicate.MaxOffset), shifted(greatest, predicate.MaxOffset)
	}
	s.Bounded, s.Min, s.Max = true, least, greatest
	if s.NoNaN = by.showsNaN; stored.NaNs.Valid {
		s.NoNaN = stored.NaNs.V == 0
	}
	return s
}
