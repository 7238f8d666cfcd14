package main

import (
	"fmt"
	"slices"
	"strings"
)

// x86 is AVX2 with FMA and F16C, or AVX-512 (F, DQ, BW and VL), by the bytes in a vector.
type x86 int

const avx2, avx512 x86 = 32, 64

func (m x86) name() string           { return map[x86]string{avx2: "avx2", avx512: "avx512"}[m] }
func (m x86) vectorBytes() int       { return int(m) }
func (m x86) hasMaskRegisters() bool { return m == avx512 }
func (m x86) inPlace(op opcode) bool { return op.accumulates() }
func (m x86) leave() string          { return "VZEROUPPER\n\tRET" }

// vectorRegisters keeps the last for narrowing.
func (m x86) vectorRegisters() int { return map[x86]int{avx2: 15, avx512: 31}[m] }

func (m x86) has(op opcode) bool { return op != opMin && op != opMax && (op != opScale || m == avx512) }

var x86General = []string{"AX", "BX", "CX", "DX", "SI", "DI", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15"}

// In these, # is PS or PD, and @ is D or Q.
var x86Mnemonics = map[opcode]string{
	opMove: "VMOVAPS", opAdd: "VADD#", opSub: "VSUB#", opMul: "VMUL#", opDiv: "VDIV#", opSqrt: "VSQRT#", opFMA: "VFMADD231#",
	opLimitAbove: "VMIN#", opLimitBelow: "VMAX#", opScale: "VSCALEF#", opAnd: "VANDPS", opOr: "VORPS", opXor: "VXORPS",
	opAddInt: "VPADD@", opSubInt: "VPSUB@", opMulWide: "VPMULUDQ", opEqualInt: "VPCMPEQ@",
	opMulInt: "VPMULLD", opGreaterInt: "VPCMPGT@", opShiftLeftBy: "VPSLLV@", opShiftRightBy: "VPSRLV@",
	opLess: "VCMP# $0x11,", opLessEqual: "VCMP# $0x12,", opEqual: "VCMP# $0,", opZipLow: "VUNPCKL#", opZipHigh: "VUNPCKH#",
	opFMS: "VFNMADD231#", opPermute: "VPERMPS",
}

var x86Particular = map[x86]map[opcode]string{
	avx2: {
		opFloor: "VROUND# $9,", opRound: "VROUND# $8,", opChoose: "VBLENDV#",
		opEvenGroups: "VPERM2F128 $0x20,", opOddGroups: "VPERM2F128 $0x31,",
	},
	avx512: {
		opFloor: "VRNDSCALE# $9,", opRound: "VRNDSCALE# $8,", opChoose: "VBLENDM#",
		opEvenGroups: "VSHUFF32X4 $0x88,", opOddGroups: "VSHUFF32X4 $0xdd,",
	},
}

func (m x86) mnemonic(op opcode) string { return x86Mnemonics[op] + x86Particular[m][op] }

func sized(register, bytes int) string { return fmt.Sprintf("%c%d", "XYZ"[bytes/32], register) }

func (m x86) print(f *function, mnemonic string, operands ...string) {
	typed := strings.NewReplacer("#", pick(f.lane, "PS", "PD"), "@", pick(f.lane, "D", "Q"))
	f.printf("%s %s", typed.Replace(mnemonic), strings.Join(operands, ", "))
}

func (m x86) vector(f *function, op opcode, immediate uint64, dst int, in []int) {
	mask := func(r int) string { return fmt.Sprintf("K%d", r+1) }
	mnemonic, result := m.mnemonic(op), sized(dst, int(m))
	var operands []string // Go writes them last first
	for _, r := range slices.Backward(in) {
		operands = append(operands, sized(r, int(m)))
	}
	switch {
	case op == opDotPairs:
		dotPairs(f, dst, in[1], in[2])
		return
	case op.accumulates():
		operands = operands[:2]
	case op == opShiftLeft:
		mnemonic = fmt.Sprintf("VPSLL@ $%d,", immediate)
	case op == opShiftRight:
		mnemonic = fmt.Sprintf("VPSRL@ $%d,", immediate)
	case op == opFoldOver && immediate < 16:
		mnemonic = fmt.Sprintf("VPSRLDQ $%d,", immediate)
	case op == opFoldOver && immediate == 32:
		mnemonic, operands = "VSHUFF32X4 $0x4e,", append(operands, operands[0])
	case op == opFoldOver:
		mnemonic, operands = m.mnemonic(opOddGroups), append(operands, operands[0])
	case op == opChoose && m == avx512:
		operands = []string{operands[1], operands[0], mask(in[0])}
	case op == opChoose:
		slices.Reverse(operands)
	case op.givesMask() && m == avx512:
		result = mask(dst)
	}
	m.print(f, mnemonic, append(operands, result)...)
}

// dotPairs encodes VDPBF16PS, EVEX.512.F3.0F38.W0 52 /r, which Go's assembler lacks.
func dotPairs(f *function, dst, a, b int) {
	not := func(register, bit int) int { return ^register >> bit & 1 }
	first := not(dst, 3)<<7 | not(b, 4)<<6 | not(b, 3)<<5 | not(dst, 4)<<4 | 2
	second, third := ^a&15<<3|6, 0x40|not(a, 4)<<3
	f.printf("LONG $0x%02x%02x%02x62; WORD $0x%02x52 // VDPBF16PS Z%d, Z%d, Z%d", third, second, first, 0xc0|dst&7<<3|b&7, b, a, dst)
}

func x86Address(m memory) string {
	if m.format.indexed {
		return fmt.Sprintf("%d(%s)(%s*1)", m.offset, x86General[m.base], x86General[indexRegister])
	}
	return fmt.Sprintf("%d(%s)", m.offset, x86General[m.base])
}

func (m x86) load(f *function, dst int, from memory) {
	mnemonic := "VMOVUPS"
	switch as := from.format; {
	case as.broadcast:
		mnemonic = pick(f.lane, "VBROADCASTSS", "VBROADCASTSD")
	case as.size == f.size:
	case as.float:
		mnemonic = pick(f.lane, "VCVTPH2PS", "VCVTPS2PD")
	default:
		mnemonic = fmt.Sprintf("VPMOVZX%c@", " BW D"[as.size])
	}
	m.print(f, mnemonic, x86Address(from), sized(dst, int(m)))
}

func (m x86) store(f *function, src int, to memory) {
	whole, at := sized(src, int(m)), x86Address(to)
	switch as := to.format; {
	case as.broadcast:
		m.print(f, pick(f.lane, "VMOVSS", "VMOVSD"), sized(src, 16), at)
	case as.uncached:
		m.print(f, "VMOVNTPS", whole, at)
	case as.size == f.size:
		m.print(f, "VMOVUPS", whole, at)
	case as.float && as.size == 2:
		m.print(f, "VCVTPS2PH $0,", whole, at)
	case as.float:
		m.print(f, map[x86]string{avx2: "VCVTPD2PSY", avx512: "VCVTPD2PS"}[m], whole, sized(m.vectorRegisters(), int(m)/2))
		m.print(f, "VMOVUPS", sized(m.vectorRegisters(), int(m)/2), at)
	case m == avx512:
		m.print(f, fmt.Sprintf("VPMOV@%c", " BW D"[as.size]), whole, at)
	case as.size == 4:
		m.print(f, "VEXTRACTI128 $1,", whole, "X15")
		m.print(f, "VSHUFPS $0x88,", "X15", sized(src, 16), "X15")
		m.print(f, "VMOVUPS", "X15", at)
	default: // packing saturates, so the values must fit
		m.print(f, "VEXTRACTI128 $1,", whole, "X15")
		m.print(f, "VPACKUSDW", "X15", sized(src, 16), "X15")
		for size := f.size / 2; size > as.size; size /= 2 {
			m.print(f, "VPACKUSWB", "X15", "X15", "X15")
		}
		m.print(f, map[int]string{4: "VMOVD", 8: "VMOVQ", 16: "VMOVUPS"}[f.count()*as.size], "X15", at)
	}
}

func (x86) scalar(op scalarOp, dst int, operand any) string {
	switch op {
	case setField:
		operand = x86Address(operand.(memory))
	case setRegister, addRegister:
		operand = x86General[operand.(int)]
	}
	formats := map[scalarOp]string{
		setArgument: "MOVQ %s(FP)", setField: "MOVQ %s", setSymbol: "LEAQ %s(SB)", setRegister: "MOVQ %s",
		setImmediate: "MOVQ $%d", addRegister: "ADDQ %s", addImmediate: "ADDQ $%d", andImmediate: "ANDQ $%d",
	}
	return fmt.Sprintf(formats[op]+", %s", operand, x86General[dst])
}

func (x86) branch(register int, atLeast bool, bound int, label string) string {
	return fmt.Sprintf("CMPQ %s, $%d\n\t%s %s", x86General[register], bound, map[bool]string{true: "JGE", false: "JLT"}[atLeast], label)
}

func (x86) prefetch(m memory, register int) string {
	return fmt.Sprintf("PREFETCHT0 %s(%s*1)", x86Address(m), x86General[register])
}
