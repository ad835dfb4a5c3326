package s3front

import (
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestDatesAreWrittenAsNetHTTPWritesThem(t *testing.T) {
	random, zone := rand.New(rand.NewPCG(1, 0)), time.FixedZone("", 5*3600)
	for range 2000 {
		at := time.Unix(random.Int64N(1<<39)-1<<37, 7).In(zone)
		require.Equal(t, at.UTC().Format(http.TimeFormat), string(appendDate(nil, at)))
	}
}
