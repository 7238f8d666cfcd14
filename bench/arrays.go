package main

import (
	"math"
	"slices"

	"github.com/weft/weft/tensor"
)

const samples = 256

// heat takes 16 stencil steps on a grid of Sizes.
func heat(w workload, via string) (*job, error) {
	start, rows, cols := tensor.Normal(w.Sizes...), w.Sizes[0], w.Sizes[1]
	return arrayJob(via, []*tensor.Tensor{start}, func(in []*tensor.Tensor) *tensor.Tensor {
		u := in[0]
		for range 16 {
			p := u.Pad(0, 1, 1, 0).Pad(1, 1, 1, 0)
			shifted := func(i, j int) *tensor.Tensor { return p.Slice(0, i, i+rows).Slice(1, j, j+cols) }
			u = u.Add(shifted(0, 1).Add(shifted(2, 1)).Add(shifted(1, 0)).Add(shifted(1, 2)).Sub(u.MulScalar(4)).MulScalar(0.2))
		}
		return u
	}, func(y *tensor.Tensor) error {
		return expect(y, tolerances[tensor.Float32], func(in [][]float64) []float64 {
			u := in[0]
			cell := func(i, j int) float64 {
				if i < 0 || i >= rows || j < 0 || j >= cols {
					return 0
				}
				return u[i*cols+j]
			}
			for range 16 {
				next := make([]float64, len(u))
				for k, v := range u {
					i, j := k/cols, k%cols
					next[k] = v + 0.2*(cell(i-1, j)+cell(i+1, j)+cell(i, j-1)+cell(i, j+1)-4*v)
				}
				u = next
			}
			return u
		}, start)
	})
}

// nbody is the pull on each body of all the others; Sizes are the bodies and their dimensions.
func nbody(w workload, via string) (*job, error) {
	positions, dims := tensor.Normal(w.Sizes...), w.Sizes[1]
	return arrayJob(via, []*tensor.Tensor{positions}, func(in []*tensor.Tensor) *tensor.Tensor {
		d := in[0].ExpandDims(0).Sub(in[0].ExpandDims(1))
		return d.Mul(d.Mul(d).SumKeep(-1).AddScalar(0.01).Rsqrt().PowScalar(3)).Sum(1)
	}, func(y *tensor.Tensor) error {
		picked := scattered(y.Size(), samples)
		return expect(at(y, picked), tolerances[tensor.Float32], func(in [][]float64) []float64 {
			pulls := make([]float64, len(picked))
			for i, k := range picked {
				body := in[0][k-k%dims:]
				for other := range slices.Chunk(in[0], dims) {
					squared := 0.01
					for axis, v := range other {
						squared += (v - body[axis]) * (v - body[axis])
					}
					pulls[i] += (other[k%dims] - body[k%dims]) / (squared * math.Sqrt(squared))
				}
			}
			return pulls
		}, positions)
	})
}

// chain is eight elementwise ops on two arrays of Sizes.
func chain(w workload, via string) (*job, error) {
	return pairJob(via, w.Sizes,
		func(a, b *tensor.Tensor) *tensor.Tensor {
			return a.Mul(b).AddScalar(1).Tanh().Mul(a.Neg().Mul(a).Exp()).Add(b)
		},
		func(a, b float64) float64 { return math.Tanh(a*b+1)*math.Exp(-a*a) + b },
		func(k int) int { return k })
}

// transpose is aᵀ + b for square matrices of order Sizes[0].
func transpose(w workload, via string) (*job, error) {
	n := w.Sizes[0]
	return pairJob(via, []int{n, n},
		func(a, b *tensor.Tensor) *tensor.Tensor { return a.T().Add(b) },
		func(a, b float64) float64 { return a + b },
		func(k int) int { return k%n*n + k/n })
}

// pairJob is a function whose element k depends on element k of b and element source(k) of a.
func pairJob(via string, shape []int, f func(a, b *tensor.Tensor) *tensor.Tensor, reference func(a, b float64) float64, source func(k int) int) (*job, error) {
	a, b := tensor.Normal(shape...), tensor.Normal(shape...)
	return arrayJob(via, []*tensor.Tensor{a, b}, func(in []*tensor.Tensor) *tensor.Tensor { return f(in[0], in[1]) }, func(y *tensor.Tensor) error {
		picked := scattered(y.Size(), samples)
		sources := make([]int, len(picked))
		for i, k := range picked {
			sources[i] = source(k)
		}
		return expect(at(y, picked), tolerances[tensor.Float32], func(in [][]float64) []float64 {
			for i, a := range in[0] {
				in[0][i] = reference(a, in[1][i])
			}
			return in[0]
		}, at(a, sources), at(b, picked))
	})
}
