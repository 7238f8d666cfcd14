package main

import (
	"fmt"
	"slices"
	"strings"
)

// machine spells instructions. General and vector registers are numbered from 0.
type machine interface {
	name() string
	vectorBytes() int
	vectorRegisters() int
	// hasMaskRegisters is whether masks live apart from vectors.
	hasMaskRegisters() bool
	has(opcode) bool
	// inPlace is whether op's result must replace its first operand.
	inPlace(op opcode) bool

	vector(f *function, op opcode, immediate uint64, dst int, in []int)
	load(f *function, dst int, m memory)
	store(f *function, src int, m memory)
	scalar(op scalarOp, dst int, operand any) string
	// branch jumps if a register is at least, or else below, a bound.
	branch(register int, atLeast bool, bound int, label string) string
	// prefetch fetches from m plus a register.
	prefetch(m memory, register int) string
	leave() string
}

type scalarOp int

// The operand of each is in brackets.
const (
	setArgument  scalarOp = iota // [argument]
	setField                     // [memory]
	setSymbol                    // [name]
	setRegister                  // [register]
	setImmediate                 // [number]
	addRegister                  // [register]
	addImmediate                 // [number]
	andImmediate                 // [number]
)

// constantTable is the general register that points at a function's constants.
const constantTable = 12

// indexRegister is a general register; see format.
const indexRegister = 9

// function is a vector.Func in the making.
type function struct {
	lane
	symbol    string
	text      strings.Builder
	labels    int
	constants []uint64
	hoisted   map[uint64]int // constants that stay in registers
	busy      [2][32]bool    // vector and mask registers
}

func (f *function) printf(format string, args ...any) {
	fmt.Fprintf(&f.text, "\t"+format+"\n", args...)
}

func (f *function) do(op scalarOp, dst int, operand any) { f.printf("%s", f.scalar(op, dst, operand)) }

// while repeats body, and takes step from a register, for as long as that holds at least bound.
func (f *function) while(register, bound, step int, body func()) {
	f.labels++
	top := fmt.Sprintf("loop%d", f.labels)
	f.when(register, bound, func() {
		f.text.WriteString(top + ":\n")
		body()
		f.do(addImmediate, register, -step)
		f.printf("%s", f.branch(register, true, bound, top))
	})
}

// when does body if a register holds at least bound.
func (f *function) when(register, bound int, body func()) {
	f.labels++
	end := fmt.Sprintf("end%d", f.labels)
	f.printf("%s", f.branch(register, false, bound, end))
	body()
	f.text.WriteString(end + ":\n")
}

func (f *function) classOf(e *expr) int {
	if e.op.givesMask() && f.hasMaskRegisters() {
		return 1
	}
	return 0
}

func (f *function) take(class int) int {
	r := slices.Index(f.busy[class][:f.vectorRegisters()], false)
	if r < 0 {
		panic(f.symbol + " needs too many registers")
	}
	f.busy[class][r] = true
	return r
}

func (f *function) constantAt(bits uint64) memory {
	if !slices.Contains(f.constants, bits) {
		f.constants = append(f.constants, bits)
	}
	return memory{constantTable, f.size * slices.Index(f.constants, bits), format{size: f.size, broadcast: true}}
}

// hoist loads as many of e's constants as leave it room to work.
func (f *function) hoist(e *expr) {
	const working = 10
	walk([]*expr{e}, func(e *expr) {
		if _, done := f.hoisted[e.n]; e.op == opConstant && !done && len(f.hoisted) < f.vectorRegisters()-working {
			f.hoisted[e.n] = f.take(0)
			f.load(f, f.hoisted[e.n], f.constantAt(e.n))
		}
	})
}

// walk visits each expression once, operands first.
func walk(roots []*expr, visit func(*expr)) {
	seen := map[*expr]bool{}
	var descend func(es []*expr)
	descend = func(es []*expr) {
		for _, e := range es {
			if !seen[e] {
				seen[e] = true
				descend(e.in)
				visit(e)
			}
		}
	}
	descend(roots)
}

