package ring

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/thermocline/thermocline/cachenode/internal/hangup"
)

var errLength = errors.New("the answer does not have the length that was announced")

// servePipe upgrades a connection, and answers its calls until either end stops.
func (r *Ring) servePipe(w http.ResponseWriter) {
	r.mu.Lock()
	isRunning := r.serving.Err() == nil
	if isRunning {
		r.pipes.Add(1)
		defer r.pipes.Done()
	}
	r.mu.Unlock()
	if !isRunning {
		http.Error(w, "this node is stopping", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Connection", "Upgrade")
	w.Header().Set("Upgrade", pipeProtocol)
	w.WriteHeader(http.StatusSwitchingProtocols)
	socket, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	ahead, _ := buffered.Peek(buffered.Reader.Buffered()) // net/http may have read into the first call
	in := io.MultiReader(bytes.NewReader(ahead), socket)
	watch, cancel := hangup.New(r.serving, socket)
	defer cancel()
	context.AfterFunc(watch, func() { _ = socket.Close() })
	p := &servedPipe{pipeEnd: r.newPipeEnd(in), socket: socket}
	for {
		if p.call, err = p.takeFrame(); err != nil {
			return
		}
		watch.Begin()
		err = p.answer(watch)
		if early, _ := watch.End(); err != nil || len(early) > 0 {
			return
		}
	}
}

// servedPipe is the answering end.
type servedPipe struct {
	pipeEnd
	socket net.Conn

	call   frame
	caller *Peer
	// owed is how much of the announced length is still to be written, and negative before any is announced.
	owed int64
}

// answer fails if the pipe can carry no more.
func (p *servedPipe) answer(ctx context.Context) error {
	p.caller, p.owed = p.ring.called(p.call.from), -1
	reply, err := &Reply{to: p}, errUnknownCall
	if serve := p.ring.handlers[string(p.call.subject)]; serve != nil {
		err = serve(ctx, p.call.body, reply)
	}
	if err == nil && p.owed != 0 {
		err = errLength
	}
	if err != nil && reply.begun {
		return err
	} else if err != nil {
		reason := err.Error()
		p.putFrame(p.caller, p.call.seal, append([]byte{refused}, reason[:min(len(reason), maxReasonBytes)]...))
	}
	if p.call = (frame{}); len(p.out) == 0 {
		return nil
	}
	_, err = p.socket.Write(p.out)
	return err
}

func (p *servedPipe) announce(length int64) {
	p.owed = length
	p.putFrame(p.caller, p.call.seal, binary.BigEndian.AppendUint64([]byte{accepted}, uint64(length)))
}

// Write holds back what is small, and sends the rest from where it lies.
func (p *servedPipe) Write(piece []byte) (int, error) {
	if int64(len(piece)) > p.owed {
		return 0, errLength
	}
	if p.owed -= int64(len(piece)); len(p.out)+len(piece) <= pipeBuffer {
		p.out = append(p.out, piece...)
		return len(piece), nil
	}
	both := net.Buffers{p.out, piece}
	p.out = p.out[:0]
	if _, err := both.WriteTo(p.socket); err != nil {
		return 0, err
	}
	return len(piece), nil
}
