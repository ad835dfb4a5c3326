//go:build !linux || race

package hitpath

import "net"

// The race detector needs the ordinary calls, through which it sees that a reply follows its cause.
func newWire(socket net.Conn) wire { return portableWire{socket} }
