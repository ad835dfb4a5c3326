package hudi

import (
	"encoding/binary"
	"errors"
)

var errShort = errors.New("a length points past the end")

// cursor reads big-endian fields. After the first that does not fit, err is set and the rest are zero.
type cursor struct {
	rest []byte
	err  error
}

func (c *cursor) take(n int64) []byte {
	if c.err != nil || n < 0 || n > int64(len(c.rest)) {
		c.rest, c.err = nil, errShort
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) unsigned(width int64) int64 {
	var padded [8]byte
	copy(padded[8-width:], c.take(width))
	return int64(binary.BigEndian.Uint64(padded[:]))
}

func (c *cursor) byte() int64  { return c.unsigned(1) }
func (c *cursor) int16() int64 { return int64(int16(c.unsigned(2))) }
func (c *cursor) int32() int64 { return int64(int32(c.unsigned(4))) }
func (c *cursor) int64() int64 { return c.unsigned(8) }

// hadoopLength reads a VLong of Hadoop's that is not negative.
func (c *cursor) hadoopLength() int64 {
	first := int64(int8(c.byte()))
	if -120 <= first && first < -112 {
		return c.unsigned(-112 - first)
	}
	return first
}
