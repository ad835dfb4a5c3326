package ring

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash"
	"io"
)

// A pipe is a connection that a sealed call has upgraded from HTTP. It carries one call at a time,
// which each end makes on a single goroutine, at a fraction of what net/http spends on one.
//
// Each message is a frame of four fields, each behind its length: the sender's stamp, a subject, a
// body and a seal over those three. A call's subject is its name. An answer's is the call's seal,
// and its body is a word on how the call went: see accepted and refused.
const (
	pipeCall     = "pipe"
	pipeProtocol = "thermocline-pipe"
	// accepted is followed by the answer's length, and that many bytes follow the frame.
	accepted = 'a'
	// refused is followed by the reason.
	refused = 'r'
	// pipeBuffer takes a frame and a small read in one system call.
	pipeBuffer = 16 << 10
)

var errFrame = errors.New("the other node sent a malformed frame")

// pipeEnd writes and reads frames. A stamp changes about once a second, so it keeps the last of each way.
type pipeEnd struct {
	ring *Ring
	in   *bufio.Reader
	mac  hash.Hash
	// out is what is still to be sent.
	out []byte

	sent, heard         stamp
	sentText, heardText []byte
}

type frame struct {
	from                stamp
	subject, body, seal []byte
}

func (r *Ring) newPipeEnd(in io.Reader) pipeEnd {
	return pipeEnd{ring: r, in: bufio.NewReaderSize(in, pipeBuffer), mac: hmac.New(sha256.New, r.options.Secret)}
}

// putFrame starts out anew with a frame, and returns its seal.
func (e *pipeEnd) putFrame(to *Peer, subject, body []byte) (seal [sha256.Size]byte) {
	if own := e.ring.stampFor(to); own != e.sent {
		e.sent = own
		e.sentText, _ = json.Marshal(own) // strings and integers cannot fail
	}
	if e.out = e.out[:0]; cap(e.out) > 2*pipeBuffer {
		e.out = nil
	}
	for _, field := range [][]byte{e.sentText, subject, body} {
		e.out = append(binary.BigEndian.AppendUint32(e.out, uint32(len(field))), field...)
	}
	e.mac.Reset()
	e.mac.Write(e.out)
	e.out = e.mac.Sum(binary.BigEndian.AppendUint32(e.out, sha256.Size))
	return [sha256.Size]byte(e.out[len(e.out)-sha256.Size:])
}

func (e *pipeEnd) takeFrame() (f frame, err error) {
	var fields [4][]byte
	e.mac.Reset()
	for i := range fields {
		prefix, err := e.in.Peek(4)
		if err != nil {
			return f, err
		}
		length := binary.BigEndian.Uint32(prefix)
		if length > maxMessageBytes {
			return f, errFrame
		}
		field := make([]byte, 4+length)
		if _, err = io.ReadFull(e.in, field); err != nil {
			return f, err
		}
		if fields[i] = field[4:]; i < len(fields)-1 {
			e.mac.Write(field)
		}
	}
	if !hmac.Equal(fields[3], e.mac.Sum(nil)) {
		return f, errSeal
	}
	if string(fields[0]) != string(e.heardText) {
		if e.heard, e.heardText = (stamp{}), fields[0]; json.Unmarshal(fields[0], &e.heard) != nil {
			e.heard = stamp{}
		}
	}
	return frame{from: e.heard, subject: fields[1], body: fields[2], seal: fields[3]}, e.heard.check()
}
