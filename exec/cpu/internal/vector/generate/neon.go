package main

import (
	"fmt"
	"math/bits"
)

// neon is arm64's vector unit. Go's assembler lacks most of its instructions, so they are encoded here.
type neon struct{}

func (neon) name() string           { return "neon" }
func (neon) vectorBytes() int       { return 16 }
func (neon) vectorRegisters() int   { return 31 } // the last is for narrowing
func (neon) hasMaskRegisters() bool { return false }
func (neon) has(op opcode) bool     { return neonEncodings[op].bits != 0 }
func (neon) inPlace(op opcode) bool { return op.accumulates() || op == opChoose }
func (neon) leave() string          { return "RET" }

const (
	neonNarrowing = 31
	neonAddress   = 14      // a general register
	neonDouble    = 1 << 22 // turns an instruction on 32-bit lanes into one on 64-bit lanes
)

type encoding struct {
	mnemonic string
	bits     uint32
	typed    bool // whether neonDouble applies
}

var neonEncodings = map[opcode]encoding{
	opMove: {"mov", 0x4EA01C00, false}, opAnd: {"and", 0x4E201C00, false}, opOr: {"orr", 0x4EA01C00, false},
	opXor: {"eor", 0x6E201C00, false}, opChoose: {"bsl", 0x6E601C00, false}, opFoldOver: {"ext", 0x6E004000, false},
	opPermuteBytes: {"tbl", 0x4E000000, false}, opShiftLeft: {"shl", 0x4F005400, false}, opShiftRight: {"ushr", 0x6F000400, false},
	opAdd: {"fadd", 0x4E20D400, true}, opSub: {"fsub", 0x4EA0D400, true}, opMul: {"fmul", 0x6E20DC00, true},
	opDiv: {"fdiv", 0x6E20FC00, true}, opSqrt: {"fsqrt", 0x6EA1F800, true}, opFMA: {"fmla", 0x4E20CC00, true},
	opFMS: {"fmls", 0x4EA0CC00, true}, opFloor: {"frintm", 0x4E219800, true}, opRound: {"frintn", 0x4E218800, true},
	opMin: {"fmin", 0x4EA0F400, true}, opLimitAbove: {"fmin", 0x4EA0F400, true},
	opMax: {"fmax", 0x4E20F400, true}, opLimitBelow: {"fmax", 0x4E20F400, true},
	opAddInt: {"add", 0x4EA08400, true}, opSubInt: {"sub", 0x6EA08400, true}, opEqualInt: {"cmeq", 0x6EA08C00, true},
	opLess: {"fcmgt", 0x6EA0E400, true}, opLessEqual: {"fcmge", 0x6E20E400, true}, opEqual: {"fcmeq", 0x4E20E400, true},
	opMulInt: {"mul", 0x4EA09C00, false}, opGreaterInt: {"cmgt", 0x4EA03400, true}, opZipLow: {"zip1", 0x4E803800, true}, opZipHigh: {"zip2", 0x4E807800, true},
}

// word emits an instruction on the registers Rd, Rn and Rm.
func word(f *function, e encoding, registers ...int) {
	if e.typed && f.size == 8 {
		e.bits |= neonDouble
	}
	for i, r := range registers {
		e.bits |= uint32(r) << []int{0, 5, 16}[i]
	}
	f.printf("WORD $0x%08x // %s %v", e.bits, e.mnemonic, registers)
}

func (neon) vector(f *function, op opcode, immediate uint64, dst int, in []int) {
	e, laneBits := neonEncodings[op], uint32(8*f.size)
	switch op {
	case opFMA, opFMS, opChoose:
		in = in[1:]
	case opLess, opLessEqual:
		in = []int{in[1], in[0]}
	case opMove, opFoldOver:
		in, e.bits = []int{in[0], in[0]}, e.bits|uint32(immediate)<<11
	case opShiftLeft:
		e.bits |= (laneBits + uint32(immediate)) << 16
	case opShiftRight:
		e.bits |= (2*laneBits - uint32(immediate)) << 16
	}
	word(f, e, append([]int{dst}, in...)...)
}

// transfer loads or stores the low bytes of a vector register.
func transfer(f *function, mnemonic string, register, bytes int, m memory) {
	bits := map[int]uint32{2: 0x7D000000, 4: 0xBD000000, 8: 0xFD000000, 16: 0x3D800000}[bytes] | uint32(m.offset/bytes)<<10
	if mnemonic == "ldr" {
		bits |= 1 << 22
	}
	word(f, encoding{mnemonic, bits, false}, register, m.base)
}

func (neon) load(f *function, dst int, m memory) {
	as := m.format
	if as.broadcast {
		if as.indexed {
			f.printf("ADD R%d, R%d, R%d", indexRegister, m.base, neonAddress)
			m.base = neonAddress
		}
		if m.offset != 0 {
			f.printf("ADD $%d, R%d, R%d", m.offset, m.base, neonAddress)
			m.base = neonAddress
		}
		word(f, encoding{"ld1r", pick[uint32](f.lane, 0x4D40C800, 0x4D40CC00), false}, dst, m.base)
		return
	}
	transfer(f, "ldr", dst, f.count()*as.size, m)
	for size := as.size; size < f.size; size *= 2 {
		if as.float {
			word(f, encoding{"fcvtl", 0x0E217800, true}, dst, dst)
		} else {
			word(f, encoding{"uxtl", 0x2F00A400 | uint32(8*size)<<16, false}, dst, dst)
		}
	}
}

func (neon) store(f *function, src int, m memory) {
	as := m.format
	if as.broadcast {
		transfer(f, "str", src, f.size, m)
		return
	}
	for size := f.size / 2; size >= as.size; size, src = size/2, neonNarrowing {
		if as.float {
			word(f, encoding{"fcvtn", 0x0E216800, true}, neonNarrowing, src)
		} else {
			word(f, encoding{"xtn", 0x0E212800 | uint32(bits.TrailingZeros(uint(size)))<<22, false}, neonNarrowing, src)
		}
	}
	transfer(f, "str", src, f.count()*as.size, m)
}

func (neon) scalar(op scalarOp, dst int, operand any) string {
	if m, ok := operand.(memory); ok {
		operand = fmt.Sprintf("%d(R%d)", m.offset, m.base)
	}
	formats := map[scalarOp]string{
		setArgument: "MOVD %s(FP)", setField: "MOVD %s", setSymbol: "MOVD $%s(SB)", setRegister: "MOVD R%d",
		setImmediate: "MOVD $%d", addRegister: "ADD R%d", addImmediate: "ADD $%d", andImmediate: "AND $%d",
	}
	return fmt.Sprintf(formats[op]+", R%d", operand, dst)
}

func (neon) branch(register int, atLeast bool, bound int, label string) string {
	return fmt.Sprintf("CMP $%d, R%d\n\t%s %s", bound, register, map[bool]string{true: "BGE", false: "BLT"}[atLeast], label)
}

func (neon) prefetch(m memory, register int) string {
	return fmt.Sprintf("ADD R%d, R%d, R%d\n\tPRFM %d(R%[3]d), PLDL1KEEP", register, m.base, neonAddress, m.offset)
}
