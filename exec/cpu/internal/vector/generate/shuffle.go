package main

// shuffleLoop follows the steps of a vector.Pattern, in c, for width vectors of each line.
// c's stride is the distance from the steps to the orders that they name. b has each line's offset in a.
func (f *function) shuffleLoop(size int) {
	const to, from, steps, orders, toLine, offsets, count, window, order, height = 0, 1, 2, 3, 4, 5, 6, 7, 8, 11
	const word = 8
	as, result := format{size: size}, f.take(0)
	f.hoist(choose(lessInt(inRegister(result), bitsOf(0)), bitsOf(0), f.permute(bitsOf(0), bitsOf(0))))
	f.field(toLine, 0, startField)
	f.field(offsets, 2, startField)
	f.field(orders, 3, strideField)
	f.field(steps, 3, startField)
	f.do(addRegister, orders, steps)
	f.do(setArgument, height, heightArgument)
	f.while(height, 1, 1, func() {
		f.field(from, 1, startField)
		f.do(setField, window, memory{base: offsets})
		f.do(addRegister, from, window)
		f.do(addImmediate, offsets, word)
		f.do(setRegister, to, toLine)
		f.field(window, 0, strideField)
		f.do(addRegister, toLine, window)
		f.field(steps, 3, startField)
		f.do(setArgument, remaining, widthArgument)
		f.while(remaining, 1, 1, func() {
			f.vector(f, opXor, 0, result, []int{result, result})
			f.do(setField, count, memory{base: steps})
			f.while(count, 1, 1, func() {
				f.do(setField, window, memory{base: steps, offset: word})
				f.do(addRegister, window, from)
				f.do(setField, order, memory{base: steps, offset: 2 * word})
				f.do(addRegister, order, orders)
				f.do(addImmediate, steps, 2*word)
				lanes := load(memory{order, 0, format{size: f.size}})
				f.assign(result, choose(lessInt(lanes, bitsOf(0)), inRegister(result), f.permute(load(memory{window, 0, as}), lanes)))
			})
			f.store(f, result, memory{to, 0, as})
			f.do(addImmediate, to, f.count()*size)
			f.do(addImmediate, steps, word)
		})
	})
}

// permute gives each lane the one of x that it names.
func (l lane) permute(x, lanes *expr) *expr {
	if l.has(opPermute) {
		return apply(opPermute, lanes, x)
	}
	return apply(opPermuteBytes, x, addInt(apply(opMulInt, lanes, bitsOf(0x04040404)), bitsOf(0x03020100)))
}
