// Package columnstest makes Parquet and ORC files for tests.
package columnstest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"
)

// Wide returns a file of one row group whose columns, c00, c01 and so on, each hold so many random bytes.
func Wide(t testing.TB, columns, columnBytes int) []byte {
	const valueBytes = 256
	fields := parquet.Group{}
	for i := range columns {
		fields[fmt.Sprintf("c%02d", i)] = parquet.Leaf(parquet.ByteArrayType)
	}
	var file bytes.Buffer
	writer, random := parquet.NewWriter(&file, parquet.NewSchema("wide", fields)), rand.NewChaCha8([32]byte{})
	for range columnBytes / valueBytes {
		row := make(parquet.Row, columns)
		for i := range row {
			value := make([]byte, valueBytes)
			_, _ = random.Read(value)
			row[i] = parquet.ByteArrayValue(value).Level(0, 0, i)
		}
		_, err := writer.WriteRows([]parquet.Row{row})
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return file.Bytes()
}
