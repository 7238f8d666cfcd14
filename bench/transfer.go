package main

import (
	"github.com/weft/weft/tensor"
)

// Both directions move Sizes[0] floats, of which element k is k modulo this prime.
const period = 65521

func checkRamp(got []float64, picked []int) error {
	want := make([]float64, len(picked))
	for i, k := range picked {
		want[i] = float64(k % period)
	}
	return compare("the copy", got, want, 0)
}

// upload goes from a Go slice to the device. A tensor moves there when it is
// first used, so the step also picks some of its elements.
func upload(w workload, _ string) (*job, error) {
	values := make([]float32, w.Sizes[0])
	for k := range values {
		values[k] = float32(k % period)
	}
	stride := max(len(values)/16, 1)
	use := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return x.SliceStep(0, -1, -tensor.End, -stride) })
	return checked(func() (*tensor.Tensor, error) {
		x := tensor.From(values)
		defer drop(x)
		return use.Run(x)
	}, func(y *tensor.Tensor) error {
		got, err := tensor.Read[float64](y)
		if err != nil {
			return err
		}
		return checkRamp(got, span(len(values)-1, len(got), -stride))
	}), nil
}

// download goes from the device to a new Go slice or, if Op is "into", to the same one each time.
func download(w workload, _ string) (*job, error) {
	x := tensor.Arange(w.Sizes[0]).RemainderScalar(period).Cast(tensor.Float32)
	read := func() ([]float32, error) { return tensor.Read[float32](x) }
	if w.Op == "into" {
		values := make([]float32, x.Size())
		read = func() ([]float32, error) { return values, tensor.ReadInto(values, x) }
	}
	return &job{
		step: func() (*tensor.Tensor, error) {
			_, err := read()
			return nil, err
		},
		check: func() error {
			values, err := read()
			if err != nil {
				return err
			}
			picked := scattered(len(values), samples)
			got := make([]float64, len(picked))
			for i, k := range picked {
				got[i] = float64(values[k])
			}
			return checkRamp(got, picked)
		},
	}, tensor.Eval(x)
}
