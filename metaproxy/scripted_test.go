package metaproxy_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/thermocline/thermocline/internal/metastore/wire"
)

// scripted stands where a metastore would, for what a real one cannot be made to do on cue. It gives
// the objects that a test has put in it, and echoes the calls that it does not know.
type scripted struct {
	address string
	framed  bool

	mu         sync.Mutex
	tables     map[string]wire.Struct
	partitions map[string][]wire.Struct
	events     []wire.Struct
	calls      []received
	conns      []net.Conn
	// hook, if set, sees each call once its reply is ready. It may wait, and returns false to hang up.
	hook func(received) bool
}

type received struct {
	method, user string
	args         wire.Struct
	conn         net.Conn
}

var forBI = map[string]string{"cache_tag": "bi", "cache_ttl": "bi=never"}

func parametersOf(sets []map[string]string) wire.Map {
	all := map[string]string{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return wire.MapOf(all)
}

func partition(table, value, location string, parameters ...map[string]string) wire.Struct {
	return wire.Struct{
		{ID: 1, Value: wire.ListOf(value)}, {ID: 2, Value: "sales"}, {ID: 3, Value: table},
		{ID: 6, Value: wire.Struct{{ID: 2, Value: location}, {ID: 99, Value: int64(7)}}},
		{ID: 7, Value: parametersOf(parameters)}, {ID: 77, Value: wire.ListOf("a vendor's")},
	}
}

func table(name string, parameters ...map[string]string) wire.Struct {
	return wire.Struct{
		{ID: 1, Value: name}, {ID: 2, Value: "sales"}, {ID: 7, Value: wire.Struct{{ID: 2, Value: warehouse + "/sales.db/" + name}}},
		{ID: 8, Value: wire.List{Type: thrift.STRUCT}}, {ID: 9, Value: parametersOf(parameters)}, {ID: 12, Value: "EXTERNAL_TABLE"},
	}
}

func partitioned(table wire.Struct) wire.Struct {
	return table.With(8, wire.ListOf(fields("p", "string")))
}

const (
	hotFolder, coldFolder = "/sales.db/orders/p=hot", "/sales.db/orders/p=cold"
)

// newScripted has the table orders, with one tagged partition and one other, and one event.
func newScripted(t *testing.T, framed bool) *scripted {
	listener := listen(t)
	s := &scripted{
		address: listener.Addr().String(), framed: framed, tables: map[string]wire.Struct{"orders": partitioned(table("orders", forBI))},
		partitions: map[string][]wire.Struct{"orders": {partition("orders", "hot", warehouse+hotFolder, forBI), partition("orders", "cold", warehouse+coldFolder)}},
	}
	s.raise("other", "x")
	t.Cleanup(s.hangUp)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.with(func() { s.conns = append(s.conns, conn) })
			go s.serve(conn)
		}
	}()
	return s
}

func (s *scripted) with(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *scripted) setHook(hook func(received) bool) { s.with(func() { s.hook = hook }) }

func (s *scripted) hangUp() {
	s.with(func() {
		for _, conn := range s.conns {
			_ = conn.Close()
		}
	})
}

// raise logs an insert into a partition.
func (s *scripted) raise(table, value string) {
	s.with(func() {
		text := fmt.Sprintf(`{"db":"sales","table":%q,"partKeyVals":{"p":%q},"files":[]}`, table, value)
		s.events = append(s.events, fields(int64(len(s.events)+1), int32(1), "INSERT", "sales", table, text, "json-0.2"))
	})
}

func (s *scripted) received(method string) (calls []received) {
	s.with(func() {
		calls = slices.DeleteFunc(slices.Clone(s.calls), func(r received) bool { return r.method != method })
	})
	return calls
}

// firstByte puts back what was read to tell SASL from a call.
type firstByte struct {
	net.Conn
	io.Reader
}

func (f firstByte) Read(p []byte) (int, error) { return f.Reader.Read(p) }

func (s *scripted) serve(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	ctx, user, first := context.Background(), "", []byte{0}
	if _, err := io.ReadFull(conn, first); err != nil {
		return
	}
	stream := firstByte{conn, io.MultiReader(bytes.NewReader(first), conn)}
	if first[0] == 1 {
		readStep(stream)
		user = readStep(stream)
		writeStep(conn, 2, "challenge")
		protection := readStep(stream)
		if user == "mallory" {
			writeStep(conn, 3, "no such principal")
			return
		}
		if writeStep(conn, 5, ""); protection != "auth" {
			_, _ = io.Copy(conn, stream)
			return
		}
	}
	protocol := protocolOn(stream, s.framed || first[0] == 1)
	for {
		name, kind, sequence, err := protocol.ReadMessageBegin(ctx)
		call := received{method: name, user: user, conn: conn}
		if err != nil || call.args.Read(ctx, protocol) != nil {
			return
		}
		var (
			result wire.Struct
			hook   func(received) bool
		)
		s.with(func() { s.calls, hook, result = append(s.calls, call), s.hook, s.answer(call) })
		if name == "set_ugi" && user == "" {
			user = wire.Get[string](call.args, 1)
		}
		if hook != nil && !hook(call) {
			return
		}
		if kind != thrift.ONEWAY {
			_ = protocol.WriteMessageBegin(ctx, name, thrift.REPLY, sequence)
			_ = result.Write(ctx, protocol)
			_ = protocol.Flush(ctx)
		}
	}
}

func (s *scripted) answer(call received) wire.Struct {
	success := func(value any) wire.Struct { return wire.Struct{{ID: 0, Value: value}} }
	request := wire.Get[wire.Struct](call.args, 1)
	switch {
	case call.method == "set_ugi" && call.user != "":
		return fields(fields("UGI is already set"))
	case call.method == "set_ugi":
		return success(wire.ListOf("staff", wire.Get[string](call.args, 1)))
	case call.user == "eve":
		return fields(fields("Permission denied"))
	}
	switch call.method {
	case "get_current_notificationEventId":
		return success(fields(int64(len(s.events))))
	case "get_next_notification":
		return success(fields(wire.ListOf(s.events[min(int(wire.Get[int64](request, 1)), len(s.events)):]...)))
	case "get_table_req":
		if table := s.tables[wire.Get[string](request, 2)]; table != nil {
			return success(fields(table))
		}
		return wire.Struct{{ID: 2, Value: fields("no such table")}}
	case "get_partitions_by_names", "get_partitions_with_auth":
		return success(wire.ListOf(s.partitions[wire.Get[string](call.args, 2)]...))
	}
	return success(call.args)
}

func writeStep(to io.Writer, status byte, payload string) {
	_, _ = to.Write(append(binary.BigEndian.AppendUint32([]byte{status}, uint32(len(payload))), payload...))
}

func readStep(from io.Reader) string {
	header := make([]byte, 5)
	_, _ = io.ReadFull(from, header)
	payload := make([]byte, binary.BigEndian.Uint32(header[1:]))
	_, _ = io.ReadFull(from, payload)
	return string(payload)
}
