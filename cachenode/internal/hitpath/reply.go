package hitpath

import (
	"bytes"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// maxHeldBytes is the most that is copied behind the head. More goes out from where it lies.
const maxHeldBytes = 8 << 10

var heldBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// reply is an http.ResponseWriter that sends the head and the body's first piece in one call.
// The names in its header must be valid.
type reply struct {
	wire   wire
	header http.Header
	// held is what has not been sent. It is nil until the status is known.
	held *bytes.Buffer
	// owed is how much of the Content-Length is still to come.
	owed int64
	err  error

	date       []byte
	dateSecond int64
}

func (r *reply) Header() http.Header { return r.header }

func (r *reply) WriteHeader(status int) {
	if r.held != nil {
		return
	}
	if status != http.StatusNotModified {
		r.owed, r.err = strconv.ParseInt(r.header.Get("Content-Length"), 10, 64)
	}
	if now := time.Now(); now.Unix() != r.dateSecond {
		r.date, r.dateSecond = now.UTC().AppendFormat(r.date[:0], http.TimeFormat), now.Unix()
	}
	r.held = heldBuffers.Get().(*bytes.Buffer)
	head := strconv.AppendInt(append(r.held.AvailableBuffer(), "HTTP/1.1 "...), int64(status), 10)
	head = append(append(head, ' '), http.StatusText(status)...)
	head = append(append(append(head, "\r\nDate: "...), r.date...), "\r\n"...)
	for name, values := range r.header {
		for _, value := range values {
			head = append(appendValue(append(append(head, name...), ": "...), value), "\r\n"...)
		}
	}
	r.held.Write(append(head, "\r\n"...))
}

// appendValue turns line breaks into spaces, as net/http does, so that no value can end the head.
func appendValue(head []byte, value string) []byte {
	head = append(head, value...)
	for i := len(head) - len(value); i < len(head); i++ {
		if head[i] == '\r' || head[i] == '\n' {
			head[i] = ' '
		}
	}
	return head
}

func (r *reply) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if r.owed -= int64(len(p)); r.err == nil && r.owed < 0 {
		r.err = http.ErrContentLength
	}
	if r.err != nil {
		return 0, r.err
	}
	if r.held.Len()+len(p) <= maxHeldBytes {
		return r.held.Write(p)
	}
	var sent int
	sent, r.err = r.wire.send(r.held.Bytes(), p)
	n := max(0, sent-r.held.Len())
	r.held.Reset()
	return n, r.err
}

// finish sends the rest and makes ready for the next reply. It reports whether this one was whole.
func (r *reply) finish() bool {
	r.WriteHeader(http.StatusOK)
	if r.err == nil && r.held.Len() > 0 {
		_, r.err = r.wire.send(r.held.Bytes(), nil)
	}
	r.held.Reset()
	heldBuffers.Put(r.held)
	r.held = nil
	clear(r.header)
	return r.err == nil && r.owed == 0
}
