// Package origin reads the storage behind a cache: a bucket on S3, HDFS, or a local folder.
// It writes nothing of its own accord: a Forwarder only passes on a client's requests, and a Writer is for a user's command.
package origin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

// MaxPageEntries is the most that one page of a listing holds.
const MaxPageEntries = 1000

// Any other error is a fault, and says nothing about the file.
var (
	// ErrNotFound means that the origin answered, and holds no such file.
	ErrNotFound = errors.New("no such file")
	// ErrChanged means that the version asked for was replaced or deleted.
	ErrChanged = errors.New("the file has changed")
	// ErrInvalidKey refuses a key that a file system or a proxy could resolve to another place.
	ErrInvalidKey = errors.New(`a key may not have "." or ".." between its slashes`)
)

// Origin is a tree of files. Keys are relative to its root, with "/" between their parts.
type Origin interface {
	// Root is the location of the empty key, as a metastore spells it.
	Root() lake.Location
	// Stat returns the file's present version.
	Stat(ctx context.Context, key string) (Object, error)
	// Read streams a range, which must lie within the object and not be empty. Every byte
	// belongs to object.Version, and io.EOF comes only after the last one.
	Read(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, error)
	// List returns one page of files, in the byte order of their keys.
	List(ctx context.Context, query Query) (Page, error)
}

// Object is one version of a file.
type Object struct {
	Key  string
	Size int64
	// Version differs whenever the bytes do. It serves as an ETag, and has no quotes.
	Version  string
	Modified time.Time
	// Encrypted means that the origin keeps the file under a key of its own, as in an HDFS
	// encryption zone. Read gives the plain bytes or fails, so a cache would hold them unprotected.
	Encrypted bool
	// Header holds what is stored with the file, such as Content-Type, and is read-only.
	// It is nil in a listing, which does not tell, and never nil from Stat.
	Header http.Header
}

// Query selects a page of a listing.
type Query struct {
	// Prefix may end in the middle of a name.
	Prefix string
	// Delimiter, if set, rolls up the keys that hold it after Prefix into Page.Folders.
	Delimiter string
	Cursor
	// Limit bounds files and folders together. Zero means MaxPageEntries.
	Limit int

	// endsWithFolder lets a file system's page pass the limit, so that a large folder is not read again for each page.
	endsWithFolder bool
}

// Cursor is a position in a listing. The zero value is its start.
type Cursor struct {
	// After leaves out the files and folders that do not sort after it.
	After string
	// Token is the origin's own name for the same position, if it gave one.
	Token string
}

// Page is a part of a listing. Only the last can be empty.
type Page struct {
	Objects []Object
	// Folders are the rolled-up prefixes, each ending in the delimiter.
	Folders []string
	// Next is nil on the last page.
	Next *Cursor
}

// Open returns the origin at "file:///dir", "s3://bucket[/prefix]", "hdfs://namenode[/dir]" or
// "viewfs://table[/dir]". It calls no server.
func Open(ctx context.Context, address string, s3 Options) (Origin, error) {
	root, err := lake.ParseLocation(address)
	if err != nil {
		return nil, fmt.Errorf("origin: %w", err)
	}
	var opened Origin
	switch scheme, _, _ := root.Split(); scheme {
	case "file":
		opened, err = openFolder(root, s3.StrictLinks)
	case "s3":
		opened, err = openS3(ctx, root, s3)
	case "hdfs", "viewfs":
		opened, err = openHDFS(root, s3.HadoopConf)
	default:
		err = fmt.Errorf("unknown scheme %q: use file:///dir, s3://bucket, hdfs://namenode/dir or viewfs://table/dir", scheme)
	}
	if err != nil {
		return nil, fmt.Errorf("origin %s: %w", address, err)
	}
	return opened, nil
}

// Lister is the part of an Origin that Walk needs.
type Lister interface {
	List(ctx context.Context, query Query) (Page, error)
}

// Walk visits every file under a folder, at any depth and in key order, until visit fails.
// The empty folder is the whole origin. The "dir/" markers that S3 clients write are not files.
func Walk(ctx context.Context, o Lister, folder string, visit func(Object) error) error {
	query := Query{endsWithFolder: true}
	if folder = strings.TrimSuffix(folder, "/"); folder != "" {
		query.Prefix = folder + "/"
	}
	for {
		page, err := o.List(ctx, query)
		if err != nil {
			return err
		}
		for _, object := range page.Objects {
			if strings.HasSuffix(object.Key, "/") {
				continue
			}
			if err := visit(object); err != nil {
				return err
			}
		}
		if page.Next == nil {
			return nil
		}
		query.Cursor = *page.Next
	}
}

// FolderOf returns the prefix that a key under q.Prefix is rolled up into, if any.
func (q Query) FolderOf(key string) (folder string, rolledUp bool) {
	if q.Delimiter == "" {
		return "", false
	}
	at := strings.Index(key[len(q.Prefix):], q.Delimiter)
	if at < 0 {
		return "", false
	}
	return key[:len(q.Prefix)+at+len(q.Delimiter)], true
}

func (q Query) limit() int {
	if q.Limit <= 0 {
		return MaxPageEntries
	}
	return min(q.Limit, MaxPageEntries)
}

// parent is the whole folders of the prefix: "a/b/" for "a/b/c".
func (q Query) parent() string { return q.Prefix[:strings.LastIndexByte(q.Prefix, '/')+1] }

// Len counts the page's files and folders.
func (p Page) Len() int { return len(p.Objects) + len(p.Folders) }

// last returns the greatest key or folder on the page.
func (p Page) last() (name string) {
	for _, object := range p.Objects {
		name = max(name, object.Key)
	}
	for _, folder := range p.Folders {
		name = max(name, folder)
	}
	return name
}

func checkKey(key string) error {
	for part := range strings.SplitSeq(key, "/") {
		if part == "." || part == ".." {
			return ErrInvalidKey
		}
	}
	return nil
}

func checkRead(object Object, offset, length int64) error {
	if offset < 0 || length <= 0 || length > object.Size-offset {
		return fmt.Errorf("%d bytes at %d are not within its %d", length, offset, object.Size)
	}
	return checkKey(object.Key)
}

// exactBody ends after a known number of bytes, and turns an earlier end into an error.
type exactBody struct {
	io.ReadCloser
	left int64
}

func (b *exactBody) Read(p []byte) (int, error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.ReadCloser.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	if errors.Is(err, io.EOF) && b.left > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
