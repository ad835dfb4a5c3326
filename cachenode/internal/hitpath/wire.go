package hitpath

import "net"

// wire is a connection as a run of hits uses it.
type wire interface {
	// receive returns zero once nothing more will come, for whatever reason.
	receive(buffer []byte) int
	// send writes all of both, in one call where it can.
	send(head, body []byte) (int, error)
}

// portableWire suits any connection.
type portableWire struct{ net.Conn }

func (w portableWire) receive(buffer []byte) int {
	n, _ := w.Read(buffer)
	return n
}

func (w portableWire) send(head, body []byte) (int, error) {
	n, err := (&net.Buffers{head, body}).WriteTo(w.Conn)
	return int(n), err
}
