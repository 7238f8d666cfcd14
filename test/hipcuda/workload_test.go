package hipcuda

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/tensor"
)

// workload uses each part of a back end once. Whatever it manages to read must be right.
type workload struct {
	*testing.T
	// These are made before the device opens. From would otherwise upload them, and on a failure keep them for later.
	ramps, doubling *tensor.Tensor

	total *tensor.Var
	step  *tensor.Func[*tensor.Tensor, *tensor.Tensor]
	steps int // that were accepted
}

const side = 32

func newWorkload(t *testing.T) *workload {
	doubling := make([]float64, side*side)
	for row := range side {
		doubling[row*side+row] = 2
	}
	w := &workload{
		T: t, ramps: tensor.From(ramp(2*side*side, 1), 2, side, side), doubling: tensor.From(doubling, side, side),
		total: tensor.NewVar(tensor.From([]int32{0})),
	}
	w.step = tensor.Compile(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		tx.Set(w.total, tx.Get(w.total).Add(x))
		return tx.Get(w.total)
	})
	return w
}

// run goes on after an error, as a server would.
func (w *workload) run() error {
	device, err := tensor.DefaultDevice()
	if err != nil {
		return err
	}
	_, profileErr := tensor.Profile(func() error { return w.scale(4) })
	return errors.Join(
		profileErr,
		w.scale(2), w.scale(5), // through mapped memory, and with a new argument
		w.multiply(), // through copies
		w.count(), w.count(),
		device.Synchronize(),
	)
}

func (w *workload) expect(x *tensor.Tensor, want []float64) error {
	got, err := tensor.Read[float64](x)
	if err == nil {
		assert.Equal(w, want, got)
	}
	return err
}

func ramp(length int, slope float64) []float64 {
	values := make([]float64, length)
	for i := range values {
		values[i] = slope * float64(i+1)
	}
	return values
}

func (w *workload) scale(factor float64) error {
	const length = 3
	return w.expect(tensor.From(ramp(length, 1)).MulScalar(factor), ramp(length, factor))
}

// multiply is in float64, for which a library is always used if there is one.
func (w *workload) multiply() error {
	first := w.ramps.Slice(0, 0, 1).Reshape(side, side)
	return errors.Join(
		w.expect(first.MatMul(w.doubling), ramp(side*side, 2)),
		w.expect(w.doubling.MatMul(w.ramps), ramp(2*side*side, 2)),
		w.expect(w.doubling.MatMul(w.ramps), ramp(2*side*side, 2)),
	)
}

// count checks that a step which fails has no effect, and that one which does not has it once.
func (w *workload) count() error {
	total, err := w.step.Run(tensor.From([]int32{1}))
	if err != nil {
		return fmt.Errorf("step: %w", err)
	}
	w.steps++
	return w.expect(total, []float64{float64(w.steps)})
}
