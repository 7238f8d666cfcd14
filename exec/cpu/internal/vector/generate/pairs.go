package main

import "fmt"

// The primitives of vector.Pairs. A lane holds two bfloat16s.

func (s *set) describePairs(l lane) {
	interleave := binary("", bfloat16, l.word(), func(low, high *expr) *expr { return or(low, shiftLeft(high, 16)) })
	fmt.Fprintf(&s.declarations, "\nvar %sPairs = &Pairs{\nKernels: []MicroKernel{\n%s},\nCareful: []MicroKernel{\n%s},\ninterleave: %s,\nfindTiny: %s,\n}\n",
		l.name(), s.microKernels(l, "Pairs", multiplication{opDotPairs, []func(*expr) *expr{same}, false}),
		s.microKernels(l, "CarefulPairs", multiplication{opFMA, []func(*expr) *expr{highHalf, fromBF16}, false}),
		s.define(l, "Interleave", func(f *function) { f.mapLoop(interleave) }), s.define(l, "FindTiny", (*function).findTinyLoop))
}

func highHalf(x *expr) *expr { return and(x, bitsOf(0xffff0000)) }

// findTinyLoop stores a word that is not 0 if any half in a is below 2⁻⁵⁶ in magnitude, and is not zero.
func (f *function) findTinyLoop() {
	const both, top, least = 0x10001, 0x8000, (127 - 56) << 7
	found := f.take(0)
	// One sum carries into a half's top bit unless it is zero, and the other unless it is below the least.
	note := func(as format) *expr {
		size := and(load(memory{1, 0, as}), bitsOf((top-1)*both))
		return or(inRegister(found), xor(addInt(size, bitsOf((top-1)*both)), addInt(size, bitsOf((top-least)*both))))
	}
	f.hoist(note(format{}))
	f.vector(f, opXor, 0, found, []int{found, found})
	f.lines(1, 1, func() {
		for _, each := range []int{f.count(), 1} {
			f.while(remaining, each, each, func() {
				f.assign(found, note(format{size: f.size, broadcast: each == 1}))
				f.do(addImmediate, 1, each*f.size)
			})
		}
	})
	f.field(0, 0, startField)
	f.put(memory{format: format{size: f.size, broadcast: true}}, and(f.across(inRegister(found), or), bitsOf(top*both)))
}
