#include "go_asm.h"
#include "textflag.h"

// Gives each of the last four triples of bytes a word of its own.
DATA widen<>+0(SB)/8, $0x8009080780060504
DATA widen<>+8(SB)/8, $0x800f0e0d800c0b0a
GLOBL widen<>(SB), RODATA|NOPTR, $16

// Drops the top byte of each word.
DATA narrow<>+0(SB)/8, $0x0908060504020100
DATA narrow<>+8(SB)/8, $0x808080800e0d0c0a
GLOBL narrow<>(SB), RODATA|NOPTR, $16

#define WORDS(value, x, y) \
	MOVL         value, AX \
	VMOVD        AX, x     \
	VPBROADCASTD x, y

// func mergeAVX2(r *registers, s *denseSketch)
TEXT ·mergeAVX2(SB), NOSPLIT, $0-16
	MOVQ           r+0(FP), DI
	MOVQ           s+8(FP), SI
	VBROADCASTI128 widen<>(SB), Y15
	WORDS($0x00000fff, X14, Y14)
	WORDS($0x0fff0000, X13, Y13)
	WORDS($0x003f003f, X12, Y12)
	WORDS($0x3f003f00, X11, Y11)
	MOVL           $(const_registerCount/32), CX

next:
	// Each load starts four bytes early, so that the last one stays within the string.
	VMOVDQU     (const_headerBytes-4)(SI), X0
	VINSERTI128 $1, (const_headerBytes+8)(SI), Y0, Y0
	VPSHUFB     Y15, Y0, Y0
	VPSLLD      $4, Y0, Y1
	VPAND       Y14, Y0, Y0
	VPAND       Y13, Y1, Y1
	VPOR        Y1, Y0, Y0
	VPSLLD      $2, Y0, Y1
	VPAND       Y12, Y0, Y0
	VPAND       Y11, Y1, Y1
	VPOR        Y1, Y0, Y0
	VPMAXUB     (DI), Y0, Y0
	VMOVDQU     Y0, (DI)
	ADDQ        $24, SI
	ADDQ        $32, DI
	DECL        CX
	JNZ         next
	VZEROUPPER
	RET

// func packAVX2(r *registers, s *denseSketch)
TEXT ·packAVX2(SB), NOSPLIT, $0-16
	MOVQ           r+0(FP), SI
	MOVQ           s+8(FP), DI
	VBROADCASTI128 narrow<>(SB), Y15
	WORDS($0x40014001, X14, Y14)     // bytes times 1 and 64
	WORDS($0x10000001, X13, Y13)     // their sums times 1 and 4,096
	MOVL           $(const_registerCount/32), CX

next:
	VMOVDQU      (SI), Y0
	VPMADDUBSW   Y14, Y0, Y0
	VPMADDWD     Y13, Y0, Y0
	VPSHUFB      Y15, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VMOVDQU      X0, const_headerBytes(DI)
	VMOVQ        X1, (const_headerBytes+12)(DI)
	VPEXTRD      $2, X1, (const_headerBytes+20)(DI)
	ADDQ         $32, SI
	ADDQ         $24, DI
	DECL         CX
	JNZ          next
	VZEROUPPER
	RET

#define MATCH(rank, bytes) \
	VPCMPEQB rank, Y0, Y1 \
	VPSUBB   Y1, bytes, bytes

#define CARRY(bytes, sums) \
	VPSADBW Y2, bytes, bytes \
	VPADDQ  bytes, sums, sums

#define TOTAL(sums, low, offset) \
	VEXTRACTI128 $1, sums, X0 \
	VPADDQ       low, X0, X0  \
	VPSRLDQ      $8, X0, X1   \
	VPADDQ       X1, X0, X0   \
	VMOVQ        X0, offset(DI)

// func countAVX2(r *registers, first int, counts *[4]int)
// Y12 to Y15 hold the ranks, Y4 to Y7 counts in bytes, and Y8 to Y11 their sums.
TEXT ·countAVX2(SB), NOSPLIT, $0-24
	MOVQ         r+0(FP), SI
	MOVQ         first+8(FP), AX
	MOVQ         counts+16(FP), DI
	VMOVD        AX, X12
	VPBROADCASTB X12, Y12
	VPCMPEQB     Y0, Y0, Y0
	VPSUBB       Y0, Y12, Y13
	VPSUBB       Y0, Y13, Y14
	VPSUBB       Y0, Y14, Y15
	VPXOR        Y2, Y2, Y2
	VMOVDQA      Y2, Y8
	VMOVDQA      Y2, Y9
	VMOVDQA      Y2, Y10
	VMOVDQA      Y2, Y11
	MOVL         $(const_registerCount/32/128), DX

block:
	VMOVDQA Y2, Y4
	VMOVDQA Y2, Y5
	VMOVDQA Y2, Y6
	VMOVDQA Y2, Y7
	MOVL    $128, CX // few enough for a byte to count

next:
	VMOVDQU (SI), Y0
	MATCH(Y12, Y4)
	MATCH(Y13, Y5)
	MATCH(Y14, Y6)
	MATCH(Y15, Y7)
	ADDQ    $32, SI
	DECL    CX
	JNZ     next
	CARRY(Y4, Y8)
	CARRY(Y5, Y9)
	CARRY(Y6, Y10)
	CARRY(Y7, Y11)
	DECL    DX
	JNZ     block
	TOTAL(Y8, X8, 0)
	TOTAL(Y9, X9, 8)
	TOTAL(Y10, X10, 16)
	TOTAL(Y11, X11, 24)
	VZEROUPPER
	RET
