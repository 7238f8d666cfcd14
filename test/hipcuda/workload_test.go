package hipcuda

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/interop"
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

	// retrying runs calls that meet a failure by trying again later, and so may not report it.
	retrying func(call func())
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
		w.copyStrided(),
		w.useStream(),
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

func (w *workload) copyStrided() error {
	const stride = side + 1
	from, to := ramp(side*stride, 1), make([]float64, side*stride)
	var x *tensor.Tensor
	w.retrying(func() { x = tensor.FromStrided(from, side, side, stride) })
	err := tensor.ReadStrided(to, stride, x)
	for row := 0; row < side && err == nil; row++ {
		assert.Equal(w, from[row*stride:][:side], to[row*stride:][:side])
	}
	return err
}

func (w *workload) useStream() (err error) {
	stream, err := interop.NewStream(nil)
	if err != nil {
		return err
	}
	var loan *interop.Loan
	defer w.retrying(func() { err = errors.Join(err, loan.Return(), stream.Close(), loan.Return()) }) // again, as one may after an error
	event, err := interop.NewEvent(nil, interop.EventOptions{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, event.Close()) }()
	if loan, err = stream.Borrow(w.doubling.AddScalar(1)); err != nil {
		return err
	}
	var called atomic.Bool
	err = errors.Join(stream.Call(func() { called.Store(true) }), stream.Record(event), stream.Wait(event), event.Synchronize())
	assert.True(w, err != nil || called.Load(), "the host function ran before the event")
	return err
}
