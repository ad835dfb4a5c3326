package rows

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/origin/origintest"
)

// The library would ask for hundreds of gigabytes, which ends the process past any recover.
func TestAFooterThatClaimsAHugeListIsAnError(t *testing.T) {
	const version, schema, longListOfStructs = "\x15\x02", "\x19", "\xfc"
	footer := binary.AppendUvarint([]byte(version+schema+longListOfStructs), math.MaxInt32)
	storage := origintest.Folder(t)
	storage.Put("damaged", append(binary.LittleEndian.AppendUint32(append([]byte(magic), footer...), uint32(len(footer))), magic...))
	object, err := storage.Stat(t.Context(), "damaged")
	require.NoError(t, err)

	_, err = Open(t.Context(), Source{Origin: storage, Object: object}, 0)
	require.ErrorContains(t, err, "/damaged: damaged, cut short or not Parquet: its footer cannot be decoded")
}
