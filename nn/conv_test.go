package nn_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

func imageTwins() map[string]twin {
	one, two := []int{1}, []int{2}
	unbiased := nn.NewConvTranspose1d(2, 1, 3, tensor.ConvConfig{Stride: two, OutputPadding: one})
	unbiased.Bias = nil
	return map[string]twin{
		"conv1d":           layer(nn.NewConv1d(2, 3, 3, tensor.ConvConfig{Same: true, Dilation: two})),
		"conv2d":           layer(nn.NewConv2d(4, 2, 2, 3, tensor.ConvConfig{Stride: []int{1, 2}, Padding: one, Groups: 2})),
		"conv_transpose1d": layer(unbiased),
		"conv_transpose2d": layer(nn.NewConvTranspose2d(2, 4, 3, 2, tensor.ConvConfig{Stride: two, Padding: one, Groups: 2})),
		"pools1d": layer(nn.Sequential{
			nn.MaxPool1d{Size: two}, nn.AvgPool1d{Size: two, Stride: one}, nn.AdaptiveMaxPool1d{Length: 3}, nn.AdaptiveAvgPool1d{Length: 2},
		}),
		"pools2d": layer(nn.Sequential{
			nn.AvgPool2d{Size: two, Stride: one, Padding: one}, nn.AdaptiveMaxPool2d{Height: 3, Width: 4}, nn.AdaptiveAvgPool2d{Height: 2, Width: 3},
		}),
		"upsample": layer(nn.Sequential{
			nn.Upsample{Scale: 2}, nn.Upsample{Size: []int{3, 5}, Linear: true}, nn.Upsample{Size: []int{4, 3}, Linear: true, AlignCorners: true},
		}),
		"cnn": layer(nn.Sequential{
			nn.NewConv2d(1, 2, 3, 3, tensor.ConvConfig{Padding: one}), nn.Activation(nn.ReLU), nn.MaxPool2d{Size: two}, nn.Flatten{}, nn.NewLinear(8, 2),
		}),
	}
}

func TestConvolutionsStartAsPyTorchsDo(t *testing.T) {
	tensor.Seed(0)
	grouped := tensor.ConvConfig{Groups: 2}
	for fanIn, c := range map[float64]*nn.Conv{4 * 6: nn.NewConv2d(8, 200, 2, 3, grouped), 100 * 5: nn.NewConvTranspose1d(8, 200, 5, grouped)} {
		for _, v := range nn.Parameters(c) {
			scaled := values(t, v.Snapshot().MulScalar(math.Sqrt(fanIn)))
			assert.InDelta(t, 0.95, slices.Max(scaled), 0.0501)
			assert.InDelta(t, -0.95, slices.Min(scaled), 0.0501)
		}
	}
}

func TestImageLayersNameWhatIsWrong(t *testing.T) {
	var plain tensor.ConvConfig
	for complaint, l := range map[string]nn.Layer{
		"NewConv2d: .* that 2 groups divide":   nn.NewConv2d(3, 4, 3, 3, tensor.ConvConfig{Groups: 2}),
		"NewConv2d: it needs a positive size":  nn.NewConv2d(3, 4, 0, 3, plain),
		"the input has 3 channels.* takes 2":   nn.NewConv2d(2, 4, 3, 3, plain),
		"spans 5 elements .* a length of 4":    nn.NewConv2d(3, 4, 5, 5, plain),
		`stride \[0\] is not between 1 and`:    nn.NewConv2d(3, 4, 1, 1, tensor.ConvConfig{Stride: []int{0}}),
		`an input \[batch, channels, length\]`: nn.NewConv1d(3, 4, 1, plain),
		"the layer is nil":                     (*nn.Conv)(nil),
		"MaxPool2d.*it needs the Size":         nn.MaxPool2d{},
		`output size \[0 0\]`:                  nn.AdaptiveAvgPool2d{},
		"either a Size or a positive Scale":    nn.Upsample{Size: []int{8, 8}, Scale: 2},
		"the scale .* is too large":            nn.Upsample{Scale: math.MaxInt},
		"AlignCorners needs Linear":            nn.Upsample{Scale: 2, AlignCorners: true},
	} {
		_, err := tensor.Run(l.Forward, tensor.Zeros(1, 3, 4, 4))
		require.Error(t, err, complaint)
		assert.Regexp(t, complaint, err.Error())
	}
}
