//go:build !linux

package vfs

func (f *osFile) disableReadAhead() {}

// Map declines: a view is only safe to read where Resident can be answered.
func (f *osFile) Map(int64) []byte { return nil }

func (f *osFile) Resident(_, _ int64) bool { return false }
