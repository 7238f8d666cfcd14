package tensor_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

var (
	convSeed  = flag.Uint64("conv-seed", 1, "the seed of the larger random convolutions")
	convCount = flag.Int("convolutions", 8, "how many of them to check")
)

// plainConvolution returns the convolution and, for the cotangent g, its two gradients, one product at a time.
func plainConvolution(x, w, g []float32, xShape, wShape, yShape []int, c tensor.ConvConfig) (y, dx, dw []float32) {
	y, dx, dw = make([]float32, len(g)), make([]float32, len(x)), make([]float32, len(w))
	filter, places := wShape[1]*wShape[2]*wShape[3], yShape[2]*yShape[3]
	for i := range y {
		image, out := i/places/yShape[1], i/places%yShape[1]
		for k := range filter {
			channel := out/(yShape[1]/c.Groups)*wShape[1] + k/(wShape[2]*wShape[3])
			row := i%places/yShape[3]*c.Stride[0] + k/wShape[3]%wShape[2]*c.Dilation[0] - c.Padding[0]
			col := i%yShape[3]*c.Stride[1] + k%wShape[3]*c.Dilation[1] - c.Padding[1]
			if min(row, col) >= 0 && row < xShape[2] && col < xShape[3] {
				a, b := ((image*xShape[1]+channel)*xShape[2]+row)*xShape[3]+col, out*filter+k
				y[i], dx[a], dw[b] = y[i]+x[a]*w[b], dx[a]+g[i]*w[b], dw[b]+g[i]*x[a]
			}
		}
	}
	return y, dx, dw
}

// checkConvolution uses small whole numbers, whose sums are exact in any order.
func checkConvolution(t *testing.T, d tensor.DType, xShape, wShape []int, c tensor.ConvConfig) {
	described := fmt.Sprintf("%v%v by %v, %+v", d, xShape, wShape, c)
	elements := func(x *tensor.Tensor) []float32 {
		values, err := tensor.Read[float32](x)
		require.NoError(t, err, described)
		return values
	}
	random := tensor.NewRand(1)
	whole := func(shape []int) *tensor.Tensor {
		return tensor.From(elements(random.Integers(-2, 3, shape...).Cast(tensor.Float32)), shape...).Cast(d)
	}
	x, w := whole(xShape), whole(wShape)
	y := x.Conv2d(w, c)
	require.NoError(t, y.Err(), described)
	g := whole(y.Shape())
	got := append(tensor.VJP(y, g, x, w), y)
	require.NoError(t, tensor.Eval(got...), described)

	wantY, wantX, wantW := plainConvolution(elements(x), elements(w), elements(g), xShape, wShape, y.Shape(), c)
	for i, want := range [][]float32{wantX, wantW, wantY} {
		require.True(t, slices.Equal(elements(tensor.From(want).Cast(d)), elements(got[i])), "result %d of %s", i, described)
	}
}

func TestRandomConvolutionsMatchPlainLoops(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	upTo := func(n int) int { return 1 + r.IntN(n) }
	for range 60 {
		c := tensor.ConvConfig{Groups: upTo(2)}
		in := upTo(3)
		xShape, wShape := []int{upTo(3), c.Groups * in}, []int{c.Groups * upTo(upTo(8)), in}
		for range 2 {
			size, dilation, padding := upTo(6), upTo(upTo(3)), r.IntN(4)
			c.Stride, c.Dilation, c.Padding = append(c.Stride, upTo(upTo(4))), append(c.Dilation, dilation), append(c.Padding, padding)
			xShape, wShape = append(xShape, max((size-1)*dilation-2*padding, 0)+upTo(12)), append(wShape, size)
		}
		checkConvolution(t, tensor.Float32, xShape, wShape, c)
	}
}

// These are large enough for a GPU to choose among its tilings, with uneven sizes to overhang them.
func TestLargerConvolutionsMatchPlainLoops(t *testing.T) {
	r := rand.New(rand.NewPCG(*convSeed, 3))
	upTo := func(n int) int { return 1 + r.IntN(n) }
	for i := range *convCount {
		c := tensor.ConvConfig{Groups: upTo(upTo(2))}
		in, out := upTo(upTo(70)), upTo(upTo(90))
		if i%8 == 7 {
			c.Groups, in, out = upTo(40), 1, 1
		}
		xShape, wShape := []int{upTo(upTo(20)), c.Groups * in}, []int{c.Groups * out, in}
		for range 2 {
			size, dilation, padding := upTo(1+upTo(6)), upTo(upTo(2)), r.IntN(3)
			c.Stride, c.Dilation, c.Padding = append(c.Stride, upTo(upTo(3))), append(c.Dilation, dilation), append(c.Padding, padding)
			xShape, wShape = append(xShape, max((size-1)*dilation-2*padding, 0)+upTo(36)), append(wShape, size)
		}
		checkConvolution(t, []tensor.DType{tensor.Float32, tensor.BF16, tensor.F16}[i%3], xShape, wShape, c)
	}
}

