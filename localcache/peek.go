package localcache

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/thermocline/thermocline/localcache/internal/format"
)

// Peek copies held bytes from offset up to the end of that page or of p, and returns how many: none
// if the page is not held. It is for audits, so it counts no hit and does not delay the page's eviction.
// A page that cannot be read is dropped, and gives an error.
func (c *Cache) Peek(ctx context.Context, file File, p []byte, offset int64) (int, error) {
	if err := checkCall(ctx, file, offset, 0); err != nil {
		return 0, err
	}
	if offset >= file.Size {
		return 0, io.EOF
	}
	r := reading{offset: offset, dst: p[:min(int64(len(p)), file.Size-offset)]}
	number, position, dst := r.next(c.options.PageSize)
	var at located
	c.mu.RLock()
	closed := c.closed
	if e := c.catalog.find(file); e != nil && !closed {
		at = locate(e, number)
	}
	c.mu.RUnlock()
	if closed {
		return 0, ErrClosed
	} else if at.page == nil {
		return 0, nil
	}

	// The mapping is not used, since a quota takes a look at the page's residency for a hit.
	var err error
	if span := c.span(at.page.entry, number); at.pending == nil {
		err = at.store.volume.Read(ctx, dst, at.page.extents(), span, position)
	} else {
		if !unseal(span, dst, at.pending.cells, position) {
			err = format.ErrDamaged
		}
		at.pending.fill.release()
	}
	if err == nil {
		return len(dst), nil
	} else if errors.Is(err, ctx.Err()) {
		return 0, err
	}
	c.mu.RLock()
	wasDropped := at.page.block == nil // and so its cells may be another's
	c.mu.RUnlock()
	if wasDropped {
		return 0, nil
	}
	c.discard(at, err)
	return 0, fmt.Errorf("localcache: page %d of %s: %w", number, file.Path, err)
}
