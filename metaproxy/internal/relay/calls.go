package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/thermocline/thermocline/metaproxy/internal/message"
	"github.com/thermocline/thermocline/metaproxy/internal/methods"
	"github.com/thermocline/thermocline/metaproxy/internal/replies"
	"github.com/thermocline/thermocline/metaproxy/internal/routes"
)

// writeTimeout is that of Hive's own client: dropping a large table takes minutes.
const writeTimeout = 10 * time.Minute

// The results of a call, as metrics label them.
const (
	forwarded = "forwarded"
	cached    = "cached"
	refused   = "refused"
	failed    = "failed"
)

func (s *session) answer(ctx context.Context, call message.Message) error {
	began, method := time.Now(), methods.Lookup(call.Name)
	reply, result, err := s.dispatch(ctx, method, call)
	if err != nil {
		if result != refused {
			result, err = failed, fmt.Errorf("no reply from the metastore: %w", err)
		}
		s.warn("a call "+map[string]string{refused: "was refused", failed: "failed"}[result], "method", call.Name, "client", s.client.RemoteAddr(), "error", err)
		reply = failure(call, err)
	}
	s.Metrics.calls.WithLabelValues(method.Label, result).Inc()
	s.Metrics.seconds.WithLabelValues(result).Observe(time.Since(began).Seconds())
	switch {
	case isOneway(method, call):
		return nil
	case errors.Is(err, errCutShort):
		return errAnswered
	}
	if err := s.send(reply); err != nil || result != failed {
		return err
	}
	// The client is to connect anew, perhaps to another proxy, as it would after losing the metastore.
	return errAnswered
}

// Older clients send fb303's oneway methods as ordinary calls.
func isOneway(method *methods.Method, call message.Message) bool {
	return call.Type == thrift.ONEWAY && method.Effect == methods.Unknown || method.Effect == methods.Oneway
}

func (s *session) dispatch(ctx context.Context, method *methods.Method, call message.Message) (reply message.Message, result string, err error) {
	switch {
	case method.Effect == methods.Read:
		return s.get(ctx, method, call)
	case method.Effect == methods.Identify && s.caller == "" && !s.bound:
		reply, err = s.identify(ctx, call)
		return reply, forwarded, err
	case method.Effect == methods.Oneway && s.link == nil:
		return reply, forwarded, nil // a client's goodbye, to a connection that was never made
	}
	edits, err := s.Mounts.TurnBack(call)
	if err != nil {
		return reply, refused, fmt.Errorf("%s was not sent, since a cache location must never be stored: %w", call.Name, err)
	}
	if len(edits) > 0 {
		call = call.Edited(call.Sequence, edits)
		s.Metrics.turnedBack.Add(float64(len(edits)))
	}
	reply, err = s.change(ctx, method, call)
	return reply, forwarded, err
}

// identify gives the metastore's own answer to the same set_ugi, from an idle link if there is one.
func (s *session) identify(ctx context.Context, call message.Message) (reply message.Message, err error) {
	s.releaseLink()
	s.caller = string(call.BodyBytes())
	s.link = s.pool.take(s.caller)
	for dials := 0; s.link == nil; dials++ {
		if dials == s.Dialer.Servers() {
			return reply, err
		}
		err = s.dial(ctx)
	}
	reply = s.link.greeting.Edited(call.Sequence, nil)
	s.greeted = reply.Succeeded()
	s.bound = !s.greeted // who knows what user the link has now
	return reply, nil
}

