package nn_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

func TestCrossEntropyOverALargeVocabularyStoresNoFloat32Logits(t *testing.T) {
	const rows, width, classes = 256, 24, 50304
	device, err := tensor.DefaultDevice()
	require.NoError(t, err)
	head, x, labels := nn.NewLinear(width, classes), tensor.Normal(rows, width), tensor.Integers(0, classes, rows)
	require.NoError(t, tensor.Eval(x, labels, head.Weight.Snapshot(), head.Bias.Snapshot()))
	for name, options := range map[string][]nn.LossOption{"plain": nil, "smoothed": {nn.LabelSmoothing(0.1)}} {
		exec.Collect()
		// There is room for the 16-bit logits, for their gradient, and for less than as much again.
		require.NoError(t, device.SetMemoryLimit(device.Stats().BytesInUse+rows*classes*(2+2)+rows*classes*7/4))
		results, err := tensor.Run(func(tx *tensor.Tx, x *tensor.Tensor) []*tensor.Tensor {
			tx.SetPrecision(tensor.BF16)
			loss := nn.CrossEntropy(head.Forward(tx, x), labels, options...)
			return append(tensor.Grad(loss, x, tx.Get(head.Weight), tx.Get(head.Bias)), loss)
		}, x)
		require.NoError(t, device.SetMemoryLimit(0))
		require.NoError(t, err, name)
		loss, err := tensor.Item[float64](results[3])
		require.NoError(t, err)
		assert.InDelta(t, math.Log(classes), loss, 0.5, name)
	}
}

func TestCrossEntropyOfLongRowsMatchesPlainGo(t *testing.T) {
	const rows, classes = 300, 12008
	logits, labels := tensor.NormalOf(tensor.BF16, rows, classes).MulScalar(4), tensor.Integers(0, classes, rows)
	require.NoError(t, tensor.Eval(logits, labels))
	losses := nn.CrossEntropy(logits, labels, nn.Unreduced())
	gradient := tensor.Grad(losses.Sum(), logits)[0]
	require.NoError(t, tensor.Eval(losses, gradient))
	values := readAll(t, logits, labels.Cast(tensor.Float64), losses, gradient)
	for row := range rows {
		scores, label, total := values[0][row*classes:][:classes], int(values[1][row]), 0.0
		for _, score := range scores {
			total += math.Exp(score)
		}
		require.InDelta(t, math.Log(total)-scores[label], values[2][row], 1e-4)
		for class, got := range values[3][row*classes:][:classes] {
			want := math.Exp(scores[class]) / total
			if class == label {
				want--
			}
			if math.Abs(got-want) > math.Abs(want)/200+1e-7 {
				require.Equal(t, want, got, "row %d, class %d", row, class)
			}
		}
	}
}
