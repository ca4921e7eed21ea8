#include "textflag.h"

#define FOLD(offset, sum) \
	MOVOA     sum, X5       \
	MOVOU     offset(SI), X6 \
	PCLMULQDQ $0x00, X4, sum \
	PCLMULQDQ $0x11, X4, X5 \
	PXOR      X6, sum       \
	PXOR      X5, sum

// func fold(crc uint64, blocks []byte, factors *[2]uint64, rest *[foldBytes]byte)
TEXT ·fold(SB), NOSPLIT, $0-48
	MOVQ  crc+0(FP), X5
	MOVQ  blocks_base+8(FP), SI
	MOVQ  blocks_len+16(FP), CX
	MOVQ  factors+32(FP), AX
	MOVQ  rest+40(FP), DI
	MOVOU (AX), X4
	MOVOU 0(SI), X0
	MOVOU 16(SI), X1
	MOVOU 32(SI), X2
	MOVOU 48(SI), X3
	PXOR  X5, X0
	SUBQ  $64, CX

next:
	ADDQ  $64, SI
	FOLD(0, X0)
	FOLD(16, X1)
	FOLD(32, X2)
	FOLD(48, X3)
	SUBQ  $64, CX
	JNZ   next
	MOVOU X0, 0(DI)
	MOVOU X1, 16(DI)
	MOVOU X2, 32(DI)
	MOVOU X3, 48(DI)
	RET
