package vector

import "github.com/weft/weft/graph"

// MicroKernel computes tiles of a matmul in registers. Its Func sets dst to a·b, or adds that if
// c is not nil. width is the product's depth, and height the number of tiles side by side.
type MicroKernel struct {
	Rows, Cols int
	Func       Func
}

// RowMultiple is a multiple of every MicroKernel's Rows.
const RowMultiple = 12

// MicroKernels returns the kernels for float32 or float64, widest first and then tallest.
// Each width has a kernel of one row, and is a multiple of the narrower ones.
func (s *Set) MicroKernels(d graph.DType) []MicroKernel {
	if kernels, ok := s.products[d.Size()]; ok {
		return kernels
	}
	if d == graph.Float64 {
		return portableKernels[float64]()
	}
	return portableKernels[float32]()
}

// Indirect is a left operand whose element is at Start plus the byte offsets of its row and of its step of the depth.
type Indirect struct {
	Operand
	Rows, Steps *int // the first of each
}

// IndirectKernels is MicroKernels for an a that is the Operand of an Indirect. It is nil without assembly.
func (s *Set) IndirectKernels(d graph.DType) []MicroKernel { return s.indirect[d.Size()] }

// Dot returns the Func that puts the dot product of each line of a and b into an element
// of dst's first line, for float32 or float64. It rounds no width up.
func (s *Set) Dot(d graph.DType) Func {
	if f, ok := s.folds[signature{graph.MulAdd, d, d}]; ok {
		return f
	}
	if d == graph.Float64 {
		return dot[float64]
	}
	return dot[float32]
}

// HalfDot is Dot for 16-bit floats in a and float32 in the rest, and a width of whole Lanes. It is nil without assembly.
func (s *Set) HalfDot(d graph.DType) Func { return s.folds[signature{graph.MulAdd, d, graph.Float32}] }

func dot[T float](dst, a, b, _ *Operand, width, height int) {
	for y := range height {
		var s0, s1, s2, s3 T
		left, right := Line[T](a, y, 0, width), Line[T](b, y, 0, width)
		for ; len(left) >= 4 && len(right) >= 4; left, right = left[4:], right[4:] {
			s0, s1, s2, s3 = s0+left[0]*right[0], s1+left[1]*right[1], s2+left[2]*right[2], s3+left[3]*right[3]
		}
		for i, x := range left {
			s0 += x * right[i]
		}
		Line[T](dst, 0, y, 1)[0] = (s0 + s1) + (s2 + s3)
	}
}

func portableKernels[T float]() []MicroKernel {
	return []MicroKernel{{2, Lanes, product[T](2)}, {1, Lanes, product[T](1)}}
}

// product keeps two rows of four sums in registers. For one row it computes that row twice.
func product[T float](rows int) Func {
	return func(dst, a, b, c *Operand, depth, tiles int) {
		upper, lower := Line[T](a, 0, 0, depth), Line[T](a, rows-1, 0, depth)
		for x := 0; x < tiles*Lanes; x += 4 {
			var u0, u1, u2, u3, l0, l1, l2, l3 T
			corner := b.Below(x * sizeOf[T]())
			for k, u := range upper {
				l, line := lower[k], (*[4]T)(corner.Below(k*corner.Stride).Start)
				u0, u1, u2, u3 = u0+u*line[0], u1+u*line[1], u2+u*line[2], u3+u*line[3]
				l0, l1, l2, l3 = l0+l*line[0], l1+l*line[1], l2+l*line[2], l3+l*line[3]
			}
			sums := [2][4]T{{u0, u1, u2, u3}, {l0, l1, l2, l3}}
			for y := range rows {
				if out := Line[T](dst, y, x, 4); c == nil {
					copy(out, sums[y][:])
				} else {
					add(out, sums[y][:], out)
				}
			}
		}
	}
}
