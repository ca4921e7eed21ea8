#include "textflag.h"

// SI: query. DX: width. R8: pages. CX: shift. R9: ids. R10: ids left. R11: sums. R12: rows in a page, less one.

#define MASK \
	MOVL $1, R12 \
	SHLL CX, R12 \
	DECL R12

#define ARGUMENTS \
	MOVQ query_base+0(FP), SI \
	MOVQ query_len+8(FP), DX  \
	MOVQ pages_base+24(FP), R8 \
	MOVQ shift+48(FP), CX \
	MOVQ ids_base+56(FP), R9 \
	MOVQ ids_len+64(FP), R10 \
	MOVQ sums_base+80(FP), R11 \
	MASK

// NEXT_ROW points DI at the next row and clears AX, or jumps to done.
#define NEXT_ROW \
	DECQ  R10 \
	JS    done \
	MOVL  (R9), DI \
	ADDQ  $4, R9 \
	MOVL  DI, AX \
	SHRL  CX, AX \
	ANDL  R12, DI \
	IMULQ DX, DI \
	LEAQ  (AX)(AX*2), AX \
	ADDQ  (R8)(AX*8), DI \
	XORL  AX, AX

// FOLD sums the eight lanes of Y0 into the first.
#define FOLD(ADD) \
	VEXTRACTI128 $1, Y0, X1 \
	ADD     X1, X0, X0 \
	VPSHUFD $0x0e, X0, X1 \
	ADD     X1, X0, X0 \
	VPSHUFD $0x01, X0, X1 \
	ADD     X1, X0, X0

#define STORE \
	VMOVSS X0, (R11) \
	ADDQ   $4, R11

TEXT ·dotFloatsAVX2(SB), NOSPLIT, $0-104
	ARGUMENTS

row:
	NEXT_ROW
	VXORPS Y0, Y0, Y0
	VXORPS Y1, Y1, Y1

line:
	VMOVUPS (DI)(AX*1), Y2
	VMOVUPS 32(DI)(AX*1), Y3
	VMULPS  (SI)(AX*1), Y2, Y2
	VMULPS  32(SI)(AX*1), Y3, Y3
	VADDPS  Y2, Y0, Y0
	VADDPS  Y3, Y1, Y1
	ADDQ    $64, AX
	CMPQ    AX, DX
	JB      line
	VADDPS  Y1, Y0, Y0
	FOLD(VADDPS)
	STORE
	JMP     row

done:
	VZEROUPPER
	RET

TEXT ·dotFloatsAVX512(SB), NOSPLIT, $0-104
	ARGUMENTS

row:
	NEXT_ROW
	VXORPS X0, X0, X0

line:
	VMOVUPS (DI)(AX*1), Z2
	VMULPS  (SI)(AX*1), Z2, Z2
	VADDPS  Z2, Z0, Z0
	ADDQ    $64, AX
	CMPQ    AX, DX
	JB      line
	VEXTRACTF64X4 $1, Z0, Y1
	VADDPS  Y1, Y0, Y0
	FOLD(VADDPS)
	STORE
	JMP     row

done:
	VZEROUPPER
	RET

TEXT ·dotBytesAVX2(SB), NOSPLIT, $0-104
	ARGUMENTS

row:
	NEXT_ROW
	VPXOR Y0, Y0, Y0
	VPXOR Y1, Y1, Y1

half:
	VPMOVSXBW (DI)(AX*1), Y2
	VPMOVSXBW 16(DI)(AX*1), Y3
	VPMOVSXBW (SI)(AX*1), Y4
	VPMOVSXBW 16(SI)(AX*1), Y5
	VPMADDWD  Y4, Y2, Y2
	VPMADDWD  Y5, Y3, Y3
	VPADDD    Y2, Y0, Y0
	VPADDD    Y3, Y1, Y1
	ADDQ      $32, AX
	CMPQ      AX, DX
	JB        half
	VPADDD    Y1, Y0, Y0
	FOLD(VPADDD)
	VCVTDQ2PS X0, X0
	STORE
	JMP       row

done:
	VZEROUPPER
	RET

// VPDPBUSD wants one side unsigned. So 128 is added to each of a row's bytes,
// and each sum starts at Z5, which is -128 times the query's.
TEXT ·dotBytesVNNI(SB), NOSPLIT, $0-104
	ARGUMENTS
	MOVL         $0x80808080, AX
	VPBROADCASTD AX, Z4
	VPXOR        X0, X0, X0
	VPXOR        X5, X5, X5
	XORL         AX, AX

bias:
	VPDPBUSD (SI)(AX*1), Z4, Z0
	ADDQ     $64, AX
	CMPQ     AX, DX
	JB       bias
	VPSUBD   Z0, Z5, Z5

row:
	NEXT_ROW
	VMOVDQA32 Z5, Z0

line:
	VPXORD    (DI)(AX*1), Z4, Z2
	VPDPBUSD  (SI)(AX*1), Z2, Z0
	ADDQ      $64, AX
	CMPQ      AX, DX
	JB        line
	VEXTRACTI64X4 $1, Z0, Y1
	VPADDD    Y1, Y0, Y0
	FOLD(VPADDD)
	VCVTDQ2PS X0, X0
	STORE
	JMP       row

done:
	VZEROUPPER
	RET

TEXT ·prefetchRows(SB), NOSPLIT, $0-72
	MOVQ pages_base+0(FP), R8
	MOVQ shift+24(FP), CX
	MOVQ width+32(FP), DX
	MOVQ span+40(FP), SI
	MOVQ ids_base+48(FP), R9
	MOVQ ids_len+56(FP), R10
	MASK

row:
	NEXT_ROW

line:
	PREFETCHT0 (DI)(AX*1)
	ADDQ       $64, AX
	CMPQ       AX, SI
	JB         line
	JMP        row

done:
	RET
