//go:build !race

package hitpath

import (
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rawWire makes its system calls without telling the scheduler, which would hand the processor
// to another thread during the longer ones. The socket never blocks, and net still does the waiting.
type rawWire struct {
	socket syscall.RawConn
	// These are bound once, since a closure for each call would allocate.
	tryRead, tryWrite func(fd uintptr) (done bool)

	// pending is what the call under way has still to move, and moved and errno are its outcome.
	pending [2][]byte
	moved   int
	errno   syscall.Errno
}

func newWire(socket net.Conn) wire {
	if tcp, ok := socket.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			w := &rawWire{socket: raw}
			w.tryRead, w.tryWrite = w.read, w.write
			return w
		}
	}
	return portableWire{socket}
}

func (w *rawWire) receive(buffer []byte) int {
	w.pending[0], w.moved = buffer, 0
	_ = w.socket.Read(w.tryRead) // on an error nothing has moved
	return w.moved
}

func (w *rawWire) read(fd uintptr) bool {
	for buffer := w.pending[0]; ; {
		n, _, errno := unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)))
		if errno == 0 {
			w.moved = int(n)
		}
		if errno != unix.EINTR {
			return errno != unix.EAGAIN
		}
	}
}

func (w *rawWire) send(head, body []byte) (int, error) {
	w.pending, w.moved, w.errno = [2][]byte{head, body}, 0, 0
	err := w.socket.Write(w.tryWrite)
	if w.pending = [2][]byte{}; w.errno != 0 {
		err = w.errno
	}
	return w.moved, err
}

func (w *rawWire) write(fd uintptr) bool {
	for len(w.pending[0])+len(w.pending[1]) > 0 {
		var vector [2]unix.Iovec
		for i, part := range w.pending {
			if len(part) > 0 {
				vector[i].Base = &part[0]
				vector[i].SetLen(len(part))
			}
		}
		n, _, errno := unix.RawSyscall(unix.SYS_WRITEV, fd, uintptr(unsafe.Pointer(&vector)), uintptr(len(vector)))
		switch errno {
		case 0:
			ofHead := min(int(n), len(w.pending[0]))
			w.pending = [2][]byte{w.pending[0][ofHead:], w.pending[1][int(n)-ofHead:]}
			w.moved += int(n)
		case unix.EINTR:
		case unix.EAGAIN:
			return false
		default:
			w.errno = errno
			return true
		}
	}
	return true
}
