package metaproxy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/metastore/wire"
	"github.com/thermocline/thermocline/metaproxy"
)

func (p *proxy) hits() float64 { return p.metric("calls_total", "cached") }

// awaitCached returns once the client gets the partitions of orders from memory.
func (p *proxy) awaitCached(engine *client) {
	p.t.Helper()
	await.That(p.t, func(c *assert.CollectT) {
		before := p.hits()
		engine.partitions(c, "orders")
		assert.Greater(c, p.hits(), before)
	})
}

// move changes orders with no event.
func (s *scripted) move(location string, parameters ...map[string]string) {
	s.with(func() { s.partitions["orders"] = []wire.Struct{partition("orders", "hot", location, parameters...)} })
}

func startCaching(t *testing.T, adjust ...func(*metaproxy.Config)) (*scripted, *proxy, *client) {
	t.Parallel()
	s := newScripted(t, false)
	p := startProxy(t, s.address, adjust...)
	engine := connect(t, p.bi).as(t, "ann")
	p.awaitCached(engine)
	return s, p, engine
}

func TestAnEventDropsRepliesEvenInFlight(t *testing.T) {
	s, p, engine := startCaching(t)
	s.move("hdfs://nn/1")
	s.raise("orders", "hot")
	p.awaitLocations("hdfs://nn/1")

	p.awaitCached(engine)
	slow := connect(t, p.bi).as(t, "bob")
	arrived, letGo := hold(s, "get_partitions_by_names")
	old := make(chan []string)
	go func() { old <- slow.locations(t, "orders") }()
	<-arrived
	s.move("hdfs://nn/2")
	s.raise("orders", "hot")
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, []string{"hdfs://nn/2"}, engine.locations(c, "orders")) })
	letGo()
	assert.Equal(t, []string{"hdfs://nn/1"}, <-old)
	p.awaitCached(slow)
	assert.Equal(t, []string{"hdfs://nn/2"}, slow.locations(t, "orders"))
}

func TestAWriteDropsRepliesBeforeItIsAnswered(t *testing.T) {
	s, p, engine := startCaching(t)
	for i, write := range [][]any{
		{"alter_partitions", "@hive#SALES", "Orders"},
		{"add_partitions", wire.ListOf(partition("other", "1", ""), partition("orders", "1", ""))},
		{"alter_table_with_cascade", "sales", "old_name", table("orders")},
		{"alter_partitions_req", fields("hive", "sales", "orders")},
		{"drop_database", "sales"},
		{"get_and_do_who_knows_what"},
	} {
		p.awaitCached(engine)
		location := fmt.Sprint("hdfs://nn/", i)
		s.move(location)
		connect(t, p.plain).call(t, write[0].(string), write[1:]...)
		assert.Equal(t, []string{location}, engine.locations(t, "orders"), write[0])
	}
	p.awaitCached(engine)
	s.move("hdfs://nn/unseen")
	connect(t, p.plain).call(t, "alter_partitions", "sales", "other")
	p.awaitCached(engine)
	assert.Equal(t, []string{"hdfs://nn/5"}, engine.locations(t, "orders"), "a write to another table drops nothing")
}

func TestAChangedDDLTimeDropsReplies(t *testing.T) {
	s, p, engine := startCaching(t)
	s.move("hdfs://nn/1", map[string]string{"transient_lastDdlTime": "2"})
	require.Equal(t, plain, engine.locations(t, "orders"))
	connect(t, p.plain).call(t, "get_partitions_with_auth", "sales", "orders")
	assert.Equal(t, []string{"hdfs://nn/1"}, engine.locations(t, "orders"))
}

func TestNobodyGetsAnotherUsersReply(t *testing.T) {
	s, p, _ := startCaching(t)
	eve := connect(t, p.bi).as(t, "eve")
	assert.Equal(t, fields(fields("Permission denied")), eve.call(t, "get_partitions_by_names", "sales", "orders", wire.ListOf("any")))
	otherGroups := connect(t, p.bi)
	otherGroups.call(t, "set_ugi", "ann", wire.ListOf("guests"))
	s.move("hdfs://nn/1")
	assert.Equal(t, []string{"hdfs://nn/1"}, otherGroups.locations(t, "orders"))
	assert.Equal(t, []string{"hdfs://nn/1"}, connect(t, p.bi).locations(t, "orders"))
}

func TestTheCacheIsOffUnlessTheLogIsFollowed(t *testing.T) {
	s, p, engine := startCaching(t)
	checkOff := func(location string) {
		t.Helper()
		p.awaitMetric("reply_cache_on", 0)
		before := p.hits()
		s.move(location)
		for range 20 {
			assert.Equal(t, []string{location}, engine.locations(t, "orders"))
		}
		assert.Equal(t, before, p.hits())
	}
	_, letGo := hold(s, "get_current_notificationEventId")
	checkOff("hdfs://nn/lagging")
	letGo()
	p.awaitCached(engine)

	t.Log("A log that has been turned off keeps its old events, and adds none for a write")
	engine.call(t, "drop_table", "sales", "other")
	checkOff("hdfs://nn/silent")
	s.raise("other", "x")
	p.awaitCached(engine)

	s.with(func() { s.events = nil })
	checkOff("hdfs://nn/empty")
}

func TestRepliesAreBoundedInAgeAndSize(t *testing.T) {
	const room = 256 << 10
	s, p, engine := startCaching(t, func(c *metaproxy.Config) { c.ReplyAge, c.ReplyBytes = time.Second, room })
	s.move("hdfs://nn/1", map[string]string{"padding": strings.Repeat("x", 10_000)})
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, []string{"hdfs://nn/1"}, engine.locations(c, "orders")) })
	for i := range 200 {
		engine.call(t, "get_partitions_by_names", "sales", "orders", wire.ListOf(fmt.Sprint(i)))
	}
	assert.InDelta(t, room/2, p.metric("reply_cache_bytes"), room/2)
	assert.Positive(t, p.metric("reply_cache_bytes"))
}
