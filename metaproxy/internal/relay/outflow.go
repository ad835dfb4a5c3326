package relay

import (
	"context"
	"errors"
	"slices"

	"github.com/thermocline/thermocline/metaproxy/internal/message"
	"github.com/thermocline/thermocline/metaproxy/internal/methods"
	"github.com/thermocline/thermocline/metaproxy/internal/routes"
)

const (
	partBytes = 16 << 10
	// A reply that may come within this factor of the size limit is held, so that it can be refused with the reason.
	limitMargin = 4
)

// errCutShort leaves nothing to do but hang up, as a metastore that died in mid-reply has done.
var errCutShort = errors.New("the client already has a part of it")

// outflow passes a list of partitions on in parts, so that the client parses one while the metastore writes the next.
type outflow struct {
	*session
	method   *methods.Method
	sequence uint32
	answers  routes.Answers

	// sent is in bytes of the metastore's reply.
	sent, sentItems int
	waiting         []message.Value
	// held is set when the rest must wait until the reply is whole.
	held bool
}

// begin returns what is to hear of the items of one attempt's reply, if anything. A frame starts with its length.
func (o *outflow) begin(ctx context.Context) func(message.Arrival) {
	if o == nil || o.client.Framed || !o.method.ReturnsPartitions() {
		return nil
	}
	o.waiting, o.held = nil, false
	return func(arrival message.Arrival) {
		o.held = o.held || arrival.Head.Sequence != o.sequence || arrival.Expected > int64(o.Limits.MaxBytes()/limitMargin)
		if o.held {
			return
		}
		if o.waiting = append(o.waiting, arrival.Item); len(arrival.Head.Bytes)-o.sent >= partBytes {
			o.held = !o.pass(ctx, arrival.Head)
		}
	}
}

func (o *outflow) pass(ctx context.Context, head message.Message) bool {
	var edits []message.Edit
	if tagged := onlyTagged(o.method.ObjectsOf(slices.Values(o.waiting))); o.router != nil && len(tagged) > 0 {
		// The link is in use, so the table cannot be asked for yet.
		first := &tagged[0]
		isPlain, known := o.Replies.IsPlain(first.Catalog, o.Replies.Version(first.Table))
		if !known {
			return false
		}
		edits = o.router.Rewrite(ctx, tagged, o.answers, func(object *methods.Object) bool {
			return isPlain && object.Table == first.Table && object.Catalog == first.Catalog
		})
	}
	err := o.send(head.After(o.sent, edits))
	if err != nil {
		_ = o.client.Close() // nothing may follow a torn write
	}
	o.sent, o.sentItems, o.waiting = len(head.Bytes), o.sentItems+len(o.waiting), o.waiting[:0]
	return err == nil
}
