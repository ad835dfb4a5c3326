//go:build !linux

package vfs

type pageTables struct{}

func (d *osFolder) Tidy() error { return nil }

func (f *osFile) disableReadAhead() {}

func (f *osFile) Prefetch(_, _ int64) {}

// Map declines: a view is only safe to read where Resident can be answered.
func (f *osFile) Map(int64) []byte { return nil }

func (f *osFile) Resident(_, _ int64) bool { return false }
