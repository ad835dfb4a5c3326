package payload

import (
	"bufio"
	"errors"
	"hash"
	"io"
	"strconv"
	"strings"

	"github.com/thermocline/thermocline/cachenode/internal/s3err"
	"github.com/thermocline/thermocline/cachenode/internal/sigv4"
)

const (
	trailerSignature = "x-amz-trailer-signature"
	// maxTrailerLines allows for the blank lines, on which SDKs differ.
	maxTrailerLines = 8
)

var (
	errFraming = s3err.InvalidRequest("The body's chunks are malformed.")
	errTrailer = s3err.BadRequest("MalformedTrailerError", "The body's trailer is not the one that X-Amz-Trailer names.")
)

// chunks decodes aws-chunked. It holds no chunk in memory: bytes pass before their signature is
// checked, which is safe because Payload keeps back the last.
type chunks struct {
	body    *bufio.Reader
	chain   *sigv4.Chain
	trailer *checksum

	// These describe the present chunk.
	unread    int64
	signature string
	digest    hash.Hash
}

func (c *chunks) Read(buffer []byte) (int, error) {
	if c.unread == 0 {
		if err := c.begin(); err != nil {
			return 0, err
		}
		if c.unread == 0 {
			return 0, errIncomplete
		}
	}
	n, err := c.body.Read(buffer[:min(int64(len(buffer)), c.unread)])
	if err != nil {
		return 0, errIncomplete
	}
	if c.chain != nil {
		c.digest.Write(buffer[:n])
	}
	if c.trailer != nil {
		c.trailer.Write(buffer[:n])
	}
	if c.unread -= int64(n); c.unread > 0 {
		return n, nil
	}
	if rest, err := c.line(); err != nil || rest != "" {
		return 0, errFraming
	}
	return n, c.checkSignature()
}

// line is bounded by the reader's buffer.
func (c *chunks) line() (string, error) {
	line, err := c.body.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return "", errFraming
	}
	return strings.TrimRight(string(line), "\r\n"), err
}

func (c *chunks) begin() error {
	line, err := c.line()
	if err != nil {
		return err
	}
	digits, signature, _ := strings.Cut(line, ";chunk-signature=")
	size, err := strconv.ParseUint(digits, 16, 62)
	if err != nil {
		return errFraming
	}
	c.unread, c.signature = int64(size), signature
	c.digest.Reset()
	return nil
}

func (c *chunks) checkSignature() error {
	if c.chain != nil && !c.chain.Chunk(c.digest.Sum(nil), c.signature) {
		return sigv4.ErrMismatch
	}
	return nil
}

func (c *chunks) finish() error {
	if c.unread == 0 {
		if err := c.begin(); err != nil {
			return err
		}
	}
	if c.unread > 0 {
		return errIncomplete
	}
	if err := c.checkSignature(); err != nil {
		return err
	}
	fields, err := c.readTrailer()
	if err != nil || c.trailer == nil {
		return err
	}
	switch value, found := fields[c.trailer.name]; {
	case !found:
		return errTrailer
	case c.chain != nil && !c.chain.Trailer(c.trailer.name, value, fields[trailerSignature]):
		return sigv4.ErrMismatch
	case value != c.trailer.value():
		return s3err.BadRequest("BadDigest", "The body does not have the checksum in "+c.trailer.name+".")
	}
	return nil
}

func (c *chunks) readTrailer() (map[string]string, error) {
	fields := map[string]string{}
	for range maxTrailerLines {
		line, err := c.line()
		if line != "" {
			name, value, _ := strings.Cut(line, ":")
			if name = strings.ToLower(name); c.trailer == nil || name != c.trailer.name && name != trailerSignature {
				return nil, errTrailer
			}
			fields[name] = strings.TrimSpace(value)
		}
		if errors.Is(err, io.EOF) {
			return fields, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, errTrailer
}
