#include "textflag.h"

// STRIPE moves 64 bytes. Z0 gathers the products, and Z1 the bytes themselves.
#define STRIPE(at, key) \
	PREFETCHT1 at(BX)          \
	VMOVDQU64  at(SI), Z2      \
	VMOVDQU64  Z2, at(DI)      \
	VPXORQ     key(DX), Z2, Z3 \
	VPSRLQ     $32, Z3, Z4     \
	VPMULUDQ   Z3, Z4, Z3      \
	VPADDQ     Z2, Z1, Z1      \
	VPADDQ     Z3, Z0, Z0

// FOLD adds each lane of Z1 to its neighbour in Z0.
#define FOLD \
	VPSHUFD $0x4e, Z1, Z1 \
	VPADDQ  Z1, Z0, Z0

// func copyLanes(lanes *[8]uint64, dst, src *[BlockSize]byte, ahead *byte, secret *[192]byte)
TEXT ·copyLanes(SB), NOSPLIT, $0-40
	MOVQ lanes+0(FP), AX
	MOVQ dst+8(FP), DI
	MOVQ src+16(FP), SI
	MOVQ ahead+24(FP), BX
	MOVQ secret+32(FP), DX
	MOVL $0x9e3779b1, CX
	VPBROADCASTQ CX, Z5
	VMOVDQU64 ·firstLanes(SB), Z0
	MOVQ $4, CX

kibibyte:
	VPXORQ Z1, Z1, Z1
	STRIPE(0, 0)
	STRIPE(64, 8)
	STRIPE(128, 16)
	STRIPE(192, 24)
	STRIPE(256, 32)
	STRIPE(320, 40)
	STRIPE(384, 48)
	STRIPE(448, 56)
	STRIPE(512, 64)
	STRIPE(576, 72)
	STRIPE(640, 80)
	STRIPE(704, 88)
	STRIPE(768, 96)
	STRIPE(832, 104)
	STRIPE(896, 112)
	DECQ CX
	JZ   last
	STRIPE(960, 120)
	FOLD

	// The scramble: lanes = (lanes ^ lanes>>47 ^ key) * prime.
	VPSRLQ   $47, Z0, Z2
	VPXORQ   Z2, Z0, Z0
	VPXORQ   128(DX), Z0, Z0
	VPSRLQ   $32, Z0, Z2
	VPMULUDQ Z5, Z0, Z0
	VPMULUDQ Z5, Z2, Z2
	VPSLLQ   $32, Z2, Z2
	VPADDQ   Z2, Z0, Z0

	ADDQ $1024, SI
	ADDQ $1024, DI
	ADDQ $1024, BX
	JMP  kibibyte

last:
	STRIPE(960, 121)
	FOLD
	VMOVDQU64 Z0, (AX)
	VZEROUPPER
	RET
