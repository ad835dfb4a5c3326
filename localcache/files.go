package localcache

// Files returns the versions that are held or being fetched at or under a prefix, which is matched
// as by Invalidate.
func (c *Cache) Files(prefix string) (files []File) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	add := func(e *entry) { files = append(files, File{Path: e.Path, Size: e.Size, Version: e.Version}) }
	e, f := c.catalog.match(prefix)
	if e != nil {
		add(e)
	}
	if f != nil {
		f.walk(func(*folder) bool { return true }, add)
	}
	return files
}

// Evict frees the pages of exactly that version, and voids its fetches in flight. Unlike Invalidate
// it waits for no disk, so a crash in the next second can bring them back, for that version alone.
func (c *Cache) Evict(file File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.catalog.find(file); e != nil && !c.closed {
		c.revoke(e)
	}
}

// walk visits the files of the folders that it enters. It needs Cache.mu.
func (f *folder) walk(enters func(*folder) bool, visit func(*entry)) {
	if !enters(f) {
		return
	}
	for e := f.files.Front(); e != nil; e = e.Next() {
		visit(e)
	}
	for below := f.folders.Front(); below != nil; below = below.Next() {
		below.walk(enters, visit)
	}
}
