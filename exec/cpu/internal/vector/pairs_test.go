package vector

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/graph"
)

func withPairs(t *testing.T, test func(b *bench, p *Pairs)) {
	if Sets()[0].Pairs == nil {
		t.Skip("this processor has no fast bfloat16 dot product")
	}
	eachSet(t, func(b *bench) {
		if b.set.Pairs != nil {
			test(b, b.set.Pairs)
		}
	})
}

// Which kind of kernel runs depends on how a product is cut into blocks, so they must agree to the bit.
func TestBothKindsOfPairKernelRoundAlike(t *testing.T) {
	withPairs(t, func(b *bench, p *Pairs) {
		for i, kernel := range p.Kernels {
			for depth := 1; depth <= 13; depth++ {
				scale := math.Ldexp(1, -52*b.IntN(2))
				value := func(_, _ int) graph.Bits {
					return graph.FromFloat(graph.BF16, math.Ldexp(scale*(1+b.Float64()), b.IntN(9)-4)*float64(b.IntN(3)-1))
				}
				left, right := b.grid(1, graph.BF16, 2*depth, kernel.Rows).fill(value), b.grid(2, graph.BF16, 2*kernel.Cols, depth).fill(value)
				for _, f := range []Func{kernel.Func, p.Careful[i].Func} {
					dst := b.grid(0, graph.Float32, kernel.Cols, kernel.Rows)
					f(dst.operand(), left.operand(), right.operand(), nil, depth, 1)
					b.expect(dst, kernel.Cols, 0, depth, func(y, x int) graph.Bits {
						var total float32
						for k := range 2 * depth {
							total += float32(left.at(y, k^1).Float(graph.BF16) * right.at(k/2, 2*x+1-k%2).Float(graph.BF16))
						}
						return graph.FromFloat(graph.Float32, float64(total))
					})
				}
			}
		}
	})
}

func TestMakingAndCheckingPairsAtEveryWidth(t *testing.T) {
	withPairs(t, func(b *bench, p *Pairs) {
		for width := 1; width <= widths(); width++ {
			value := func(_, _ int) graph.Bits { return b.value(graph.Uint16) }
			low, high, dst := b.grid(1, graph.Uint16, width, 2).fill(value), b.grid(2, graph.Uint16, width, 2).fill(value), b.grid(0, graph.Uint32, width, 2)
			p.Interleave(dst.operand(), low.operand(), high.operand(), nil, width, 2)
			b.expect(dst, width, 0, "interleave", func(y, x int) graph.Bits { return low.at(y, x) | high.at(y, x)<<16 })

			for odd, isTiny := range map[float64]bool{0x1p-133: true, -0x1.fep-57: true, 0x1p-56: false, math.Inf(-1): false, math.Copysign(0, -1): false} {
				a := b.grid(1, graph.BF16, 2*width, 2).fill(b.small(graph.BF16))
				graph.Store(graph.BF16, a.line(b.IntN(2)), b.IntN(2*width), graph.FromFloat(graph.BF16, odd))
				require.Equal(b, isTiny, p.HasTiny(dst.operand(), a.operand(), width, 2), "%v among %d pairs", odd, width)
			}
		}
	})
}
