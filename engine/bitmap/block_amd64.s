#include "go_asm.h"
#include "textflag.h"

#define GATE(OP) \
	MOVQ    to+0(FP), DI      \
	MOVQ    a+8(FP), SI       \
	MOVQ    b+16(FP), DX      \
	XORL    AX, AX            \
next:                         \
	VMOVDQU (DX)(AX*1), Y0    \
	VMOVDQU 32(DX)(AX*1), Y1  \
	OP      (SI)(AX*1), Y0, Y0 \
	OP      32(SI)(AX*1), Y1, Y1 \
	VMOVDQU Y0, (DI)(AX*1)    \
	VMOVDQU Y1, 32(DI)(AX*1)  \
	ADDL    $64, AX           \
	CMPL    AX, $const_blockBytes \
	JB      next              \
	VZEROUPPER                \
	RET

TEXT ·andAVX2(SB), NOSPLIT, $0-24
	GATE(VPAND)

TEXT ·orAVX2(SB), NOSPLIT, $0-24
	GATE(VPOR)

TEXT ·andNotAVX2(SB), NOSPLIT, $0-24
	GATE(VPANDN)

// Adds up the words of Y in X0.
#define SUM(Y) \
	VEXTRACTI128 $1, Y, X0  \
	VPADDQ       Y, Y0, Y0  \
	VPSRLDQ      $8, X0, X1 \
	VPADDQ       X1, X0, X0

// The set bits of each number under 16.
DATA nibbleOnes<>+0(SB)/8, $0x0302020102010100
DATA nibbleOnes<>+8(SB)/8, $0x0403030203020201
GLOBL nibbleOnes<>(SB), RODATA|NOPTR, $16

// Low and high halves have their own sums, which a block cannot take past a byte.
TEXT ·countAVX2(SB), NOSPLIT, $0-32
	MOVQ           blocks_base+0(FP), SI
	MOVQ           blocks_len+8(FP), CX
	VBROADCASTI128 nibbleOnes<>(SB), Y7
	MOVL           $15, AX
	VMOVD          AX, X6
	VPBROADCASTB   X6, Y6
	VPXOR          Y4, Y4, Y4

block:
	VPXOR Y2, Y2, Y2
	VPXOR Y3, Y3, Y3
	XORL  AX, AX

next:
	PREFETCHT0 (2*const_blockBytes)(SI)(AX*1)
	VMOVDQU    (SI)(AX*1), Y0
	VPSRLW     $4, Y0, Y1
	VPAND      Y6, Y0, Y0
	VPAND      Y6, Y1, Y1
	VPSHUFB    Y0, Y7, Y0
	VPSHUFB    Y1, Y7, Y1
	VPADDB     Y0, Y2, Y2
	VPADDB     Y1, Y3, Y3
	ADDL       $32, AX
	CMPL       AX, $const_blockBytes
	JB         next

	VPXOR   Y0, Y0, Y0
	VPSADBW Y0, Y2, Y2
	VPSADBW Y0, Y3, Y3
	VPADDQ  Y2, Y4, Y4
	VPADDQ  Y3, Y4, Y4
	ADDQ    AX, SI
	SUBQ    AX, CX
	JA      block

	SUM(Y4)
	VMOVQ X0, ret+24(FP)
	VZEROUPPER
	RET

TEXT ·countAVX512(SB), NOSPLIT, $0-32
	MOVQ  blocks_base+0(FP), SI
	MOVQ  blocks_len+8(FP), CX
	VPXOR Y2, Y2, Y2
	XORL  AX, AX

next:
	VPOPCNTQ (SI)(AX*1), Z0
	VPOPCNTQ 64(SI)(AX*1), Z1
	VPADDQ   Z1, Z0, Z0
	VPADDQ   Z0, Z2, Z2
	ADDQ     $128, AX
	CMPQ     AX, CX
	JB       next

	VEXTRACTI64X4 $1, Z2, Y3
	VPADDQ        Y3, Y2, Y2
	SUM(Y2)
	VMOVQ X0, ret+24(FP)
	VZEROUPPER
	RET
