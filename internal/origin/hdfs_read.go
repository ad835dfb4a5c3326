package origin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/colinmarc/hdfs/v2"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin/internal/namenode"
)

const (
	// Each piece costs a call to the NameNode, so a stream that has proved long takes larger ones.
	hdfsPiece      = 1 << 20
	hdfsLongPiece  = 4 << 20
	hdfsLongStream = 16 << 20
)

func (h *hdfsTree) Read(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, error) {
	stream := &hdfsStream{name: h.root.Join(object.Key), version: object.Version, start: offset, offset: offset, end: offset + length}
	if err := checkRead(object, offset, length); err != nil {
		return nil, stream.fail(err)
	}
	var ok bool
	if stream.at, ok = h.locateFile(object.Key); !ok {
		return nil, stream.fail(ErrChanged)
	}
	stream.ctx, stream.cancel = context.WithCancel(ctx)
	if err := stream.fill(); err != nil {
		stream.cancel()
		return nil, stream.fail(err)
	}
	return stream, nil
}

// hdfsStream hands out a piece only if the file still has its version after the piece was read,
// since a truncation and an append can rewrite a block in place.
type hdfsStream struct {
	ctx     context.Context
	cancel  context.CancelFunc
	name    lake.Location
	at      hdfsPath
	version string

	// offset is where the next piece starts.
	start, offset, end int64
	buffer, unread     []byte
	err                error

	// file is open at offset, on conn, while there is more to read. The context's end discards
	// conn, unless keep is called first.
	file *hdfs.FileReader
	conn *namenode.Conn
	keep func() bool
}

func (s *hdfsStream) Read(p []byte) (int, error) {
	if len(s.unread) == 0 && s.err == nil {
		if s.offset == s.end {
			return 0, io.EOF
		}
		if err := s.fill(); err != nil {
			s.err = s.fail(err)
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, s.err
}

func (s *hdfsStream) Close() error {
	s.cancel()
	return nil
}

func (s *hdfsStream) fail(err error) error { return fmt.Errorf("read %s: %w", s.name, err) }

// fill reads the next piece. After a fault it opens the file again, wherever it now can.
func (s *hdfsStream) fill() error {
	size := min(hdfsPiece, s.end-s.offset)
	if s.offset-s.start >= hdfsLongStream {
		size = min(hdfsLongPiece, s.end-s.offset)
	}
	if s.file == nil || !s.goOn(size) {
		if err := s.reopen(size); err != nil {
			return err
		}
	}
	s.unread = s.buffer[:size]
	if s.offset += size; s.offset == s.end && s.keep() {
		_ = s.file.Close()
		s.conn.Release()
	}
	return nil
}

func (s *hdfsStream) goOn(size int64) bool {
	if int64(len(s.buffer)) < size {
		s.buffer = make([]byte, size)
	}
	conn, file, piece := s.conn, s.file, s.buffer[:size]
	err := conn.Run(s.ctx, func() error { return s.readPiece(conn, file, piece) })
	if err != nil {
		s.keep()
		conn.Discard()
	}
	return err == nil
}

func (s *hdfsStream) reopen(size int64) error {
	type opened struct {
		file  *hdfs.FileReader
		piece []byte
	}
	offset := s.offset
	result, conn, err := namenode.Hold(s.ctx, s.at.service, func(conn *namenode.Conn) (o opened, err error) {
		conn.Expect = s.end - offset
		if o.file, err = s.open(conn); err != nil {
			return o, err
		}
		if _, err = o.file.Seek(offset, io.SeekStart); err != nil {
			return o, err
		}
		o.piece = make([]byte, size)
		return o, s.readPiece(conn, o.file, o.piece)
	})
	if err == nil {
		s.file, s.buffer, s.conn, s.keep = result.file, result.piece, conn, context.AfterFunc(s.ctx, conn.Discard)
	}
	return err
}

// open goes by the file's number where it can. Blocks are looked up apart from the file, and by
// name they could be those of another file that had the name for a moment. A snapshot's files
// and a router's can be reached only by name.
func (s *hdfsStream) open(conn *namenode.Conn) (*hdfs.FileReader, error) {
	number, _, _ := strings.Cut(s.version, "-")
	file, err := s.openVersion(conn, reservedFolder+".inodes/"+number)
	if namenode.IsAnswer(err) {
		file, err = s.openVersion(conn, s.at.path)
	}
	if err != nil {
		return nil, err
	}
	if hdfsStatus(file.Stat()).GetEcPolicy() != nil {
		return nil, namenode.Final(fmt.Errorf("it is erasure-coded: %w", errors.ErrUnsupported))
	}
	return file, nil
}

func (s *hdfsStream) openVersion(conn *namenode.Conn, name string) (*hdfs.FileReader, error) {
	file, err := conn.Open(name)
	if err == nil && hdfsVersion(file.Stat()) == s.version {
		return file, nil
	}
	if err == nil || unlessAbsent(conn, name, err) == nil {
		return nil, namenode.Final(ErrChanged)
	}
	if namenode.IsAnswer(err) {
		return nil, err
	}
	// Opening also asks the key server. If the NameNode still answers, that is what failed.
	if info, statErr := conn.Stat(name); statErr == nil && hdfsObject("", info).Encrypted {
		return nil, namenode.Final(fmt.Errorf("it is in an encryption zone, and its key cannot be had: %w", err))
	}
	return nil, err
}

func (s *hdfsStream) readPiece(conn *namenode.Conn, file *hdfs.FileReader, piece []byte) error {
	// An empty read looks up the blocks, where a socket that fails does no harm.
	_, readErr := file.Read(nil)
	if readErr == nil {
		faults := conn.Faults()
		if _, readErr = io.ReadFull(file, piece); readErr == nil && conn.Faults() != faults {
			// The library keeps the part of a packet that came before the break, without its checksum.
			readErr = namenode.ErrBroken
		} else if readErr != nil && readErr.Error() == "invalid checksum" {
			readErr = namenode.Final(fmt.Errorf("no replica is sound: %w", readErr))
		}
	}
	info, err := conn.Stat(s.at.path)
	switch {
	case err == nil && hdfsVersion(info) == s.version:
		return readErr
	case err == nil, unlessAbsent(conn, s.at.path, err) == nil:
		return namenode.Final(ErrChanged)
	}
	return err
}