// Tiles that overhang must not multiply their padding by it.
func TestAnInfinityReachesOnlyItsOwnProducts(t *testing.T) {
	ones, xShape, wShape := []int{1, 1}, []int{9, 44, 23, 23}, []int{44, 44, 3, 3}
	c := tensor.ConvConfig{Stride: ones, Padding: ones, Dilation: ones, Groups: 1}
	x, w, g := slices.Repeat([]float32{1}, 9*44*23*23), slices.Repeat([]float32{1}, 44*44*9), slices.Repeat([]float32{1}, 9*44*23*23)
	x[0], x[len(x)-1] = float32(math.Inf(1)), float32(math.Inf(-1))
	wantY, _, wantW := plainConvolution(x, w, g, xShape, wShape, xShape, c)
	for _, d := range []tensor.DType{tensor.Float32, tensor.BF16} {
		weight := tensor.From(w, wShape...).Cast(d)
		y := tensor.From(x, xShape...).Cast(d).Conv2d(weight, c)
		got, err := tensor.Read[float32](tensor.Concat(0, y.Flatten(), tensor.Grad(y.Sum(), weight)[0].Flatten()))
		require.NoError(t, err)
		want, err := tensor.Read[float32](tensor.From(slices.Concat(wantY, wantW)).Cast(d))
		require.NoError(t, err)
		require.True(t, slices.Equal(want, got), "in %v", d)
	}
}

func TestAConvolutionOfLargeImages(t *testing.T) {
	if testing.Short() {
		t.Skip("it is large")
	}
	ones := []int{1, 1}
	checkConvolution(t, tensor.Float32, []int{2, 8, 210, 210}, []int{2, 8, 5, 5}, tensor.ConvConfig{Stride: ones, Padding: ones, Dilation: ones, Groups: 1})
}

// TestOpsSurviveCarelessArguments rarely gets past these ops' checks of rank.
func TestImageOpsSurviveCarelessSettings(t *testing.T) {
	oracle, err := tensor.OpenDevice("oracle")
	require.NoError(t, err)
	c, accepted := &careless{Rand: rand.New(rand.NewPCG(1, 2)), oracle: oracle}, 0
	length := func() int { return pickOne(c, 0, 1, 1, 1, 2, 2, 2, 2, 3, 4, 5, 1<<(10+c.IntN(37))) }
	list := func() []int { return []int{length(), length()}[:c.IntN(3)] }
	for range 5000 {
		x, groups := tensor.Ones(length(), length(), length(), length()).To(oracle), pickOne(c, 1, 1, 2, length())
		w := tensor.Ones(pickOne(c, x.Dim(1), length()), x.Dim(1)/max(groups, 1), length(), length()).To(oracle)
		if x.Err() != nil || w.Err() != nil {
			continue
		}
		conv := tensor.ConvConfig{Stride: list(), Padding: list(), Dilation: list(), Groups: groups}
		pool := tensor.PoolConfig{Size: list(), Stride: list(), Padding: list(), Ceil: c.IntN(2) == 0}
		dilated, height, width := pool, length(), length()
		dilated.Dilation, c.given = list(), []*tensor.Tensor{x, w}
		described := fmt.Sprint(x.Shape(), w.Shape(), conv, dilated, height, width)
		require.NotPanics(t, func() {
			for _, y := range []*tensor.Tensor{
				x.Conv2d(w, conv), x.ConvTranspose2d(w, conv), x.MaxPool2d(dilated), x.AvgPool2d(pool),
				x.AdaptiveMaxPool2d(height, width), x.UpsampleNearest(height, width), x.UpsampleLinear(height, width),
			} {
				if y.Err() == nil {
					accepted++
					if slices.Max(slices.Concat(conv.Stride, conv.Padding, conv.Dilation, pool.Size, pool.Stride, dilated.Dilation, []int{0})) < 10 {
						c.exercise(t, y, described)
					} else {
						require.Equal(t, x.Shape(), tensor.Grad(y.Sum(), x, w)[0].Shape(), described)
					}
				}
			}
		}, described)
	}
	require.Greater(t, accepted, 1000)
}
