package alluxio

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/thermocline/thermocline/internal/lake"
)

// ErrNotServed is why Address refuses a location.
var ErrNotServed = errors.New("not served by Alluxio")

// Address returns where engines read a location from the Alluxio that has these mounts, as its row
// in the store gives them. It refuses what could not be invalidated there, so a location that it
// refuses must go out unchanged. Like every Location, the address is not URL-encoded.
func Address(mounts []lake.Mount, location lake.Location) (lake.Location, error) {
	var nearest lake.Mount
	for _, mount := range mounts {
		if within(mount.Origin, location) && len(mount.Origin) > len(nearest.Origin) {
			nearest = mount
		}
	}
	if nearest.Origin == "" {
		return "", fmt.Errorf("%s is %w: it is in no read-only mount", location, ErrNotServed)
	}
	address, err := addressIn(mounts, nearest, location)
	if err != nil {
		return "", err
	}
	if holdsMount(mounts, address) {
		return "", fmt.Errorf("%s is %w: it is at or above the root of a mount, which cannot be deleted; mount a folder further up", location, ErrNotServed)
	}
	return address, nil
}

// addressIn maps a location that is within a mount's origin.
func addressIn(mounts []lake.Mount, mount lake.Mount, location lake.Location) (lake.Location, error) {
	path, _ := mount.Origin.Rel(location)
	if path != "" && !CanName(path) {
		return "", fmt.Errorf("%s is %w: Alluxio would take its path for another", location, ErrNotServed)
	}
	address := mount.Address.Join(path)
	for _, inner := range mounts {
		if len(inner.Address) > len(mount.Address) && within(inner.Address, address) {
			return "", fmt.Errorf("%s is %w: the mount %s hides it", location, ErrNotServed, inner.Address)
		}
	}
	return address, nil
}

// CanName reports whether Alluxio can hold a relative path. It cuts a path at "?", takes "\" for
// "/", and leaves such files out of its listings without a word.
func CanName(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." {
			return false
		}
	}
	return utf8.ValidString(path) && !strings.ContainsFunc(path, func(r rune) bool { return r == '?' || r == '\\' || r < ' ' })
}

func holdsMount(mounts []lake.Mount, address lake.Location) bool {
	return slices.ContainsFunc(mounts, func(mount lake.Mount) bool { return within(address, mount.Address) })
}

func within(folder, location lake.Location) bool {
	_, ok := folder.Rel(location)
	return ok
}

// pathOf returns the absolute path in an alluxio:// address.
func pathOf(address lake.Location) string {
	_, _, path := address.Split()
	return "/" + path
}
