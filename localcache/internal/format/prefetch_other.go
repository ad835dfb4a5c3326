//go:build !amd64

package format

func prefetch([]byte) {}
