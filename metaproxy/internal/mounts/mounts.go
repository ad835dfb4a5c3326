// Package mounts turns locations in the lake into locations in a cache, and back. It goes by the
// operator's declarations alone, so the way back depends on no cache, no store and no memory.
package mounts

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/metaproxy/internal/message"
)

// Table holds mounts whose addresses do not overlap. One whose address is its origin says that the
// locations there are real. An alluxio:// address does not show how its bucket was spelled, so its
// origin may begin with s3a:// or s3n://, as the metastore's locations do.
type Table []lake.Mount

// Check refuses mounts under which a location could have two meanings.
func (t Table) Check() error {
	for i, mount := range t {
		if scheme, authority, _ := mount.Address.Split(); scheme != "s3" && scheme != "alluxio" || scheme == "s3" && authority == "" {
			return fmt.Errorf("the cache address %s is neither s3://bucket nor alluxio://…", mount.Address)
		}
		for j, other := range t {
			switch {
			case j < i && Overlap(mount.Address, other.Address):
				return fmt.Errorf("the cache addresses %s and %s overlap", other.Address, mount.Address)
			case mount.Address != mount.Origin && Overlap(mount.Address, other.Origin):
				return fmt.Errorf("the cache address %s overlaps the origin %s, so its real locations would be turned back", mount.Address, other.Origin)
			}
		}
	}
	return nil
}

// Overlap reports whether either location lies at or under the other.
func Overlap(a, b lake.Location) bool {
	a, _ = lake.ParseLocation(string(a))
	b, _ = lake.ParseLocation(string(b))
	_, under := a.Rel(b)
	_, over := b.Rel(a)
	return under || over
}

// Forward returns a location's address under a cache's mount. It fails unless the way back gives the
// very same bytes.
func (t Table) Forward(location string, mount lake.Mount) (string, bool) {
	address, ok := move(location, mount.Origin, mount.Address)
	if !ok || address == location || climbs(location) {
		return "", false
	}
	back, err := t.Back(address)
	return address, err == nil && back == location
}

// Back returns the origin of a cache location, and any other text as it is.
func (t Table) Back(text string) (string, error) {
	for _, mount := range t {
		if origin, ok := move(text, mount.Address, mount.Origin); ok && mount.Address == mount.Origin {
			return text, nil
		} else if ok && !climbs(text) {
			return origin, nil
		}
	}
	location, _ := lake.ParseLocation(text)
	scheme, authority, _ := location.Split()
	if scheme == "alluxio" || scheme == "s3" && slices.ContainsFunc(t, func(mount lake.Mount) bool {
		return mount.Address != mount.Origin && Overlap(mount.Address, lake.Location("s3://"+strings.ToLower(authority)))
	}) {
		return "", fmt.Errorf("%.300q looks like a cache's location, and no mount gives its origin", text)
	}
	return text, nil
}

func climbs(text string) bool {
	return strings.Contains(text, "/../") || strings.HasSuffix(text, "/..")
}

// move keeps what follows the prefix as it is spelled, and between buckets also s3, s3a or s3n.
func move(text string, from, to lake.Location) (string, bool) {
	location, err := lake.ParseLocation(text)
	path, under := from.Rel(location)
	if err != nil || !under {
		return "", false
	}
	moved := string(to.Join(path)) + text[len(strings.TrimRight(text, "/")):]
	if rest, ok := strings.CutPrefix(moved, "s3:"); ok && strings.HasPrefix(string(from), "s3:") {
		return text[:strings.IndexByte(text, ':')+1] + rest, true
	}
	if rest, ok := strings.CutPrefix(moved, "file:///"); ok {
		return "file:/" + rest, true // as Hadoop spells it
	}
	return moved, true
}

// TurnBack finds the cache locations in a call, whatever its method and however deep.
func (t Table) TurnBack(call message.Message) (edits []message.Edit, err error) {
	// In a call about partitions, a list of strings holds their values: users' data, whatever it looks like.
	listsHoldValues := strings.Contains(call.Name, "partition")
	for value, isItem := range call.Body().Strings() {
		if text := value.Text(); mayBeAddress(text) && (!isItem || !listsHoldValues) {
			origin, err := t.Back(string(text))
			if err != nil {
				return nil, err
			}
			if origin != string(text) {
				edits = append(edits, message.Edit{Old: value, New: origin})
			}
		}
	}
	return edits, nil
}

func mayBeAddress(text []byte) bool {
	return bytes.Contains(text[:min(len(text), len("alluxio:/"))], []byte(":/"))
}
