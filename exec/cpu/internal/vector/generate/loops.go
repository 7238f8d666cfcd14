package main

// The arguments of a vector.Func, and the fields of a vector.Operand.
var operandArguments = []string{"dst+0", "a+8", "b+16", "c+24"}

const (
	widthArgument, heightArgument                     = "width+32", "height+40"
	startField, strideField, advanceField, aheadField = 0, 8, 16, 24
	rowsField, stepsField                             = 32, 40 // of a vector.Indirect
	wordBytes                                         = 8

	unroll    = 4
	cacheLine = 64
)

func (f *function) field(dst, operand, offset int) {
	f.do(setArgument, dst, operandArguments[operand])
	f.do(setField, dst, memory{base: dst, offset: offset})
}

// lines does body for each line. Register i then points at operand i's line, 0 being dst's, and register remaining holds the width.
func (f *function) lines(first, last int, body func()) {
	const line, height = 4, 11
	for i := first; i <= last; i++ {
		f.field(line+i-first, i, startField)
	}
	f.do(setArgument, height, heightArgument)
	f.while(height, 1, 1, func() {
		for i := first; i <= last; i++ {
			f.do(setRegister, i, line+i-first)
			f.field(remaining, i, strideField)
			f.do(addRegister, line+i-first, remaining)
		}
		f.do(setArgument, remaining, widthArgument)
		body()
	})
}

const remaining = 13

func (f *function) mapLoop(m mapping) {
	const advance = 7 // and up, by operand
	elements, lanes := append([]element{m.result}, m.operands...), f.count()
	at := func(i, vector int) memory {
		if elements[i].format.broadcast {
			vector = 0
		}
		return memory{i, vector * lanes * elements[i].format.size, elements[i].format}
	}
	formula := func(vector int) *expr {
		var in []*expr
		for i := range m.operands {
			in = append(in, load(at(i+1, vector)))
		}
		return m.formula(in)
	}
	vectors, size := unroll, 0
	if walk([]*expr{formula(0)}, func(*expr) { size++ }); size > 16 {
		vectors = 1
	}
	f.hoist(formula(0))
	for i := 1; i < len(elements); i++ {
		f.field(advance+i, i, advanceField)
		f.do(andImmediate, advance+i, vectors*lanes*elements[i].format.size)
	}
	ahead := advance + len(elements)
	if len(m.operands) == 3 {
		ahead = constantTable // no other register is left
	}
	prefetches := (len(m.operands) < 3 || vectors > 1) && !m.result.format.uncached
	if prefetches {
		f.field(ahead, 0, aheadField)
	}
	f.lines(0, len(m.operands), func() {
		f.while(remaining, (vectors-1)*lanes+1, vectors*lanes, func() {
			for offset := 0; prefetches && offset < at(0, vectors).offset; offset += cacheLine {
				f.printf("%s", f.prefetch(memory{offset: offset}, ahead))
			}
			for vector := range vectors {
				f.put(at(0, vector), formula(vector))
			}
			f.do(addImmediate, 0, at(0, vectors).offset)
			for i := 1; i < len(elements); i++ {
				f.do(addRegister, i, advance+i)
			}
		})
		if vectors > 1 {
			// A repeated operand has copies enough for these last few.
			f.while(remaining, 1, lanes, func() {
				f.put(at(0, 0), formula(0))
				for i := range elements {
					f.do(addImmediate, i, at(i, 1).offset)
				}
			})
		}
	})
}

func (f *function) prefetchLoop() {
	const ahead = 8
	f.field(ahead, 1, aheadField)
	f.lines(1, 1, func() {
		f.while(remaining, 1, cacheLine, func() {
			f.printf("%s", f.prefetch(memory{base: 1}, ahead))
			f.do(addImmediate, 1, cacheLine)
		})
	})
}

func (f *function) takeAll(count int) (registers []int) {
	for range count {
		registers = append(registers, f.take(0))
	}
	return registers
}

