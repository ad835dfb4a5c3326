package origin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/thermocline/thermocline/internal/origin/internal/namenode"
)

const (
	// hdfsWriteStep is written within the time limit of one call.
	hdfsWriteStep = 16 << 20
	// A file can be closed once a DataNode has reported its last block.
	firstClosePause, lastClosePause = 2 * time.Millisecond, 30 * time.Second
)

var errNoHDFSPath = errors.New("HDFS allows no such path, or nothing is mounted there")

func (h *hdfsTree) Create(ctx context.Context, key string, content *io.SectionReader) error {
	at, ok := h.locateFile(key)
	if !ok {
		return failedTo("write", h.root.Join(key), errNoHDFSPath)
	}
	return failedTo("write", h.root.Join(key), at.write(ctx, content))
}

func (p hdfsPath) write(ctx context.Context, content *io.SectionReader) error {
	file, conn, err := namenode.Hold(ctx, p.service, p.create)
	if err != nil {
		return err
	}
	for offset := int64(0); offset < content.Size() && err == nil; offset += hdfsWriteStep {
		err = conn.Run(ctx, func() error {
			_, err := io.Copy(file, io.NewSectionReader(content, offset, hdfsWriteStep))
			return err
		})
	}
	if err == nil {
		err = conn.Run(ctx, func() error { return closeReplicated(ctx, file) })
	}
	if err != nil {
		conn.Discard()
		return err
	}
	conn.Release()
	return nil
}

func (p hdfsPath) create(conn *namenode.Conn) (*hdfs.FileWriter, error) {
	if err := conn.MkdirAll(path.Dir(p.path), 0o755); errors.Is(err, fs.ErrExist) {
		return nil, namenode.Final(fmt.Errorf("%s is no folder", path.Dir(p.path)))
	} else if err != nil {
		return nil, err
	}
	file, err := conn.Create(p.path)
	if errors.Is(err, fs.ErrExist) {
		return nil, namenode.Final(ErrExists)
	} else if err != nil {
		return nil, err
	}
	// The library would write replicas where the NameNode expects stripes.
	info, err := conn.Stat(p.path)
	if err == nil && hdfsStatus(info).GetEcPolicy() != nil {
		err = namenode.Final(fmt.Errorf("its folder is erasure-coded: %w", errors.ErrUnsupported))
	}
	return file, err
}

func closeReplicated(ctx context.Context, file *hdfs.FileWriter) error {
	err := file.Close()
	for pause := firstClosePause; hdfs.IsErrReplicating(err) && pause < lastClosePause; pause *= 2 {
		if err = sleep(ctx, pause); err == nil {
			err = file.Close()
		}
	}
	return err
}

func (h *hdfsTree) Remove(ctx context.Context, key string) error {
	at, ok := h.locateFile(key)
	if !ok {
		return nil
	}
	_, err := namenode.Call(ctx, at.service, func(conn *namenode.Conn) (struct{}, error) {
		err := conn.Remove(at.path)
		if errors.Is(err, syscall.ENOTEMPTY) {
			err = namenode.Final(err)
		}
		return struct{}{}, unlessAbsent(conn, at.path, err)
	})
	return failedTo("remove", h.root.Join(key), err)
}
