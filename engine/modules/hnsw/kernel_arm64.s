#include "textflag.h"

// R0: query. R1: width. R2: pages. R3: shift. R4: ids. R5: ids left. R6: sums. R7: rows in a page, less one.

// Go's assembler lacks these. The operands are the numbers of V registers, the destination last.
#define FMUL_4S(m, n, d) WORD $(0x6e20dc00 | m<<16 | n<<5 | d)
#define FADD_4S(m, n, d) WORD $(0x4e20d400 | m<<16 | n<<5 | d)
#define SMULL_8H(m, n, d) WORD $(0x0e20c000 | m<<16 | n<<5 | d)
#define SMULL2_8H(m, n, d) WORD $(0x4e20c000 | m<<16 | n<<5 | d)
#define SADALP_4S(n, d) WORD $(0x4e606800 | n<<5 | d)

#define MASK \
	MOVD $1, R7 \
	LSL  R3, R7 \
	SUB  $1, R7

#define ARGUMENTS \
	MOVD query_base+0(FP), R0 \
	MOVD query_len+8(FP), R1 \
	MOVD pages_base+24(FP), R2 \
	MOVD shift+48(FP), R3 \
	MOVD ids_base+56(FP), R4 \
	MOVD ids_len+64(FP), R5 \
	MOVD sums_base+80(FP), R6 \
	MASK

// NEXT_ROW points R8 at the next row, or jumps to done.
#define NEXT_ROW \
	CBZ     R5, done \
	SUB     $1, R5 \
	MOVWU.P 4(R4), R8 \
	LSR     R3, R8, R9 \
	AND     R7, R8 \
	MUL     R1, R8 \
	ADD     R9<<1, R9, R9 \
	MOVD    (R2)(R9<<3), R9 \
	ADD     R9, R8

// BEGIN_SUM points R9 at the query, counts its bytes in R10, and clears V0 to V3.
#define BEGIN_SUM \
	MOVD R0, R9 \
	MOVD R1, R10 \
	VEOR V0.B16, V0.B16, V0.B16 \
	VEOR V1.B16, V1.B16, V1.B16 \
	VEOR V2.B16, V2.B16, V2.B16 \
	VEOR V3.B16, V3.B16, V3.B16

TEXT ·dotFloatsNEON(SB), NOSPLIT, $0-104
	ARGUMENTS

row:
	NEXT_ROW
	BEGIN_SUM

line:
	VLD1.P 64(R8), [V4.S4, V5.S4, V6.S4, V7.S4]
	VLD1.P 64(R9), [V16.S4, V17.S4, V18.S4, V19.S4]
	FMUL_4S(16, 4, 4)
	FMUL_4S(17, 5, 5)
	FMUL_4S(18, 6, 6)
	FMUL_4S(19, 7, 7)
	FADD_4S(4, 0, 0)
	FADD_4S(5, 1, 1)
	FADD_4S(6, 2, 2)
	FADD_4S(7, 3, 3)
	SUBS   $64, R10
	BNE    line
	FADD_4S(2, 0, 0)
	FADD_4S(3, 1, 1)
	FADD_4S(1, 0, 0)
	VEXT   $8, V0.B16, V0.B16, V1.B16
	FADD_4S(1, 0, 0)
	VEXT   $4, V0.B16, V0.B16, V1.B16
	FADDS  F1, F0
	FMOVS.P F0, 4(R6)
	B      row

done:
	RET

TEXT ·dotBytesNEON(SB), NOSPLIT, $0-104
	ARGUMENTS

row:
	NEXT_ROW
	BEGIN_SUM

half:
	VLD1.P 32(R8), [V4.B16, V5.B16]
	VLD1.P 32(R9), [V6.B16, V7.B16]
	SMULL_8H(6, 4, 16)
	SMULL2_8H(6, 4, 17)
	SMULL_8H(7, 5, 18)
	SMULL2_8H(7, 5, 19)
	SADALP_4S(16, 0)
	SADALP_4S(17, 1)
	SADALP_4S(18, 2)
	SADALP_4S(19, 3)
	SUBS   $32, R10
	BNE    half
	VADD   V2.S4, V0.S4, V0.S4
	VADD   V3.S4, V1.S4, V1.S4
	VADD   V1.S4, V0.S4, V0.S4
	VADDV  V0.S4, V0
	VMOV   V0.S[0], R9
	SCVTFWS R9, F0
	FMOVS.P F0, 4(R6)
	B      row

done:
	RET

TEXT ·prefetchRows(SB), NOSPLIT, $0-72
	MOVD pages_base+0(FP), R2
	MOVD shift+24(FP), R3
	MOVD width+32(FP), R1
	MOVD span+40(FP), R0
	MOVD ids_base+48(FP), R4
	MOVD ids_len+56(FP), R5
	MASK

row:
	NEXT_ROW
	MOVD R0, R10

line:
	PRFM (R8), PLDL1KEEP
	ADD  $64, R8
	SUBS $64, R10
	BGT  line
	B    row

done:
	RET
