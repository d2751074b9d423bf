#include "textflag.h"

// MARK stores at offset(DI) a bit for each byte of Y0 and Y1 that equals those of wanted.
#define MARK(wanted, offset) \
	VPCMPEQB  Y0, wanted, Y2 \
	VPCMPEQB  Y1, wanted, Y3 \
	VPMOVMSKB Y2, AX         \
	VPMOVMSKB Y3, BX         \
	SHLQ      $32, BX        \
	ORQ       BX, AX         \
	MOVQ      AX, offset(DI)

// func markAVX2(out *masks, data *byte, blocks int, delimiter, eol byte) (ascii bool)
TEXT ·markAVX2(SB), NOSPLIT, $0-33
	MOVQ         out+0(FP), DI
	MOVQ         data+8(FP), SI
	MOVQ         blocks+16(FP), CX
	MOVL         $0x22, AX
	VMOVD        AX, X4
	VPBROADCASTB X4, Y4
	MOVBLZX      delimiter+24(FP), AX
	VMOVD        AX, X5
	VPBROADCASTB X5, Y5
	MOVBLZX      eol+25(FP), AX
	VMOVD        AX, X6
	VPBROADCASTB X6, Y6
	VPXOR        Y7, Y7, Y7

block:
	VMOVDQU (SI), Y0
	VMOVDQU 32(SI), Y1
	VPOR    Y0, Y7, Y7
	VPOR    Y1, Y7, Y7
	MARK(Y4, 0)
	MARK(Y5, 8)
	MARK(Y6, 16)
	ADDQ    $64, SI
	ADDQ    $24, DI
	DECQ    CX
	JNZ     block

	VPMOVMSKB Y7, AX
	TESTL     AX, AX
	SETEQ     ascii+32(FP)
	VZEROUPPER
	RET

// PLACE stores at offset(R8) the place of the lowest bit of AX, and clears that bit.
#define PLACE(offset) \
	TZCNTQ AX, BX \
	BLSRQ  AX, AX \
	ADDL   DX, BX \
	MOVL   BX, offset(R8)

// Twelve places are stored whether or not a block has as many, and then four at
// a time, which spares a mispredicted branch in most blocks.
//
// func listBMI(out *int32, blocks *masks, count int, base int32) int
TEXT ·listBMI(SB), NOSPLIT, $0-40
	MOVQ out+0(FP), DI
	MOVQ blocks+8(FP), SI
	MOVQ count+16(FP), CX
	MOVL base+24(FP), DX
	XORQ R9, R9

block:
	MOVQ    8(SI), AX
	LEAQ    (DI)(R9*4), R8
	POPCNTQ AX, R10
	ADDQ    R10, R9
	PLACE(0)
	PLACE(4)
	PLACE(8)
	PLACE(12)
	PLACE(16)
	PLACE(20)
	PLACE(24)
	PLACE(28)

more:
	PLACE(32)
	PLACE(36)
	PLACE(40)
	PLACE(44)
	ADDQ  $16, R8
	TESTQ AX, AX
	JNZ   more

	ADDL $64, DX
	ADDQ $24, SI
	DECQ CX
	JNZ  block
	MOVQ R9, ret+32(FP)
	RET
