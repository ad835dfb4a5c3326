package ring

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

const maxReasonBytes = 1 << 10

// Call makes a call that Handle serves.
func Call[Reply any](ctx context.Context, p *Peer, name string, request any) (Reply, error) {
	return decode[Reply](p.Ask(ctx, name, request))
}

func decode[Reply any](body io.ReadCloser, err error) (reply Reply, _ error) {
	if err != nil {
		return reply, err
	}
	defer func() { _ = body.Close() }()
	text, err := io.ReadAll(io.LimitReader(body, maxMessageBytes))
	if err == nil {
		err = json.Unmarshal(text, &reply)
	}
	return reply, err
}

// Open makes a call that HandleStream serves. It fails at once if the peer is down, and soon
// after the peer hangs; the call itself may take any time.
func (p *Peer) Open(ctx context.Context, name string, request any) (io.ReadCloser, error) {
	return p.open(ctx, name, request, p.send)
}

// Ask is Open, at less cost, for an answer whose length is announced.
func (p *Peer) Ask(ctx context.Context, name string, request any) (io.ReadCloser, error) {
	return p.open(ctx, name, request, p.sendByPipe)
}

func (p *Peer) open(ctx context.Context, name string, request any, send func(context.Context, string, any) (io.ReadCloser, error)) (io.ReadCloser, error) {
	if fault := p.Fault(); fault != nil {
		return nil, fmt.Errorf("%s is down: %w", p.Address, fault)
	}
	ctx, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(p.line.Load(), cancel)
	p.calls.Add(1)
	end := sync.OnceFunc(func() {
		p.calls.Add(-1)
		release()
		cancel()
	})
	body, err := send(ctx, name, request)
	if err != nil {
		end()
		return nil, fmt.Errorf("call %s: %w", p.Address, err)
	}
	return openCall{body, end}, nil
}

type openCall struct {
	io.ReadCloser
	end func()
}

func (c openCall) Close() error {
	defer c.end()
	return c.ReadCloser.Close()
}

func (p *Peer) send(ctx context.Context, name string, request any) (io.ReadCloser, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	path := callPrefix + protocol + "/" + name
	outgoing, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// Every call may be repeated, which net/http then does when it picks a dead connection.
	outgoing.Header["Idempotency-Key"] = nil
	wanted := http.StatusOK
	if name == pipeCall {
		wanted = http.StatusSwitchingProtocols
		outgoing.Header.Set("Connection", "Upgrade")
		outgoing.Header.Set("Upgrade", pipeProtocol)
	}
	p.ring.putStamp(outgoing.Header, p, path, body)
	began := time.Now()
	response, err := p.transport.RoundTrip(outgoing)
	if err != nil {
		if ctx.Err() == nil {
			p.fail(began, err)
		}
		return nil, err
	}
	from, stampErr := p.ring.takeStamp(response.Header, outgoing.Header.Get(sealHeader))
	if err = stampErr; response.StatusCode != wanted {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, maxReasonBytes))
		err = fmt.Errorf("it answered %d: %s", response.StatusCode, bytes.TrimSpace(reason))
	}
	if stampErr == nil {
		p.answered(from)
	} else {
		p.fail(began, err)
	}
	if err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response.Body, nil
}

// Tell gives each peer a notice, and waits for them no longer than the timeout. One that does not
// get it is counted, and forgets all its versions when it next hears from this node.
func (r *Ring) Tell(ctx context.Context, name string, notices map[*Peer]any) {
	if len(notices) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.options.Timeout)
	defer cancel()
	var calls sync.WaitGroup
	for peer, notice := range notices {
		calls.Go(func() {
			if _, err := Call[struct{}](ctx, peer, name, notice); err != nil {
				peer.missed.Add(1)
				r.options.Untold.Inc()
				if peer.Up() {
					peer.wake()
				}
			}
		})
	}
	calls.Wait()
}
