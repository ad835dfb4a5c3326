package ring

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPipeIsUsedAgainOnlyAfterAWholeAnswer(t *testing.T) {
	waiting, abandoned := make(chan struct{}), make(chan struct{})
	a, b := newNode(t), newNode(t)
	b.prepare = func(r *Ring) {
		HandleStream(r, "bytes", func(ctx context.Context, how string, reply *Reply) error {
			switch how {
			case "refuse":
				return errors.New("no such thing")
			case "wait":
				close(waiting)
				<-ctx.Done()
				close(abandoned)
				return ctx.Err()
			}
			reply.Announce(100_000)
			_, err := reply.Write(make([]byte, map[string]int{"whole": 100_000, "short": 50_000}[how]))
			return err
		})
	}
	a.run(t, testOptions("a", b.address()))
	b.run(t, testOptions("b", a.address()))
	eventually(t, func() bool { return a.Trusted() && b.Trusted() })
	peer := a.View().Peers()[0]
	read := func(ctx context.Context, how string, limit int64) (int64, error) {
		body, err := peer.Ask(ctx, "bytes", how)
		if err != nil {
			return 0, err
		}
		defer func() { _ = body.Close() }()
		return io.Copy(io.Discard, io.LimitReader(body, limit))
	}
	idlePipes := func() []*pipe {
		peer.idle.mu.Lock()
		defer peer.idle.mu.Unlock()
		return slices.Clone(peer.idle.pipes)
	}
	wholeWithIdle := func(idle int) {
		t.Helper()
		require.Len(t, idlePipes(), idle)
		n, err := read(t.Context(), "whole", 1<<20)
		require.NoError(t, err)
		require.EqualValues(t, 100_000, n)
	}
	wholeWithIdle(0)
	_, err := read(t.Context(), "refuse", 1)
	assert.ErrorContains(t, err, "no such thing")
	wholeWithIdle(1)
	_, err = read(t.Context(), "whole", 10)
	require.NoError(t, err)
	wholeWithIdle(0)
	_, err = read(t.Context(), "short", 1<<20)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	wholeWithIdle(0)
	idlePipes()[0].close()
	wholeWithIdle(1)

	peer.idle.mu.Lock()
	peer.idle.pipes[0].idleSince = time.Now().Add(-idleTimeout)
	peer.idle.mu.Unlock()
	eventually(t, func() bool { return len(idlePipes()) == 0 })

	ctx, hangUp := context.WithCancel(t.Context())
	go func() {
		<-waiting
		hangUp()
	}()
	_, err = read(ctx, "wait", 1)
	assert.ErrorIs(t, err, context.Canceled)
	<-abandoned
	assert.True(t, peer.Up())
}

func FuzzTakeFrame(f *testing.F) {
	options := testOptions("a")
	options.Secret = []byte("a secret")
	r, err := New(options)
	require.NoError(f, err)
	sender := r.newPipeEnd(nil)
	sender.putFrame(nil, []byte("name"), []byte("body"))
	f.Add(0, byte(0))
	for at := range sender.out {
		if at%9 == 3 || at >= len(sender.sentText) {
			f.Add(at, byte(1))
		}
	}
	f.Fuzz(func(t *testing.T, at int, flip byte) {
		wire := bytes.Clone(sender.out)
		wire[uint(at)%uint(len(wire))] ^= flip
		receiver := r.newPipeEnd(bytes.NewReader(wire))
		got, err := receiver.takeFrame()
		if require.Equal(t, flip == 0, err == nil, err); err == nil {
			require.Equal(t, "name body a", string(got.subject)+" "+string(got.body)+" "+got.from.ID)
		}
	})
}
