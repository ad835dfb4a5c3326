//go:build linux

package fleet

import (
	"bufio"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// countStatements relays connections to MariaDB, whose own counters would also hold other clients' statements.
func countStatements(b *testing.B, server string, count *atomic.Int64) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client, server, count)
		}
	}()
	return listener.Addr().String()
}

func relay(client net.Conn, address string, count *atomic.Int64) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	// A packet begins with three bytes of length and its number, which is 0 for the first of a command.
	for packets := bufio.NewReaderSize(io.TeeReader(client, server), 64<<10); ; {
		head, err := packets.Peek(4)
		if err != nil {
			return
		}
		if head[3] == 0 {
			count.Add(1)
		}
		_, _ = packets.Discard(len(head) + int(head[0]) + int(head[1])<<8 + int(head[2])<<16) // the next Peek fails too
	}
}
