package main

import (
	"math"
	"slices"

	"github.com/weft/weft/tensor"
)

// laneOps treat each lane, the elements along one axis, on its own.
var laneOps = map[string]struct {
	weft      func(x *tensor.Tensor, axis int) *tensor.Tensor
	reference func(lane []float64) []float64
	exact     bool
}{
	"sum": {
		weft:      func(x *tensor.Tensor, axis int) *tensor.Tensor { return x.Sum(axis) },
		reference: func(lane []float64) []float64 { return []float64{sum(lane)} },
	},
	"max": {
		weft:      func(x *tensor.Tensor, axis int) *tensor.Tensor { return x.Max(axis) },
		reference: func(lane []float64) []float64 { return []float64{slices.Max(lane)} },
		exact:     true,
	},
	"var": {
		weft:      func(x *tensor.Tensor, axis int) *tensor.Tensor { return x.Variance(0, axis) },
		reference: func(lane []float64) []float64 { return []float64{variance(lane)} },
	},
	"standardize": {
		weft: func(x *tensor.Tensor, axis int) *tensor.Tensor {
			return x.Sub(x.MeanKeep(axis)).Mul(x.VarianceKeep(0, axis).AddScalar(1e-5).Rsqrt())
		},
		reference: func(lane []float64) []float64 {
			center, deviation := mean(lane), math.Sqrt(variance(lane)+1e-5)
			return mapped(lane, func(v float64) float64 { return (v - center) / deviation })
		},
	},
	"softmax": {weft: (*tensor.Tensor).Softmax, reference: softmax},
	"sort": {
		weft:      (*tensor.Tensor).Sort,
		reference: func(lane []float64) []float64 { return slices.Sorted(slices.Values(lane)) },
		exact:     true,
	},
	"cumsum": {
		weft: (*tensor.Tensor).CumSum,
		reference: func(lane []float64) []float64 {
			total := 0.0
			return mapped(lane, func(v float64) float64 { total += v; return total })
		},
	},
}

// lanes applies Op along Axis of an array of Sizes.
func lanes(w workload, via string) (*job, error) {
	x, op := tensor.NormalOf(w.dtype(), w.Sizes...), laneOps[w.Op]
	return arrayJob(via, []*tensor.Tensor{x}, func(in []*tensor.Tensor) *tensor.Tensor { return op.weft(in[0], w.Axis) }, func(y *tensor.Tensor) error {
		length, stride := w.Sizes[w.Axis], 1
		for _, size := range w.Sizes[w.Axis+1:] {
			stride *= size
		}
		count := x.Size() / length
		pick := func(t *tensor.Tensor) *tensor.Tensor {
			var positions []int
			for _, lane := range scattered(count, 16) {
				length := t.Size() / count
				positions = append(positions, span(lane/stride*stride*length+lane%stride, length, stride)...)
			}
			return at(t, positions)
		}
		tolerance := tolerances[w.dtype()]
		if op.exact {
			tolerance = 0
		}
		return expect(pick(y), tolerance, func(in [][]float64) (want []float64) {
			for lane := range slices.Chunk(in[0], length) {
				want = append(want, op.reference(lane)...)
			}
			return want
		}, pick(x))
	})
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func mean(values []float64) float64 { return sum(values) / float64(len(values)) }

func variance(values []float64) float64 {
	center := mean(values)
	return mean(mapped(values, func(v float64) float64 { return (v - center) * (v - center) }))
}

func softmax(values []float64) []float64 {
	total := sum(mapped(values, math.Exp))
	return mapped(values, func(v float64) float64 { return math.Exp(v) / total })
}