// evaluation computes expressions, and frees each register after its last use.
type evaluation struct {
	*function
	uses, depths, registers map[*expr]int
}

// evaluate hands each root's register to use. If into is not negative, the only root goes there.
func (f *function) evaluate(roots []*expr, into int, use func(i, register int)) {
	v := evaluation{f, map[*expr]int{}, map[*expr]int{}, map[*expr]int{}}
	walk([]*expr{{in: roots}}, func(e *expr) {
		for _, operand := range e.in {
			v.uses[operand]++
			v.depths[e] = max(v.depths[e], v.depths[operand]+1)
		}
	})
	for i, e := range roots {
		if r := v.compute(e, into); into < 0 {
			use(i, r)
			v.release(e)
		} else if r != into {
			f.vector(f, opMove, 0, into, []int{r})
		}
	}
}

// assign computes e into a register, which e may read.
func (f *function) assign(register int, e *expr) {
	if e.op == opChoose { // its mask may have to go to the result's register first
		e = apply(opMove, e)
	}
	f.evaluate([]*expr{e}, register, nil)
}

func (f *function) put(m memory, e *expr) {
	f.evaluate([]*expr{e}, -1, func(_, r int) { f.store(f, r, m) })
}

func (v evaluation) isTemporary(e *expr) bool {
	_, hoisted := v.hoisted[e.n]
	return (e.op != opConstant || !hoisted) && (e.op != opRegister || e.owned)
}

func (v evaluation) release(e *expr) {
	if v.uses[e]--; v.uses[e] == 0 && v.isTemporary(e) {
		v.busy[v.classOf(e)][v.registers[e]] = false
	}
}

func (v evaluation) compute(e *expr, into int) int {
	r, ok := v.registers[e]
	if ok {
		return r
	}
	fresh := func() int {
		if into >= 0 {
			return into
		}
		return v.take(v.classOf(e))
	}
	switch e.op {
	case opRegister:
		r = int(e.n)
	case opConstant:
		if r, ok = v.hoisted[e.n]; !ok {
			r = fresh()
			v.load(v.function, r, v.constantAt(e.n))
		}
	case opLoad:
		r = fresh()
		v.load(v.function, r, e.memory)
	default:
		r = v.operate(e, fresh)
	}
	v.registers[e] = r
	return r
}

func (v evaluation) operate(e *expr, fresh func() int) int {
	in := make([]int, len(e.in))
	// Taking the deepest operand first holds the fewest registers.
	for _, operand := range slices.SortedStableFunc(slices.Values(e.in), func(a, b *expr) int { return v.depths[b] - v.depths[a] }) {
		v.compute(operand, -1)
	}
	for i, operand := range e.in {
		in[i] = v.registers[operand]
	}
	early := e.in
	if v.inPlace(e.op) {
		early = e.in[:1]
	}
	for _, operand := range early {
		v.release(operand)
	}
	r := fresh()
	if v.inPlace(e.op) && r != in[0] {
		v.vector(v.function, opMove, 0, r, in[:1])
	}
	v.vector(v.function, e.op, e.n, r, in)
	for _, operand := range e.in[len(early):] {
		v.release(operand)
	}
	return r
}

// assembly returns the finished function with its constants.
func (f *function) assembly() string {
	var text strings.Builder
	table := f.symbol + "Constants<>"
	for i, bits := range f.constants {
		fmt.Fprintf(&text, "DATA %s+%d(SB)/%d, $%#x\n", table, i*f.size, f.size, bits)
	}
	if len(f.constants) > 0 {
		fmt.Fprintf(&text, "GLOBL %s(SB), RODATA|NOPTR, $%d\n", table, len(f.constants)*f.size)
	}
	fmt.Fprintf(&text, "TEXT ·%s(SB), NOSPLIT, $0-48\n", f.symbol)
	if len(f.constants) > 0 {
		fmt.Fprintf(&text, "\t%s\n", f.scalar(setSymbol, constantTable, table))
	}
	return fmt.Sprintf("\n%s%s\t%s\n", &text, &f.text, f.leave())
}
