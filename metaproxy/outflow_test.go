package metaproxy_test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/metastore/wire"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/metaproxy"
)

// long gives a table partitions of 1 KB, of which two in three are tagged, and returns them as nodes would have them.
func (s *scripted) long(definition wire.Struct, count int) (rewritten []wire.Struct) {
	name, padding := wire.Get[string](definition, 1), map[string]string{"padding": strings.Repeat("x", 1000)}
	var stored []wire.Struct
	for i := range count {
		folder, tag, root := fmt.Sprintf("/sales.db/%s/p=%d", name, i), forBI, onNodes
		if i%3 == 0 {
			tag, root = nil, warehouse
		}
		stored = append(stored, partition(name, fmt.Sprint(i), warehouse+folder, tag, padding))
		rewritten = append(rewritten, partition(name, fmt.Sprint(i), root+folder))
		rewritten[i][4] = stored[i][4] // the parameters, in the same order
	}
	s.with(func() { s.tables[name], s.partitions[name] = partitioned(definition), stored })
	return rewritten
}

func TestALongReplyIsRewrittenWhicheverWayItGoesOut(t *testing.T) {
	t.Parallel()
	for _, replyBytes := range []int64{0, 8 << 20} {
		s := newScripted(t, false)
		want := s.long(table("long"), 100)
		s.long(table("acid", map[string]string{"transactional": "true"}), 100)
		s.long(table("huge"), 1000)
		p := startProxy(t, s.address, func(c *metaproxy.Config) { c.ReplyBytes = replyBytes })
		p.addCache("node", store.NodeCache, nodeMount)
		p.invalidate()
		p.awaitLocations(rewritten...)
		conn, err := net.Dial("tcp", p.bi)
		require.NoError(t, err)
		direct := connect(t, s.address)
		for i, engine := range []*client{connect(t, p.bi), connect(t, p.bi).as(t, "ann"), clientOn(t, conn, true)} {
			for range 2 { // The first reply of all waits for its table's format.
				require.Equal(t, want, engine.partitions(t, "long"), i)
				require.Equal(t, direct.partitions(t, "acid"), engine.partitions(t, "acid"), i)
			}
		}
		assert.Equal(t, direct.partitions(t, "long"), connect(t, p.plain).partitions(t, "long"))
		_, err = connect(t, p.plain).try("get_partitions_by_names", "sales", "huge")
		assert.ErrorContains(t, err, "larger than")
	}
}

// counted is a connection that knows how much has been read from it.
type counted struct {
	net.Conn
	read *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, err
}

func TestAReplyThatBreaksOffEndsTheConnection(t *testing.T) {
	t.Parallel()
	s, broken, breakOff := newScripted(t, false), listen(t), make(chan struct{})
	s.long(table("long"), 100)
	go func() { // Each connection carries half of that reply.
		for in, err := broken.Accept(); err == nil; in, err = broken.Accept() {
			if out, err := net.Dial("tcp", s.address); err == nil {
				go func() { _, _ = io.Copy(out, in); _ = out.Close() }()
				go func() { _, _ = io.CopyN(in, out, 50_000); <-breakOff; _ = in.Close() }()
			}
		}
	}()
	p := startProxy(t, broken.Addr().String())
	conn, err := net.Dial("tcp", p.plain)
	require.NoError(t, err)
	engine, failure := counted{conn, new(atomic.Int64)}, make(chan error)
	client := clientOn(t, engine, false)
	client.table(t, "long") // A read on a link that is not new would be tried again.
	go func() {
		_, err := client.try("get_partitions_by_names", "sales", "long")
		failure <- err
	}()
	await.That(t, func(c *assert.CollectT) { assert.Greater(c, engine.read.Load(), int64(30_000)) })
	close(breakOff)
	assert.ErrorIs(t, <-failure, io.EOF)
	assert.Len(t, s.received("get_partitions_by_names"), 1)
}
