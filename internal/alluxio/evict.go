package alluxio

import (
	"context"
	"fmt"
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
)

// Evict makes Alluxio forget the data and metadata at and under a location, in every read-only
// mount that has some of it. Of a mount's root, only the contents go. The error is ErrNotServed if
// no such mount has any.
func (c *Client) Evict(ctx context.Context, location lake.Location) error {
	state, err := c.recent(ctx)
	if err != nil {
		return err
	}
	_, unserved := Address(state.Mounts, location)
	for _, mount := range state.Mounts {
		address := mount.Address
		if within(mount.Origin, location) {
			if address, err = addressIn(state.Mounts, mount, location); err != nil {
				continue
			}
		} else if location == "" || !within(location, mount.Origin) {
			continue
		}
		if err := c.forgetTree(ctx, state, mount, address); err != nil {
			return fmt.Errorf("evict %s: %w", address, err)
		}
		unserved = nil
	}
	return unserved
}

// forgetTree works its way around the roots of mounts, since deleting one unmounts it.
func (c *Client) forgetTree(ctx context.Context, state *State, mount lake.Mount, address lake.Location) error {
	if !holdsMount(state.Mounts, address) {
		return c.forget(ctx, state, mount, address)
	}
	children, err := c.list(ctx, state, address, peek)
	if err != nil {
		return err
	}
	for _, child := range children {
		name := child.Path[strings.LastIndexByte(child.Path, '/')+1:]
		if child.MountPoint || !CanName(name) {
			continue
		}
		if err := c.forgetTree(ctx, state, mount, address.Join(name)); err != nil {
			return err
		}
	}
	return nil
}

// forget is the only place that deletes.
func (c *Client) forget(ctx context.Context, state *State, mount lake.Mount, address lake.Location) error {
	before, err := c.status(ctx, state, address)
	if err == nil {
		err = c.checkOnlyCopies(ctx, state, mount, address, before)
	}
	if isNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}

	// A folder stays "fully listed" when its child is deleted, and its readers would miss that child.
	var patch int
	_, _ = fmt.Sscanf(state.Version, "2.9.%d", &patch)
	relists := patch >= 3
	if relists {
		err = c.onPath(ctx, state, address, "delete", forgetAndRelist, nil)
	} else {
		err = c.onPath(ctx, state, address, "delete", forget, nil)
	}
	if err != nil && !isNotFound(err) {
		return err
	}
	// A reader may have imported it afresh already, under a new id.
	switch after, err := c.status(ctx, state, address); {
	case err != nil && !isNotFound(err):
		return fmt.Errorf("confirm the delete: %w", err)
	case err == nil && after.FileID == before.FileID:
		return fmt.Errorf("the proxy accepted the delete, but %s is still there", before.Path)
	case relists:
		return nil
	}
	return c.onPath(ctx, state, address, "exists", reimport, into(new(bool)))
}

// checkOnlyCopies makes sure that all under an address is a copy of something in the verified mount.
func (c *Client) checkOnlyCopies(ctx context.Context, state *State, mount lake.Mount, address lake.Location, top entry) error {
	path, _ := mount.Address.Rel(address)
	origin, _ := underStore(top.UfsPath)
	if origin != mount.Origin.Join(path) || top.MountID != state.mountIDs[mount.Address] {
		c.verified.Store(nil)
		return fmt.Errorf("the proxy has %s as %s, in another mount than the master showed: the mounts have just changed, or the proxy is another Alluxio's", top.Path, top.UfsPath)
	}
	entries, err := c.list(ctx, state, address, peekTree)
	if err != nil {
		return err
	}
	for _, found := range append(entries, top) {
		switch {
		case found.MountPoint:
			c.verified.Store(nil)
			return fmt.Errorf("%s has just become a mount's root", found.Path)
		case !found.Folder && !found.Persisted:
			return fmt.Errorf("%s is in Alluxio alone, so nothing is deleted: save it with `alluxio fs copyToLocal`, and remove it with `alluxio fs rm --alluxioOnly`", found.Path)
		}
	}
	return nil
}
