//go:build !amd64

package format

func copyBlock(dst, block, ahead []byte) uint64 { return copyThenHash(dst, block, ahead) }
