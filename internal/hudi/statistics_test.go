package hudi_test

import (
	"fmt"
	"math"
	"math/big"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"

	"github.com/thermocline/thermocline/internal/hudi"
)

// checkStatistics works out each indexed column's statistics from the rows themselves.
func checkStatistics(t *testing.T, dir string, snapshot *hudi.Snapshot) {
	var columns []string
	for _, field := range openParquet(t, filepath.Join(dir, snapshot.Slices[0].Base.Key)).Schema().Fields() {
		columns = append(columns, field.Name())
	}
	indexed, err := snapshot.Statistics(t.Context(), append(columns, "no such column"))
	require.NoError(t, err)
	require.Greater(t, len(indexed), 5)
	for i, slice := range snapshot.Slices {
		file := openParquet(t, filepath.Join(dir, slice.Base.Key))
		for column, all := range indexed {
			values := columnOf(t, file, column)
			leaf, _ := file.Schema().Lookup(column)
			kind, got := leaf.Node.Type(), all[i]
			want := hudi.Statistics{Known: true, Values: int64(len(values)), Nulls: -1, Untyped: snapshot.TableVersion < 9}
			if values = slices.DeleteFunc(values, parquet.Value.IsNull); len(values) > 0 {
				want.Nulls = want.Values - int64(len(values))
				want.Min, want.Max = goValue(kind, slices.MinFunc(values, kind.Compare)), goValue(kind, slices.MaxFunc(values, kind.Compare))
			}
			if micros, isNumber := got.Min.(int64); isNumber && got.Untyped && strings.HasPrefix(kind.String(), "TIMESTAMP") {
				got.Min, got.Max = time.UnixMicro(micros).UTC(), time.UnixMicro(got.Max.(int64)).UTC()
			}
			if low, isDecimal := got.Min.(*big.Rat); isDecimal {
				got.Min, got.Max = "decimal "+low.String(), "decimal "+got.Max.(*big.Rat).String()
			}
			require.Equal(t, want, got, "%s in %s", column, slice.Base.Key)
		}
	}
}

func goValue(kind parquet.Type, value parquet.Value) any {
	var precision, scale int
	switch name := kind.String(); {
	case name == "DATE":
		return hudi.Date(value.Int32())
	case strings.HasPrefix(name, "TIMESTAMP"):
		return time.UnixMicro(value.Int64()).UTC()
	case strings.HasPrefix(name, "DECIMAL"):
		_, _ = fmt.Sscanf(name, "DECIMAL(%d,%d)", &precision, &scale)
		if value.Kind() == parquet.FixedLenByteArray {
			return "decimal " + avro.RatFromBytes(value.ByteArray(), scale).String()
		}
		return "decimal " + big.NewRat(value.Int64(), int64(math.Pow10(scale))).String()
	}
	switch value.Kind() {
	case parquet.Boolean:
		return value.Boolean()
	case parquet.Int32, parquet.Int64:
		return value.Int64()
	case parquet.Double:
		return value.Double()
	}
	return value.String()
}
