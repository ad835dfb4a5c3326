package origin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/colinmarc/hdfs/v2"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin/internal/hadoopconf"
	"github.com/thermocline/thermocline/internal/origin/internal/namenode"
)

// reservedFolder holds other views of HDFS: files by number, and encrypted files as ciphertext.
const reservedFolder = "/.reserved/"

// hdfsTree is a folder of HDFS or of a mount table. The former is a table with one mount.
type hdfsTree struct {
	root lake.Location
	// mounts maps keys to hdfs:// locations, and services maps their authorities.
	mounts   hadoopconf.Mounts
	services map[string]*namenode.Service
}

// hdfsPath is an absolute path in one namespace.
type hdfsPath struct {
	service *namenode.Service
	path    string
}

func openHDFS(root lake.Location, confDir string) (Origin, error) {
	conf, err := hadoopconf.Load(confDir)
	if err != nil {
		return nil, err
	}
	h := &hdfsTree{services: map[string]*namenode.Service{}}
	if h.root, err = conf.Qualify(root); err != nil {
		return nil, err
	}
	if h.mounts, err = mountsOf(h.root, conf); err != nil {
		return nil, err
	}
	options, err := namenode.NewOptions(conf)
	if err != nil {
		return nil, err
	}
	for point, target := range h.mounts {
		scheme, authority, dir := target.Split()
		switch {
		case scheme != "hdfs":
			err = fmt.Errorf("%s is mounted from %s, which is not HDFS: choose a folder without it", root.Join(point), target)
		case isReserved(path.Clean("/" + dir)):
			err = fmt.Errorf("%s is in a folder that HDFS reserves", target)
		case h.services[authority] == nil:
			h.services[authority], err = options.Service(authority)
		}
		if err != nil {
			return nil, err
		}
	}
	return h, nil
}

func mountsOf(root lake.Location, conf *hadoopconf.Conf) (hadoopconf.Mounts, error) {
	scheme, table, dir := root.Split()
	if dir != "" && !isHDFSName(dir) {
		return nil, fmt.Errorf("%q is not a path that HDFS allows", "/"+dir)
	}
	if scheme == "hdfs" {
		return hadoopconf.Mounts{"": root}, nil
	}
	mounts, err := conf.Mounts(table)
	if mounts = mounts.Under(dir); err == nil && len(mounts) == 0 {
		err = fmt.Errorf("nothing is mounted at or under /%s", dir)
	}
	return mounts, err
}

func isHDFSName(name string) bool { return fs.ValidPath(name) && !strings.Contains(name, ":") }

func isReserved(name string) bool { return strings.HasPrefix(name+"/", reservedFolder) }

func (h *hdfsTree) Root() lake.Location { return h.root }

// locate fails for a key that can name nothing. The empty key is the root.
func (h *hdfsTree) locate(key string) (_ hdfsPath, ok bool) {
	target, ok := h.mounts.Resolve(key)
	if !ok || (key != "" && !isHDFSName(key)) {
		return hdfsPath{}, false
	}
	_, authority, name := target.Split()
	name = path.Clean("/" + name)
	return hdfsPath{h.services[authority], name}, !isReserved(name)
}

// locateFile leaves out the folders of the mount table, which hide a file of the same name.
func (h *hdfsTree) locateFile(key string) (_ hdfsPath, ok bool) {
	if key == "" || len(h.mounts.Children(key)) > 0 {
		return hdfsPath{}, false
	}
	return h.locate(key)
}

func (h *hdfsTree) Stat(ctx context.Context, key string) (Object, error) {
	object, err := h.stat(ctx, key)
	if errors.Is(err, ErrNotFound) {
		if fault := h.checkRoot(ctx); fault != nil {
			err = fault
		}
	}
	if err != nil {
		return Object{}, fmt.Errorf("stat %s: %w", h.root.Join(key), err)
	}
	object.Header = http.Header{}
	return object, nil
}

func (h *hdfsTree) stat(ctx context.Context, key string) (Object, error) {
	if err := checkKey(key); err != nil {
		return Object{}, err
	}
	at, ok := h.locateFile(key)
	if !ok {
		return Object{}, ErrNotFound
	}
	info, err := at.stat(ctx)
	if err != nil {
		return Object{}, err
	}
	if info == nil || !info.Mode().IsRegular() {
		return Object{}, ErrNotFound
	}
	return hdfsObject(key, info), nil
}

// checkRoot makes a root that is gone, or misspelt, a fault rather than a tree of missing files.
func (h *hdfsTree) checkRoot(ctx context.Context) error {
	at, ok := h.locate("")
	if !ok || at.path == "/" || len(h.mounts) > 1 {
		return nil
	}
	info, err := at.stat(ctx)
	if err == nil && (info == nil || !info.IsDir()) {
		err = fmt.Errorf("HDFS has no folder %s", at.path)
	}
	return err
}

// stat returns neither information nor an error for a path that leads nowhere.
func (p hdfsPath) stat(ctx context.Context) (fs.FileInfo, error) {
	return namenode.Call(ctx, p.service, func(conn *namenode.Conn) (fs.FileInfo, error) {
		info, err := conn.Stat(p.path)
		if err != nil {
			return nil, unlessAbsent(conn, p.path, err)
		}
		return info, nil
	})
}

// unlessAbsent drops an error that only says that the path leads nowhere. The NameNode reports a
// path below a file as it does a lack of permission, so that takes a look at the parents.
func unlessAbsent(conn *namenode.Conn, name string, err error) error {
	if namenode.IsAbsent(err) {
		return nil
	}
	for cause := err; namenode.IsDenied(cause) && name != "/"; {
		name = path.Dir(name)
		var parent fs.FileInfo
		if parent, cause = conn.Stat(name); cause == nil && parent.Mode().IsRegular() {
			return nil
		}
	}
	return err
}

func hdfsStatus(info fs.FileInfo) *hdfs.FileStatus {
	status, _ := info.Sys().(*hdfs.FileStatus)
	return status
}

func hdfsObject(key string, info fs.FileInfo) Object {
	return Object{
		Key: key, Size: info.Size(), Version: hdfsVersion(info), Modified: info.ModTime(),
		Encrypted: hdfsStatus(info).GetFileEncryptionInfo() != nil,
	}
}

// hdfsVersion starts with the file's number, which an overwrite changes. An append changes the
// length, and a truncation the time. The dashes keep S3 clients from taking it for an MD5 digest.
func hdfsVersion(info fs.FileInfo) string {
	status := hdfsStatus(info)
	return fmt.Sprintf("%d-%x-%x", status.GetFileId(), status.GetModificationTime(), status.GetLength())
}
