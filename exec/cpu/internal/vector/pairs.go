package vector

// Pairs multiplies bfloat16 matrices two steps of the depth at a time. An element
// of an operand is then a pair of them, in 4 bytes; the sums are float32.
type Pairs struct {
	// Kernels take subnormal numbers for zero. Careful ones, which are half as fast, do not.
	// They have the same shapes, and give the same bits unless an operand HasTiny.
	Kernels, Careful     []MicroKernel
	interleave, findTiny Func
}

// Interleave is the Func that makes pairs of a's and b's elements. It rounds no width up.
func (p *Pairs) Interleave(dst, a, b, _ *Operand, width, height int) {
	whole := width &^ (Lanes - 1)
	if whole > 0 {
		p.interleave(dst, a, b, b, whole, height)
	}
	for y := 0; y < height && whole < width; y++ {
		pairs, high := Line[[2]uint16](dst, y, whole, width-whole), Line[uint16](b, y, whole, width-whole)
		for i, low := range Line[uint16](a, y, whole, width-whole) {
			pairs[i] = [2]uint16{low, high[i]}
		}
	}
}

// HasTiny reports whether a tile of pairs has a number, other than zero, below 2⁻⁵⁶. Products of
// larger ones are multiples of the least normal float32, so no sum of them is subnormal. It overwrites a word of scratch.
func (p *Pairs) HasTiny(scratch, a *Operand, width, height int) bool {
	p.findTiny(scratch, a, nil, nil, width, height)
	return Line[uint32](scratch, 0, 0, 1)[0] != 0
}
