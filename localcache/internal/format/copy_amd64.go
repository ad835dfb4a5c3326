package format

import (
	"encoding/binary"
	"math/bits"

	"golang.org/x/sys/cpu"
)

// secret is XXH3's default secret, from its specification.
var secret = [192]byte([]byte("" +
	"\xb8\xfe\x6c\x39\x23\xa4\x4b\xbe\x7c\x01\x81\x2c\xf7\x21\xad\x1c\xde\xd4\x6d\xe9\x83\x90\x97\xdb" +
	"\x72\x40\xa4\xa4\xb7\xb3\x67\x1f\xcb\x79\xe6\x4e\xcc\xc0\xe5\x78\x82\x5a\xd0\x7d\xcc\xff\x72\x21" +
	"\xb8\x08\x46\x74\xf7\x43\x24\x8e\xe0\x35\x90\xe6\x81\x3a\x26\x4c\x3c\x28\x52\xbb\x91\xc3\x00\xcb" +
	"\x88\xd0\x65\x8b\x1b\x53\x2e\xa3\x71\x64\x48\x97\xa2\x0d\xf9\x4e\x38\x19\xef\x46\xa9\xde\xac\xd8" +
	"\xa8\xfa\x76\x3f\xe3\x9c\x34\x3f\xf9\xdc\xbb\xc7\xc7\x0b\x4f\x1d\x8a\x51\xe0\x4b\xcd\xb4\x59\x31" +
	"\xc8\x9f\x7e\xc9\xd9\x78\x73\x64\xea\xc5\xac\x83\x34\xd3\xeb\xc3\xc5\x81\xa0\xff\xfa\x13\x63\xeb" +
	"\x17\x0d\xdd\x51\xb7\xf0\xda\x49\xd3\x16\x55\x26\x29\xd4\x68\x9e\x2b\x16\xbe\x58\x7d\x47\xa1\xfc" +
	"\x8f\xf8\xb8\xd1\x7a\xd0\x31\xce\x45\xcb\x3a\x8f\x95\x16\x04\x28\xaf\xd7\xfb\xca\xbb\x4b\x40\x7e"))

// The assembly takes a block to be 4 KiB.
var _ [4096]byte = [BlockSize]byte{}

const prime64 = 0x9e3779b185ebca87

//nolint:unused // the assembly reads it
var firstLanes = [8]uint64{
	0xc2b2ae3d, prime64, 0xc2b2ae3d27d4eb4f, 0x165667b19e3779f9, 0x85ebca77c2b2ae63, 0x85ebca77, 0x27d4eb2f165667c5, 0x9e3779b1,
}

// copyLanes runs XXH3's accumulators from firstLanes over a block while it copies it, and prefetches another.
//
//go:noescape
func copyLanes(lanes *[8]uint64, dst, src *[BlockSize]byte, ahead *byte, secret *[192]byte)

// copyBlock is copyThenHash in one pass, so that the wait for memory hides the hashing.
// Each byte is loaded once, so the bytes that are hashed are the bytes that are stored.
func copyBlock(dst, block, ahead []byte) uint64 {
	if !cpu.X86.HasAVX512F || len(block) != BlockSize {
		return copyThenHash(dst, block, ahead)
	}
	if len(ahead) == 0 {
		ahead = block
	}
	var lanes [8]uint64
	copyLanes(&lanes, (*[BlockSize]byte)(dst), (*[BlockSize]byte)(block), &ahead[0], &secret)
	sum := uint64(len(block)) * prime64
	for i := 0; i < len(lanes); i += 2 {
		key := secret[11+8*i:]
		high, low := bits.Mul64(lanes[i]^binary.LittleEndian.Uint64(key), lanes[i+1]^binary.LittleEndian.Uint64(key[8:]))
		sum += high ^ low
	}
	sum = (sum ^ sum>>37) * 0x165667919e3779f9
	return sum ^ sum>>32
}
