package payload

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// frameSize is above the 8 KiB that Amazon asks of every chunk but the last.
const frameSize = 64 << 10

// framer writes a payload as unsigned chunks and a trailer.
type framer struct {
	payload *Payload
	data    [frameSize]byte
	framed  bytes.Buffer
	ended   bool
}

func frameHead(size int64) string { return fmt.Sprintf("%x\r\n", size) }

func lastFrame(trailer *checksum) string {
	return frameHead(0) + trailer.name + ":" + trailer.value() + "\r\n\r\n"
}

// framedLength can be known at the start, since a checksum's length does not depend on its value.
func framedLength(p *Payload) int64 {
	overhead := func(size int64) int64 { return int64(len(frameHead(size) + "\r\n")) }
	length := p.Length + p.Length/frameSize*overhead(frameSize) + int64(len(lastFrame(p.trailer)))
	if rest := p.Length % frameSize; rest > 0 {
		length += overhead(rest)
	}
	return length
}

func (f *framer) Read(buffer []byte) (int, error) {
	if f.framed.Len() == 0 && !f.ended {
		n, err := io.ReadFull(f.payload, f.data[:])
		if f.ended = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); err != nil && !f.ended {
			return 0, err
		}
		if n > 0 {
			f.framed.WriteString(frameHead(int64(n)))
			f.framed.Write(f.data[:n])
			f.framed.WriteString("\r\n")
		}
		if f.ended {
			f.framed.WriteString(lastFrame(f.payload.trailer))
		}
	}
	return f.framed.Read(buffer)
}
