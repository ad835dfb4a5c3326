package hangup

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASlowAnswerLosesNoByteAndEndsWithItsClient(t *testing.T) {
	near, far := net.Pipe()
	w, cancel := New(t.Context(), near)
	defer cancel()

	w.Begin()
	_, looked := w.End()
	require.False(t, looked)

	w.Begin()
	w.Done()
	_, err := far.Write([]byte("G")) // this waits for the watch to read
	require.NoError(t, err)
	early, _ := w.End()
	require.Equal(t, "G", string(early))
	require.NoError(t, w.Err())

	w.Begin()
	require.NoError(t, far.Close())
	<-w.Done()
	require.ErrorIs(t, w.Err(), context.Canceled)
	w.End()
}
