package ring

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

// pipe is the calling end.
type pipe struct {
	pipeEnd
	socket io.ReadWriteCloser
	// idleSince needs idlePipes.mu.
	idleSince time.Time
}

func (p *pipe) close() { _ = p.socket.Close() }

// idlePipes are a peer's pipes between calls, the longest idle first.
type idlePipes struct {
	mu    sync.Mutex
	pipes []*pipe
}

func (idle *idlePipes) take() (p *pipe) {
	idle.mu.Lock()
	defer idle.mu.Unlock()
	if last := len(idle.pipes) - 1; last >= 0 {
		p = idle.pipes[last]
		idle.pipes = slices.Delete(idle.pipes, last, last+1)
	}
	return p
}

// put keeps no pipe once lifetime has ended, as nobody would close it.
func (idle *idlePipes) put(lifetime context.Context, p *pipe) {
	idle.mu.Lock()
	isKept := len(idle.pipes) < idleConnections && lifetime.Err() == nil
	if isKept {
		p.idleSince, idle.pipes = time.Now(), append(idle.pipes, p)
	}
	idle.mu.Unlock()
	if !isKept {
		p.close()
	}
}

// expire closes the pipes that have been idle since before a time. Each holds buffers and a
// descriptor at both ends, and a node has up to idleConnections for every peer.
func (idle *idlePipes) expire(before time.Time) {
	idle.mu.Lock()
	count := 0
	for count < len(idle.pipes) && idle.pipes[count].idleSince.Before(before) {
		count++
	}
	expired := slices.Clone(idle.pipes[:count])
	idle.pipes = slices.Delete(idle.pipes, 0, count)
	idle.mu.Unlock()
	for _, p := range expired {
		p.close()
	}
}

func (p *Peer) closeIdle() {
	p.transport.CloseIdleConnections()
	for idle := p.idle.take(); idle != nil; idle = p.idle.take() {
		idle.close()
	}
}

// sendByPipe is send over a pipe. Every call may be repeated, and is if an idle pipe proves dead.
func (p *Peer) sendByPipe(ctx context.Context, name string, request any) (io.ReadCloser, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	for via := p.idle.take(); ; via = nil {
		isNew := via == nil
		if isNew {
			if via, err = p.newPipe(ctx); err != nil {
				return nil, err
			}
		}
		began, answer := time.Now(), &pipedAnswer{peer: p, via: via, unread: -1, detach: context.AfterFunc(ctx, via.close)}
		head, err := via.exchange(p, name, body)
		if err == nil {
			p.answered(head.from)
			return answer.begin(head.body)
		}
		if _ = answer.Close(); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if isNew {
			p.fail(began, err)
			return nil, err
		}
	}
}

func (p *Peer) newPipe(ctx context.Context) (*pipe, error) {
	body, err := p.send(ctx, pipeCall, nil)
	if err != nil {
		return nil, err
	}
	socket, isUpgraded := body.(io.ReadWriteCloser)
	if !isUpgraded {
		_ = body.Close()
		return nil, errFrame
	}
	return &pipe{pipeEnd: p.ring.newPipeEnd(socket), socket: socket}, nil
}

func (p *pipe) exchange(to *Peer, name string, body []byte) (head frame, err error) {
	seal := p.putFrame(to, []byte(name), body)
	if _, err = p.socket.Write(p.out); err != nil {
		return head, err
	}
	if head, err = p.takeFrame(); err == nil && !bytes.Equal(head.subject, seal[:]) {
		err = errSeal
	}
	return head, err
}

// pipedAnswer gives its pipe to the next call if it was read to the end.
type pipedAnswer struct {
	peer   *Peer
	via    *pipe
	unread int64
	detach func() bool
}

func (a *pipedAnswer) begin(word []byte) (io.ReadCloser, error) {
	err := errFrame
	switch {
	case len(word) == 1+8 && word[0] == accepted:
		if a.unread = int64(binary.BigEndian.Uint64(word[1:])); a.unread >= 0 {
			return a, nil
		}
	case len(word) > 0 && word[0] == refused:
		a.unread, err = 0, fmt.Errorf("it answered: %s", word[1:])
	}
	_ = a.Close()
	return nil, err
}

func (a *pipedAnswer) Read(p []byte) (int, error) {
	if a.unread == 0 {
		return 0, io.EOF
	}
	n, err := a.via.in.Read(p[:min(int64(len(p)), a.unread)])
	if a.unread -= int64(n); err == io.EOF && a.unread > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (a *pipedAnswer) Close() error {
	// Only the first Close can detach. If the context came first, it has closed the pipe.
	if !a.detach() {
		return nil
	}
	if a.unread == 0 {
		a.peer.idle.put(a.peer.lifetime, a.via)
	} else {
		a.via.close()
	}
	return nil
}
