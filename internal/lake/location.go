package lake

import (
	"fmt"
	"strings"
)

// Location is the address of a file or folder in storage: "s3://lake/sales.db/orders/dt=1",
// "hdfs://nameservice/dir" or "file:///data/lake". It has no trailing slash, and it is not
// URL-encoded: as in Hadoop, "%3A" in a location is those three characters in the object's key.
type Location string

// ParseLocation gives one spelling to the addresses that name the same storage.
func ParseLocation(address string) (Location, error) {
	scheme, rest, ok := strings.Cut(address, ":/")
	if !ok || scheme == "" || strings.Contains(scheme, "/") {
		return "", fmt.Errorf("location %q has no scheme, such as s3:// or file://", address)
	}
	scheme = strings.ToLower(scheme)
	if scheme == "s3a" || scheme == "s3n" {
		scheme = "s3"
	}
	// Hadoop writes "file:/dir" where there is no authority.
	rest, hasAuthority := strings.CutPrefix(rest, "/")
	if !hasAuthority {
		rest = "/" + rest
	}
	return Location(scheme + "://" + strings.TrimRight(rest, "/")), nil
}

// Split returns the scheme, the authority (bucket or host) and the path without its leading slash.
func (l Location) Split() (scheme, authority, path string) {
	scheme, rest, _ := strings.Cut(string(l), "://")
	authority, path, _ = strings.Cut(rest, "/")
	return scheme, authority, path
}

// Join returns the location of a relative path under l.
func (l Location) Join(path string) Location {
	if path == "" {
		return l
	}
	return l + "/" + Location(path)
}

// Rel returns the path of other under l, which is empty for l itself. Whole components count:
// "dt=10" is not under "dt=1".
func (l Location) Rel(other Location) (path string, ok bool) {
	if other == l {
		return "", true
	}
	if path, ok = strings.CutPrefix(string(other), string(l)+"/"); !ok {
		return "", false
	}
	return path, true
}

// IsHidden is Hive's rule for the relative paths that are not data, such as "_SUCCESS" and ".staging/part-0".
func IsHidden(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") {
			return true
		}
	}
	return false
}

// Mount says where a cache serves a part of the lake: what lies under Origin is under Address there.
type Mount struct {
	Origin  Location `json:"origin"`
	Address Location `json:"address"`
}