func (f *function) foldLoop(fold folding) {
	const ahead = 8
	f.field(ahead, 1, aheadField)
	f.hoist(fold.combine(fold.identity, fold.identity))
	totals := f.takeAll(unroll)
	consume := func(vectors, each int) {
		formats := []format{fold.first.format, f.float().format}[:fold.operands]
		at := func(operand, vector int) memory {
			as := formats[operand]
			as.broadcast = each == 1
			return memory{operand + 1, vector * each * as.size, as}
		}
		f.while(remaining, vectors*each, vectors*each, func() {
			for offset := 0; vectors > 1 && offset < at(0, vectors).offset; offset += cacheLine {
				f.printf("%s", f.prefetch(memory{base: 1, offset: offset}, ahead))
			}
			for i, total := range totals[:vectors] {
				term := load(at(0, i))
				if fold.first == bfloat16 {
					term = fromBF16(term)
				}
				if fold.operands == 2 {
					f.assign(total, fma(term, load(at(1, i)), inRegister(total)))
				} else {
					f.assign(total, fold.combine(inRegister(total), term))
				}
			}
			for i := range fold.operands {
				f.do(addImmediate, i+1, at(i, vectors).offset)
			}
		})
	}
	f.field(0, 0, startField)
	f.lines(1, fold.operands, func() {
		for _, total := range totals {
			f.assign(total, fold.identity)
		}
		f.when(remaining, f.count(), func() {
			consume(unroll, f.count())
			consume(1, f.count())
			pair := func(i int) *expr { return fold.combine(inRegister(totals[i]), inRegister(totals[i+1])) }
			f.assign(totals[0], f.across(fold.combine(pair(0), pair(2)), fold.combine))
		})
		if fold.first.format.size == f.size {
			consume(1, 1)
		}
		f.store(f, totals[0], memory{format: format{size: f.size, broadcast: true}})
		f.do(addImmediate, 0, f.size)
	})
}

// multiplication is a step of a matmul's depth: op, on each of some parts of the two elements in turn.
type multiplication struct {
	op       opcode
	parts    []func(*expr) *expr
	indirect bool // whether the left operand is a vector.Indirect
}

// productLoop is a vector.MicroKernel.
func (f *function) productLoop(m multiplication, rows, vectors int) {
	f.hoist(m.parts[0](inRegister(0)))
	const tiles, column = 10, 11
	f.do(setArgument, tiles, heightArgument)
	f.do(setImmediate, column, 0)
	f.while(tiles, 1, 1, func() {
		f.productTile(m, rows, vectors, column)
		f.do(addImmediate, column, vectors*f.vectorBytes())
	})
}

