#include "textflag.h"

// func prefetch(p []byte)
TEXT ·prefetch(SB), NOSPLIT, $0-24
	MOVQ p_base+0(FP), AX
	MOVQ p_len+8(FP), CX
	ADDQ AX, CX
	JMP  test
line:
	PREFETCHT0 (AX)
	ADDQ $64, AX
test:
	CMPQ AX, CX
	JB   line
	RET