// change forwards a call that is not known to be a read.
func (s *session) change(ctx context.Context, method *methods.Method, call message.Message) (reply message.Message, err error) {
	began := time.Now()
	if method.Effect == methods.Write || method.Effect == methods.Unknown {
		defer s.Feed.Written(method.Tables(call))
	}
	if method.Effect != methods.Oneway {
		if err := s.freshLink(ctx); err != nil {
			return reply, err
		}
	}
	switch method.Effect {
	case methods.Identify, methods.Configure:
		s.bound = true
	case methods.Unknown:
		s.link.marked = true
	}
	if isOneway(method, call) {
		_ = s.link.SetDeadline(time.Now().Add(transferTimeout))
		if err = s.link.Send(call); err != nil {
			s.dropLink()
		}
		return reply, err
	}
	if reply, err = s.exchange(ctx, call, max(s.CallTimeout, writeTimeout), nil); err == nil && method.RaisesEvent && reply.Succeeded() {
		s.Feed.Expect(began)
	}
	return reply, err
}

// get answers a read, from memory if it may.
func (s *session) get(ctx context.Context, method *methods.Method, call message.Message) (message.Message, string, error) {
	var (
		version replies.Version
		key     replies.Key
	)
	tables := method.Tables(call)
	if len(tables) == 1 {
		version = s.Replies.Version(tables[0])
	}
	keeps := len(tables) == 1 && !s.bound && (s.link == nil || !s.link.marked) && s.Replies.On() && !s.bypasses(tables[0]) && method.Cacheable(call)
	if keeps {
		key = version.Key(s.caller, call)
		if reply, ok := s.Replies.Get(key); ok {
			return reply.Message.Edited(call.Sequence, s.rewrite(ctx, reply.Tagged, routes.Answers{})), cached, nil
		}
	}
	out := &outflow{session: s, method: method, sequence: call.Sequence, answers: routes.Answers{}}
	reply, err := s.read(ctx, call, out)
	if err != nil || !reply.Succeeded() {
		return reply, forwarded, err
	}
	if keeps = keeps && s.Replies.Fits(reply); keeps {
		reply = reply.Edited(call.Sequence, nil) // a copy, since the link reuses its buffer
	}
	objects := method.Objects(reply)
	s.Replies.Observe(objects)
	if len(objects) == 1 && objects[0].IsTable && objects[0].Table == version.Table {
		s.Replies.SetPlain(objects[0].Catalog, version, objects[0].IsPlain)
		// The others commit by reading the table and writing it back, so an old one could lose a commit.
		keeps = keeps && objects[0].IsPlain
	}
	if keeps {
		s.Replies.Put(key, replies.Reply{Message: reply, Tagged: slices.Clone(onlyTagged(slices.Clone(objects)))})
	}
	return reply.After(out.sent, s.rewrite(ctx, onlyTagged(objects[out.sentItems:]), out.answers)), forwarded, nil
}

// onlyTagged works in place.
func onlyTagged(objects []methods.Object) []methods.Object {
	return slices.DeleteFunc(objects, func(o methods.Object) bool { return len(o.Tag) == 0 || !o.Location.Present() })
}

func (s *session) rewrite(ctx context.Context, tagged []methods.Object, answers routes.Answers) []message.Edit {
	if s.router == nil || len(tagged) == 0 {
		return nil
	}
	return s.router.Rewrite(ctx, tagged, answers, func(object *methods.Object) bool { return s.isPlain(ctx, object) })
}

// isPlain may have to ask for a partition's table, in the caller's name. In doubt, it says no.
func (s *session) isPlain(ctx context.Context, object *methods.Object) bool {
	if object.IsTable {
		return object.IsPlain
	}
	version := s.Replies.Version(object.Table)
	if isPlain, known := s.Replies.IsPlain(object.Catalog, version); known {
		return isPlain
	}
	if s.link != nil {
		s.link.Detach() // the reply that is being rewritten may lie in its buffer
	}
	call := methods.GetTable(object.Catalog, object.Table)
	reply, err := s.read(ctx, call, nil)
	if err != nil {
		return false
	}
	tables := methods.Lookup(call.Name).Objects(reply)
	if len(tables) != 1 {
		return false
	}
	s.Replies.SetPlain(object.Catalog, version, tables[0].IsPlain)
	return tables[0].IsPlain
}
