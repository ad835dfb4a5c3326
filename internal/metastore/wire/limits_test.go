package wire_test

import (
	"bytes"
	"context"
	"runtime"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/metastore/wire"
)

func TestAClaimedSizeAllocatesLittle(t *testing.T) {
	const huge = "\x00\x90\x00\x00"
	for _, message := range []string{
		"\x0b\x00\x01" + huge, "\x0f\x00\x01\x02" + huge, "\x0e\x00\x01\x0c" + huge, "\x0d\x00\x01\x02\x02" + huge,
		`{"1":{"lst":["tf",9000000,1]}}`, `{"1":{"map":["str","str",9000000,{"a":"b"}]}}`,
	} {
		var before, after runtime.MemStats
		var err error
		runtime.ReadMemStats(&before)
		if message[0] == '{' {
			_, err = wire.ParseJSON(message)
		} else {
			// Like a socket, a stream does not know how much is left.
			err = new(wire.Struct).Read(t.Context(), thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportR(bytes.NewReader([]byte(message))), nil))
		}
		runtime.ReadMemStats(&after)
		require.Error(t, err, "%q", message)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(256<<10), "%q", message)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"1":{"lst":["str",1,"a"]},"2":{"map":["str","i32",1,{"k":2}]},"3":{"rec":{"1":{"tf":1},"2":{"dbl":1.5}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := wire.ParseJSON(text)
		if err != nil {
			return
		}
		if data, err := thrift.NewTSerializer().Write(context.Background(), &s); err == nil {
			again, err := decode(data)
			require.NoError(t, err)
			require.Equal(t, data, encode(t, again))
		}
	})
}
