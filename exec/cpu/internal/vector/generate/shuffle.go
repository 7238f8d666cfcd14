package main

// shuffleLoop follows the steps of a vector.Pattern, in c, for width vectors of each line.
// c's stride is the distance from the steps to the orders that they name. b has each line's offset in a.
func (f *function) shuffleLoop(size int) {
	const to, from, steps, orders, toLine, offsets, count, window, order, height = 0, 1, 2, 3, 4, 5, 6, 7, 8, 11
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
		f.do(addImmediate, offsets, wordBytes)
		f.do(setRegister, to, toLine)
		f.field(window, 0, strideField)
		f.do(addRegister, toLine, window)
		f.field(steps, 3, startField)
		f.do(setArgument, remaining, widthArgument)
		f.while(remaining, 1, 1, func() {
			f.vector(f, opXor, 0, result, []int{result, result})
			f.do(setField, count, memory{base: steps})
			f.while(count, 1, 1, func() {
				f.do(setField, window, memory{base: steps, offset: wordBytes})
				f.do(addRegister, window, from)
				f.do(setField, order, memory{base: steps, offset: 2 * wordBytes})
				f.do(addRegister, order, orders)
				f.do(addImmediate, steps, 2*wordBytes)
				lanes := load(memory{order, 0, format{size: f.size}})
				f.assign(result, choose(lessInt(lanes, bitsOf(0)), inRegister(result), f.permute(load(memory{window, 0, as}), lanes)))
			})
			f.store(f, result, memory{to, 0, as})
			f.do(addImmediate, to, f.count()*size)
			f.do(addImmediate, steps, wordBytes)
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

// shuffleDownLoop is shuffleLoop for one vector of each line, made from that many windows, whose orders stay in registers.
func (f *function) shuffleDownLoop(size, windows int) {
	const to, stride, steps, orders, offsets, offset, address, height, from = 0, 1, 2, 3, 4, 5, 6, 11, 7 // from and up, by window
	as, lanes := format{size: size}, f.takeAll(windows)
	f.hoist(choose(lessInt(inRegister(0), bitsOf(0)), bitsOf(0), f.permute(bitsOf(0), bitsOf(0))))
	f.field(orders, 3, strideField)
	f.field(steps, 3, startField)
	f.do(addRegister, orders, steps)
	for i, r := range lanes {
		f.field(from+i, 1, startField)
		f.do(setField, offset, memory{base: steps, offset: (2*i + 1) * wordBytes})
		f.do(addRegister, from+i, offset)
		f.do(setField, address, memory{base: steps, offset: (2*i + 2) * wordBytes})
		f.do(addRegister, address, orders)
		f.load(f, r, memory{address, 0, format{size: f.size}})
	}
	result := f.take(0)
	f.field(to, 0, startField)
	f.field(stride, 0, strideField)
	f.field(offsets, 2, startField)
	f.do(setArgument, height, heightArgument)
	f.while(height, 1, 1, func() {
		f.do(setField, offset, memory{base: offsets})
		f.do(addImmediate, offsets, wordBytes)
		earlier := bitsOf(0)
		for i, r := range lanes {
			f.do(setRegister, address, from+i)
			f.do(addRegister, address, offset)
			f.assign(result, choose(lessInt(inRegister(r), bitsOf(0)), earlier, f.permute(load(memory{address, 0, as}), inRegister(r))))
			earlier = inRegister(result)
		}
		f.store(f, result, memory{to, 0, as})
		f.do(addRegister, to, stride)
	})
}
