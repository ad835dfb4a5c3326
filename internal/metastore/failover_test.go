package metastore

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/metastore/transport"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

// muteServer leaves connections in the kernel's queue, as a hung process does.
func muteServer(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return "thrift://" + listener.Addr().String()
}

// numberedServer gives its number as the last event's id, and hangs while told to.
func numberedServer(t *testing.T, number int64, hung *atomic.Bool) string {
	return scripted(t, func(string, wire.Struct) wire.Struct {
		if hung.Load() {
			<-t.Context().Done()
			return nil
		}
		return wire.Struct{{ID: resultValue, Value: wire.Struct{{ID: currentEventID, Value: number}}}}
	}).Address()
}

func openSeveral(t *testing.T, link transport.Options, addresses ...string) Catalog {
	catalog, err := Open(strings.Join(addresses, ","), nil, Options{Transport: link})
	require.NoError(t, err)
	t.Cleanup(func() { _ = catalog.Close() })
	return catalog
}

func answering(t *testing.T, catalog Catalog) int64 {
	t.Helper()
	number, err := catalog.LastEventID(t.Context())
	require.NoError(t, err)
	return number
}

func TestAMuteServerIsPassedOverWithinOneCall(t *testing.T) {
	link := transport.Options{ConnectTimeout: time.Second, CallTimeout: time.Hour}
	assert.EqualValues(t, 2, answering(t, openSeveral(t, link, muteServer(t), numberedServer(t, 2, new(atomic.Bool)))))
}

func TestAnImpatientCallerMeetsAMuteServerOnlyOnce(t *testing.T) {
	catalog := openSeveral(t, transport.Options{ConnectTimeout: time.Hour}, muteServer(t), numberedServer(t, 2, new(atomic.Bool)))
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := catalog.LastEventID(ctx)
	require.ErrorContains(t, err, "no answer")
	for range 3 {
		assert.EqualValues(t, 2, answering(t, catalog))
		require.NoError(t, catalog.Close())
	}
}

func TestServersThatHangAndRecover(t *testing.T) {
	var first, second atomic.Bool
	catalog := openSeveral(t, transport.Options{CallTimeout: time.Second}, numberedServer(t, 1, &first), numberedServer(t, 2, &second))
	assert.EqualValues(t, 1, answering(t, catalog))
	first.Store(true)
	assert.EqualValues(t, 2, answering(t, catalog))

	second.Store(true)
	_, err := catalog.EditTags(t.Context(), wholeTable, tagForBI)
	require.ErrorContains(t, err, "no answer")
	require.NotErrorIs(t, err, ErrNotFound)

	first.Store(false)
	assert.EqualValues(t, 1, answering(t, catalog))
}
