package tensor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func productKernel(like *Tensor) Kernel {
	return Kernel{
		Name: "product",
		Source: `extern "C" __global__ void product(const float* a, const float* b, float* y) {
			y[threadIdx.x] = a[threadIdx.x] * b[threadIdx.x];
		}`,
		Grid: [3]int{1}, Block: [3]int{like.Size()}, Like: like,
		Equivalent: func(in []*Tensor) *Tensor { return in[0].Mul(in[1]) },
	}
}

func TestKernelValuesAndGradients(t *testing.T) {
	x := From([]float32{1, 2, 3})
	derived, explicit := productKernel(x), productKernel(x)
	explicit.Grad = func(g, _ *Tensor, _ []*Tensor) []*Tensor { return []*Tensor{g.MulScalar(7), nil} }
	cube := derived.Apply(x, x.Square())
	// This is how a CUDA device differentiates it, whichever device the test has.
	asOnCUDA := cube.WithGrad(derived.gradOfEquivalent, x, x.Square())
	assert.Equal(t, "[ 3. 12. 27.]", Grad(cube.Sum(), x)[0].String())
	assert.Equal(t, "[ 3. 12. 27.]", Grad(asOnCUDA.Sum(), x)[0].String())
	assert.Equal(t, "[ 6. 12. 18.]", Grad(Grad(asOnCUDA.Sum(), x)[0].Sum(), x)[0].String())
	assert.Equal(t, "[7. 7. 7.]", Grad(explicit.Apply(x, x).Sum(), x)[0].String())
	assert.Equal(t, "[ 1.  8. 27.]", cube.String())
}

func TestKernelErrors(t *testing.T) {
	cpu, err := OpenDevice("cpu")
	require.NoError(t, err)
	x := Ones(3).To(cpu)
	for want, spoil := range map[string]func(k *Kernel){
		"is not that of a C function":         func(k *Kernel) { k.Name = "a b" },
		"the Source is empty":                 func(k *Kernel) { k.Source = "" },
		"the Grid [0 0 0]":                    func(k *Kernel) { k.Grid[0] = 0 },
		"Block [3 -1 0] must be positive":     func(k *Kernel) { k.Block[1] = -1 },
		"more than 1024 threads":              func(k *Kernel) { k.Block[1] = 512 },
		"cannot have -1 SharedBytes":          func(k *Kernel) { k.SharedBytes = -1 },
		"Like is nil":                         func(k *Kernel) { k.Like = nil },
		"negative length":                     func(k *Kernel) { k.Like = Zeros(-1) },
		"an Equivalent to run on cpu":         func(k *Kernel) { k.Equivalent = nil },
		"returned float32[3], not float32[4]": func(k *Kernel) { k.Like = Zeros(4) },
		"the tensor is nil":                   func(k *Kernel) { k.Equivalent = func([]*Tensor) *Tensor { return nil } },
	} {
		k := productKernel(x)
		spoil(&k)
		assert.ErrorContains(t, k.Apply(x, x).Err(), want)
	}
	assert.ErrorIs(t, productKernel(x).Apply(x, nil).Err(), errNilTensor)
}
