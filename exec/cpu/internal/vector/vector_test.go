package vector

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/weft/weft/graph"
)

var floatTypes = []graph.DType{graph.Float32, graph.Float64}

func arity(op graph.Op) int {
	switch {
	case op == graph.Where, op == graph.MulAdd, op == graph.Random:
		return 3
	case graph.Add <= op && op <= graph.Equal:
		return 2
	}
	return 1
}

// Every set is tried on the maps that the fastest has assembly for. The random graphs cover the rest.
func TestMapsAtEveryWidth(t *testing.T) {
	eachSet(t, func(b *bench) {
		for s := range Sets()[0].maps {
			if s.op == graph.Broadcast || s.op == graph.Cast && s.operand == s.result {
				continue // see TestMovesAtEveryWidth
			}
			for width := 1; width <= widths(); width++ {
				b.checkMap(s, width)
			}
		}
	})
}

func (b *bench) checkMap(s signature, width int) {
	const height = 2
	var in [3]*grid
	for i := range in {
		d := s.operand
		if s.op == graph.Where && i == 0 {
			d = graph.Bool
		}
		value := func(_, _ int) graph.Bits { return b.value(d) }
		if s.op == graph.MulAdd { // it may round once or twice
			value = b.small(d)
		}
		switch {
		case i >= arity(s.op):
			in[i] = in[0]
		case b.IntN(4) > 0:
			in[i] = b.grid(i+1, d, Padded(width), height).fill(value)
		default:
			each := [height]graph.Bits{value(0, 0), value(0, 0)}
			in[i] = b.grid(i+1, d, min(Padded(width), Copies), height).fill(func(y, _ int) graph.Bits { return each[y] })
			in[i].Advance = 0
		}
	}
	dst, ulps := b.grid(0, s.result, Padded(width), height), 0.0
	b.set.Map(s.op, s.operand, s.result)(dst.operand(), in[0].operand(), in[1].operand(), in[2].operand(), width, height)
	if f, ok := functions[s.op]; ok {
		ulps = f.ulps + referenceUlps
	}
	if s.op == graph.Pow {
		ulps = 1
	}
	b.expect(dst, width, ulps, s, func(y, x int) graph.Bits {
		a := in[0].at(y, x)
		if (s.op == graph.Sin || s.op == graph.Cos) && nearZeroOfWave(s.op, s.operand, a.Float(s.operand)) {
			return dst.at(y, x)
		}
		return s.op.Apply(s.operand, s.result, a, in[1].at(y, x), in[2].at(y, x))
	})
}

func TestCompoundsAtEveryWidth(t *testing.T) {
	eachSet(t, func(b *bench) {
		for c, f := range b.set.compounds {
			d := graph.Widened(c.between)
			for width := 1; width <= widths(); width++ {
				var in [3]*grid
				for i := range in {
					in[i] = b.grid(i+1, d, Padded(width), 2).fill(func(_, _ int) graph.Bits { return b.value(d) })
					if c.outer == graph.MulAdd { // the reference may round twice
						in[i].fill(b.small(d))
					}
				}
				dst := b.grid(0, d, Padded(width), 2)
				f(dst.operand(), in[0].operand(), in[1].operand(), in[2].operand(), width, 2)
				b.expect(dst, width, 0, c, func(y, x int) graph.Bits {
					inner := c.inner.Apply(d, c.between, in[0].at(y, x), in[1].at(y, x), 0)
					return c.outer.Apply(c.between, d, inner, in[arity(c.inner)].at(y, x), in[2].at(y, x))
				})
			}
		}
	})
}

func TestFoldsAtEveryWidth(t *testing.T) {
	const height = 3
	eachSet(t, func(b *bench) {
		for _, d := range append(floatTypes, graph.Int32, graph.Int64) {
			for width := 1; width <= widths(); width++ {
				for _, op := range []graph.Op{graph.Add, graph.Mul, graph.Max, graph.Min} {
					a, dst := b.grid(1, d, width, height).fill(b.foldable(op, d, width)), b.grid(0, d, height, 1)
					b.set.Fold(op, d)(dst.operand(), a.operand(), nil, nil, width, height)
					b.expect(dst, height, 0, op, func(_, y int) graph.Bits {
						total := op.Identity(d)
						for x := range width {
							total = op.Apply(d, d, total, a.at(y, x), 0)
						}
						return total
					})
				}
			}
		}
	})
}

func TestDotsAtEveryWidth(t *testing.T) {
	const height = 3
	eachSet(t, func(b *bench) {
		for _, d := range []graph.DType{graph.F16, graph.BF16, graph.Float32, graph.Float64} {
			wide, dot, step := graph.Widened(d), b.set.Dot(d), 1
			if d.IsHalf() {
				dot, step = b.set.HalfDot(d), Lanes
			}
			for width := step; dot != nil && width <= widths(); width += step {
				left, right := b.grid(1, d, width, height).fill(b.small(d)), b.grid(2, wide, width, height).fill(b.small(wide))
				dst := b.grid(0, wide, height, 1)
				dot(dst.operand(), left.operand(), right.operand(), nil, width, height)
				b.expect(dst, height, 0, d, func(_, y int) graph.Bits {
					return sum(wide, width, func(x int) float64 { return left.at(y, x).Float(d) * right.at(y, x).Float(wide) })
				})
			}
		}
	})
}

