package conformance

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

const mirrorBlock = 256

// mirrorSource reverses each block of x, through shared memory, and multiplies by y.
const mirrorSource = `extern "C" __global__ void mirror(const float* x, const float* y, float* out) {
	extern __shared__ float tile[];
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	tile[threadIdx.x] = x[i];
	__syncthreads();
	out[i] = tile[blockDim.x - 1 - threadIdx.x] * y[i];
}`

func mirrorKernel(like *tensor.Tensor) tensor.Kernel {
	return tensor.Kernel{
		Name: "mirror", Source: mirrorSource, Like: like,
		Grid: [3]int{like.Dim(0)}, Block: [3]int{mirrorBlock}, SharedBytes: 4 * mirrorBlock,
	}
}

func mirrorInOps(in tensors) *tensor.Tensor { return in[0].Flip(1).Mul(in[1]) }

func skipUnlessCUDA(t *testing.T) {
	if d := defaultDevice(t); !strings.HasPrefix(d.String(), "cuda") {
		t.Skipf("it needs CUDA, and the default device is %v", d)
	}
}

// checkMirror uses f between other ops, on views, with gradients, and on changing data.
func checkMirror(t *testing.T, mode Mode, f func(in tensors) *tensor.Tensor) {
	around := func(f func(in tensors) *tensor.Tensor) func(in tensors) tensors {
		return func(in tensors) tensors {
			x, y := in[0], in[1]
			z := f(tensors{x.T().AddScalar(1), y.BroadcastTo(x.T().Shape()...)}).MulScalar(2)
			return append(tensors{z}, tensor.Grad(z.Mul(x.T()).Sum(), x, y)...)
		}
	}
	step := mode.mustStep(t, func(_ *tensor.Tx, in tensors) tensors { return around(f)(in) })
	random := tensor.NewRand(1)
	for _, rows := range []int{1, 37, 37, 37} {
		draw := func(shape ...int) *tensor.Tensor {
			return tensor.From(read[float32](t, random.Integers(-9, 9, shape...).To(oracle(t))), shape...)
		}
		x, y := draw(mirrorBlock, rows), draw(mirrorBlock)
		want := around(mirrorInOps)(tensors{x.To(oracle(t)), y.To(oracle(t))})
		require.NoError(t, tensor.Eval(want...))
		for i, got := range step(x, y) {
			assertHolds(t, got, read[float64](t, want[i])...)
		}
	}
}

func TestAKernelWithAnEquivalentRunsAnywhere(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		checkMirror(t, mode, func(in tensors) *tensor.Tensor {
			k := mirrorKernel(in[0])
			k.Equivalent = mirrorInOps
			return k.Apply(in...)
		})
	})
}

func TestAKernelWithAGradientOfItsOwn(t *testing.T) {
	skipUnlessCUDA(t)
	inBothModes(t, func(t *testing.T, mode Mode) {
		checkMirror(t, mode, func(in tensors) *tensor.Tensor {
			plain := mirrorKernel(in[0])
			k := plain
			k.Grad = func(g, _ *tensor.Tensor, in tensors) tensors {
				return tensors{plain.Apply(g.Mul(in[1]), tensor.OnesLike(g)), plain.Apply(in[0], g)}
			}
			return k.Apply(in...)
		})
	})
}

func TestAKernelUpdatesAVarInOneLaunch(t *testing.T) {
	inTurn(t, func(t *testing.T, mode Mode) {
		v := tensor.NewVar(tensor.Arange(mirrorBlock).Cast(tensor.Float32).Reshape(1, -1))
		step := mode.mustStep(t, func(tx *tensor.Tx, _ tensors) tensors {
			x := tx.Get(v)
			k := mirrorKernel(x)
			k.Equivalent = mirrorInOps
			tx.Set(v, k.Apply(x, tensor.FullLike(x, 2)))
			return nil
		})
		step()
		runs := defaultDevice(t).Stats().Runs
		step()
		step()
		assert.Equal(t, runs+2, defaultDevice(t).Stats().Runs)
		for i, got := range read[int](t, v.Snapshot()) {
			require.Equal(t, 8*(mirrorBlock-1-i), got)
		}
	})
}

func TestAKernelWithNoEquivalentNeedsCUDA(t *testing.T) {
	x := tensor.Ones(1, mirrorBlock).To(oracle(t))
	assert.ErrorContains(t, tensor.Eval(mirrorKernel(x).Apply(x, x)), "mirror needs a CUDA device")
}

func TestAKernelsMistakesAreErrors(t *testing.T) {
	skipUnlessCUDA(t)
	t.Parallel()
	x := tensor.Ones(1, mirrorBlock)
	k := mirrorKernel(x)
	assert.ErrorContains(t, tensor.Grad(k.Apply(x, x).Sum(), x)[0].Err(), "has no gradient")

	misspelt, misnamed := k, k
	misspelt.Source, misnamed.Name = strings.Replace(k.Source, "= x[i]", "= missing[i]", 1), "rorrim"
	err := tensor.Eval(misspelt.Apply(x, x))
	require.Error(t, err)
	assert.Regexp(t, `error: .*missing`, err.Error(), "the compiler's complaint")
	assert.Regexp(t, `\(4\)|:4\b`, err.Error(), "the line in the user's source")
	assert.ErrorContains(t, err, "kernel_test.go:")
	assert.ErrorContains(t, tensor.Eval(misnamed.Apply(x, x)), "rorrim")
	assertHolds(t, k.Apply(x, x).Sum(), mirrorBlock)
}