// productTile starts as many bytes along the lines of dst and b as a register says.
func (f *function) productTile(m multiplication, rows, vectors, column int) {
	const right, stride, result, left = 0, 1, 2, 3 // left and up, by row
	whole, one := format{size: f.size}, format{size: f.size, broadcast: true, indexed: m.indirect}
	sums, line, factor := f.takeAll(rows*vectors), f.takeAll(vectors), f.take(0)
	for _, sum := range sums {
		f.vector(f, opXor, 0, sum, []int{sum, sum})
	}
	const table = result // until the sums are stored
	if m.indirect {
		f.field(stride, 1, startField)
		f.field(table, 1, rowsField)
		for row := range rows {
			f.do(setField, left+row, memory{base: table, offset: row * wordBytes})
			f.do(addRegister, left+row, stride)
		}
		f.field(table, 1, stepsField)
	} else {
		f.field(left, 1, startField)
		f.field(stride, 1, strideField)
		for row := 1; row < rows; row++ {
			f.do(setRegister, left+row, left+row-1)
			f.do(addRegister, left+row, stride)
		}
	}
	f.field(right, 2, startField)
	f.do(addRegister, right, column)
	f.field(stride, 2, strideField)
	f.do(setArgument, remaining, widthArgument)
	for _, steps := range []int{unroll / len(m.parts), 1} {
		f.while(remaining, steps, steps, func() {
			for k := range steps {
				offset := k * f.size
				if m.indirect {
					offset = 0
					f.do(setField, indexRegister, memory{base: table, offset: k * wordBytes})
				}
				for _, part := range m.parts {
					for i, r := range line {
						f.assign(r, part(load(memory{right, i * f.vectorBytes(), whole})))
					}
					for row := range rows {
						f.assign(factor, part(load(memory{left + row, offset, one})))
						for i, r := range line {
							f.assign(sums[row*vectors+i], apply(m.op, inRegister(sums[row*vectors+i]), inRegister(factor), inRegister(r)))
						}
					}
				}
				f.do(addRegister, right, stride)
			}
			if m.indirect {
				f.do(addImmediate, table, steps*wordBytes)
				return
			}
			for row := range rows {
				f.do(addImmediate, left+row, steps*f.size)
			}
		})
	}
	f.field(stride, 0, strideField)
	eachSum := func(visit func(sum int, at memory)) {
		f.field(result, 0, startField)
		f.do(addRegister, result, column)
		for i, sum := range sums {
			if i > 0 && i%vectors == 0 {
				f.do(addRegister, result, stride)
			}
			visit(sum, memory{result, i % vectors * f.vectorBytes(), whole})
		}
	}
	f.do(setArgument, remaining, operandArguments[3])
	f.when(remaining, 1, func() {
		eachSum(func(sum int, at memory) {
			f.load(f, factor, at)
			f.assign(sum, add(inRegister(sum), inRegister(factor)))
		})
	})
	eachSum(func(sum int, at memory) { f.store(f, sum, at) })
}

// transposeLoop turns squares of a vector's side, along one strip of a's lines after another.
func (f *function) transposeLoop() {
	const to, toStride, toStrip, from, fromStride, fromStrip, line, height = 0, 1, 2, 3, 4, 5, 6, 7
	side, whole := f.count(), format{size: f.size}
	f.field(toStrip, 0, startField)
	f.field(toStride, 0, strideField)
	f.field(fromStrip, 1, startField)
	f.field(fromStride, 1, strideField)
	f.do(setArgument, remaining, widthArgument)
	f.while(remaining, side, side, func() {
		f.do(setRegister, to, toStrip)
		f.do(setRegister, from, fromStrip)
		f.do(setArgument, height, heightArgument)
		f.while(height, side, side, func() {
			var rows []*expr
			f.do(setRegister, line, from)
			for _, r := range f.takeAll(side) {
				f.load(f, r, memory{line, 0, whole})
				f.do(addRegister, line, fromStride)
				rows = append(rows, &expr{op: opRegister, n: uint64(r), owned: true})
			}
			f.evaluate(f.transposed(rows), -1, func(_, r int) {
				f.store(f, r, memory{to, 0, whole})
				f.do(addRegister, to, toStride)
			})
			f.do(addImmediate, from, f.vectorBytes())
		})
		f.do(addImmediate, toStrip, f.vectorBytes())
		for range side {
			f.do(addRegister, fromStrip, fromStride)
		}
	})
}

// transposed turns the small squares within each group of 16 bytes, and then the square of groups.
func (l lane) transposed(rows []*expr) []*expr {
	inGroup := 16 / l.size
	for span := 1; span < len(rows); span *= 2 {
		next := make([]*expr, len(rows))
		for i := range rows {
			if first, j := i/inGroup*inGroup, i%inGroup; span < inGroup {
				next[i] = apply(opZipLow+opcode(j%2), rows[first+j/2], rows[first+j/2+inGroup/2])
			} else {
				half, group := len(rows)/inGroup/2, i/inGroup
				pair := group%half*2*inGroup + j
				next[i] = apply(opEvenGroups+opcode(group/half), rows[pair], rows[pair+inGroup])
			}
		}
		rows = next
	}
	return rows
}