// foldable gives values whose combination does not depend on the order.
func (b *bench) foldable(op graph.Op, d graph.DType, width int) func(y, x int) graph.Bits {
	return func(y, x int) graph.Bits {
		switch {
		case op == graph.Add:
			return b.small(d)(y, x)
		case op == graph.Mul:
			return graph.FromFloat(d, []float64{-1, 2, 0.5}[b.IntN(3)])
		case b.IntN(width) == 0:
			return b.value(d)
		case y == 0:
			return graph.FromFloat(d, math.Copysign(0, b.NormFloat64()))
		}
		return graph.FromFloat(d, b.NormFloat64())
	}
}

func sum(d graph.DType, count int, term func(i int) float64) graph.Bits {
	total := 0.0
	for i := range count {
		total += term(i)
	}
	return graph.FromFloat(d, total)
}

func TestMicroKernelsAtEveryDepth(t *testing.T) {
	eachSet(t, func(b *bench) {
		for _, d := range floatTypes {
			direct := b.set.MicroKernels(d)
			for i, kernel := range slices.Concat(direct, b.set.IndirectKernels(d)) {
				for depth := 1; depth <= 13; depth++ {
					cols := kernel.Cols * (1 + b.IntN(3))
					left, right := b.grid(1, d, depth, kernel.Rows).fill(b.small(d)), b.grid(2, d, cols, depth).fill(b.small(d))
					old, accumulate := b.grid(3, d, cols, kernel.Rows).fill(b.small(d)), b.IntN(2)
					dst := b.grid(0, d, cols, kernel.Rows).fill(old.at)
					a := Indirect{Operand: left.Operand}
					if i >= len(direct) { // offsets are from the last element
						rows, steps := make([]int, kernel.Rows), make([]int, depth)
						for y := range rows {
							rows[y] = (y + 1 - kernel.Rows) * left.Stride
						}
						for k := range steps {
							steps[k] = (k + 1 - depth) * d.Size()
						}
						a = Indirect{left.Below(-rows[0] - steps[0]), &rows[0], &steps[0]}
					}
					kernel.Func(dst.operand(), &a.Operand, right.operand(), []*Operand{nil, dst.operand()}[accumulate], depth, cols/kernel.Cols)
					b.expect(dst, cols, 0, fmt.Sprint(kernel.Rows, " rows, depth ", depth), func(y, x int) graph.Bits {
						return sum(d, depth+accumulate, func(k int) float64 {
							if k == depth {
								return old.at(y, x).Float(d)
							}
							return left.at(y, k).Float(d) * right.at(k, x).Float(d)
						})
					})
				}
			}
		}
	})
}

func TestMovesAtEveryWidth(t *testing.T) {
	eachSet(t, func(b *bench) {
		for _, d := range []graph.DType{graph.Uint8, graph.F16, graph.BF16, graph.Float32, graph.Float64} {
			value := func(_, _ int) graph.Bits { return b.value(d) }
			for width := 1; width <= widths(); width++ {
				a, dst := b.grid(1, d, width, 2).fill(value), b.grid(0, graph.Widened(d), width, 2)
				b.set.Convert(d, dst.d)(dst.operand(), a.operand(), a.operand(), a.operand(), width, 2)
				b.expect(dst, width, 0, "convert", func(y, x int) graph.Bits { return graph.Convert(a.at(y, x), d, dst.d) })

				a, dst = b.grid(1, d, 1, 2).fill(value), b.grid(0, d, Padded(width), 2)
				a.Advance = 0
				b.set.Spread(d.Size())(dst.operand(), a.operand(), nil, nil, width, 2)
				b.expect(dst, width, 0, "spread", a.at)

				w, h := 1+width%37, 1+b.IntN(37)
				a, dst = b.grid(1, d, h, w).fill(value), b.grid(0, d, w, h)
				b.set.Transpose(d.Size())(dst.operand(), a.operand(), nil, nil, w, h)
				b.expect(dst, w, 0, "transpose", func(y, x int) graph.Bits { return a.at(x, y) })
			}
		}
	})
}

func TestStreamingAtEveryWidth(t *testing.T) {
	eachSet(t, func(b *bench) {
		for width := Lanes; b.set.Stream != nil && width <= widths(); width += Lanes {
			a := b.grid(1, graph.Uint32, width, 1).fill(func(_, _ int) graph.Bits { return b.value(graph.Uint32) })
			dst := b.grid(0, graph.Uint32, width, 1)
			if uintptr(dst.Start)%64 != 0 {
				b.Skip("the test's memory is aligned only where it can be mapped")
			}
			b.set.Stream(dst.operand(), a.operand(), nil, nil, width, 1)
			b.set.Fence(nil, nil, nil, nil, 0, 0)
			b.expect(dst, width, 0, "stream", a.at)
		}
	})
}

func BenchmarkMap(b *testing.B) {
	const width = 1024
	for _, set := range Sets() {
		for _, op := range []graph.Op{graph.Neg, graph.Add, graph.MulAdd, graph.Where, graph.Div, graph.Sqrt, graph.Exp, graph.Log, graph.Tanh, graph.Erf, graph.Sin} {
			b.Run(set.Name+"/"+op.String(), func(b *testing.B) {
				memory, f := Grown(nil, 4*4*width), set.Map(op, graph.Float32, graph.Float32)
				for i := range As[float32](memory) {
					As[float32](memory)[i] = 0.5
				}
				var o [4]Operand
				for i := range o {
					o[i] = Over(memory[4*width*i:], 0)
				}
				for b.Loop() {
					f(&o[0], &o[1], &o[2], &o[3], width, 1)
				}
			})
		}
	}
}
