// Package access holds the clients' access keys, and what each may read and write.
package access

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/thermocline/thermocline/cachenode/internal/sigv4"
)

const (
	everything     = "*"
	minSecretBytes = 8
)

var (
	validID    = regexp.MustCompile(`^[A-Za-z0-9._@+-]{1,128}$`)
	lineNumber = regexp.MustCompile(`line \d+`)
)

// Keys are the access keys by their ids.
type Keys map[string]*Key

// Key is one client.
type Key struct {
	ID          string
	Secret      *sigv4.Secret
	Read, Write Grants
}

// Anyone is the client of a node that has no keys.
var Anyone = &Key{Read: Grants{{bucket: everything}}, Write: Grants{{bucket: everything}}}

// Grants are folders. Whole names count, so "sales" does not grant "sales2".
type Grants []grant

// grant has a folder that is empty or ends in a slash.
type grant struct{ bucket, folder string }

// File reports whether a key lies in a granted folder. Engines also probe the folder's own name.
func (g Grants) File(bucket, key string) bool {
	return g.any(bucket, func(folder string) bool {
		return strings.HasPrefix(key, folder) || key == folder[:len(folder)-1]
	})
}

// Prefix reports whether every key with a prefix lies in one granted folder.
func (g Grants) Prefix(bucket, prefix string) bool {
	return g.any(bucket, func(folder string) bool { return strings.HasPrefix(prefix, folder) })
}

func (g Grants) any(bucket string, holds func(folder string) bool) bool {
	return slices.ContainsFunc(g, func(one grant) bool {
		return (one.bucket == everything || one.bucket == bucket) && holds(one.folder)
	})
}

// Sees reports whether the key has any business in a bucket.
func (k *Key) Sees(bucket string) bool {
	anyFolder := func(string) bool { return true }
	return k.Read.any(bucket, anyFolder) || k.Write.any(bucket, anyFolder)
}

// CheckBuckets refuses a grant in a bucket that is not served, which is most likely misspelt.
func (keys Keys) CheckBuckets(served []string) error {
	for _, id := range slices.Sorted(maps.Keys(keys)) {
		for _, one := range slices.Concat(keys[id].Read, keys[id].Write) {
			if one.bucket != everything && !slices.Contains(served, one.bucket) {
				return fmt.Errorf("the key %s names the bucket %q, and the origins are %s", id, one.bucket, strings.Join(served, ", "))
			}
		}
	}
	return nil
}

type keyEntry struct {
	ID, Secret  string
	Read, Write []string
}

// Parse reads a YAML list of keys. Its errors name places and never quote the text, since a slip
// of the hand can put a secret anywhere.
func Parse(text []byte) (Keys, error) {
	var entries []keyEntry
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&entries); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: want a YAML list of keys, each with id, secret, and the lists read and write",
			cmp.Or(lineNumber.FindString(err.Error()), "line 1"))
	}
	if err := decoder.Decode(new(any)); !errors.Is(err, io.EOF) {
		return nil, errors.New("it holds more than one YAML document")
	}
	if len(entries) == 0 {
		return nil, errors.New("it holds no key")
	}
	keys := Keys{}
	for i, entry := range entries {
		key, err := entry.parse()
		if err == nil && keys[key.ID] != nil {
			err = errors.New("an earlier key has the same id")
		}
		if err != nil {
			return nil, fmt.Errorf("key %d: %w", i+1, err)
		}
		keys[key.ID] = key
	}
	return keys, nil
}

func (e keyEntry) parse() (*Key, error) {
	read, readErr := parseGrants("read", e.Read)
	write, writeErr := parseGrants("write", e.Write)
	switch {
	case !validID.MatchString(e.ID):
		return nil, errors.New("id must be 1 to 128 letters, digits and characters of ._@+-")
	case len(e.Secret) < minSecretBytes:
		return nil, fmt.Errorf("secret must have at least %d bytes", minSecretBytes)
	case len(e.Read)+len(e.Write) == 0:
		return nil, errors.New("it grants nothing: add read or write")
	}
	return &Key{ID: e.ID, Secret: sigv4.NewSecret(e.Secret), Read: read, Write: write}, errors.Join(readErr, writeErr)
}

func parseGrants(field string, paths []string) (grants Grants, err error) {
	for i, path := range paths {
		bucket, folder, _ := strings.Cut(strings.TrimSuffix(path, "/"), "/")
		if bucket == "" || strings.HasSuffix(bucket, ":") || path != everything && strings.Contains(path, everything) {
			return nil, fmt.Errorf(`%s entry %d must be BUCKET, BUCKET/FOLDER or "*"`, field, i+1)
		}
		if folder != "" {
			folder += "/"
		}
		grants = append(grants, grant{bucket: bucket, folder: folder})
	}
	return grants, nil
}
