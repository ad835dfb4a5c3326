package wire

import (
	"strings"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/require"
)

func TestValuesAreCountedAcrossTheMessage(t *testing.T) {
	readWithRoomFor := func(values int) error {
		twoListsOfTwo := strings.NewReader(strings.Repeat("\x0f\x00\x01\x02\x00\x00\x00\x02\x01\x01", 2) + "\x00")
		in := thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportR(twoListsOfTwo), nil)
		_, err := readStruct(t.Context(), &source{TProtocol: in, values: maxValues - values}, 0)
		return err
	}
	require.NoError(t, readWithRoomFor(6))
	require.ErrorContains(t, readWithRoomFor(5), "more than 16777216 values")
}
